# Inner folds choose among these, by subject. Add head=tuned to choose C and gamma too.
_target_: planum.views.features.TrackFeatures
form: spectra
scales: null
encoders:
  - {_target_: planum.encoders.spectrum.Bands, _partial_: true}
  - _target_: planum.encoders.spectrum.Bands
    _partial_: true
    log: true
    bands: [[0, 0.1], [0.1, 0.5], [0.5, 1]]
  - _target_: planum.encoders.spectrum.Bands
    _partial_: true
    log: true
    bands: [[0, 0.03], [0.03, 0.1], [0.1, 0.2], [0.2, 0.4], [0.4, 0.6], [0.6, 0.8], [0.8, 1]]
  - {_target_: planum.encoders.spectrum.LogSpectrum, _partial_: true}
