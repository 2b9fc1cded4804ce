# An MLP on the log spectrum.
_target_: planum.views.features.TrackFeatures
form: spectra
scales: null
encoders:
  - _target_: planum.encoders.track_network.SpectrumMLP
    _partial_: true
    width: 32
    dropout: 0.3
    output: scores # or embedding
    recipe:
      _target_: planum.training.network.Recipe
      epochs: 30
      batch_size: 32
      learning_rate: 0.003
      weight_decay: 0.01
      patience: 8 # null trains on every training subject, for all the epochs
      validation_share: 0.2
