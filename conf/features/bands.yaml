# The mean of the largest and of the smallest eigenvalues, in each view's own bands.
_target_: planum.views.features.TrackFeatures
form: spectra
scales: null
encoders:
  - {_target_: planum.encoders.spectrum.Bands, _partial_: true}
