# The log spectrum at several delays, in frames. A view drops those too long for its windows.
_target_: planum.views.features.TrackFeatures
form: spectra
scales: [1, 3, 7, 15]
encoders:
  - {_target_: planum.encoders.spectrum.LogSpectrum, _partial_: true}
