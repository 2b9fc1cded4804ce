# The logarithm of every eigenvalue.
_target_: planum.views.features.TrackFeatures
form: spectra
scales: null
encoders:
  - {_target_: planum.encoders.spectrum.LogSpectrum, _partial_: true}
