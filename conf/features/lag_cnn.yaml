# A dilated CNN on the correlation of every pair of channels at every lag.
_target_: planum.views.features.TrackFeatures
form: lags
scales: null
encoders:
  - _target_: planum.encoders.pairs.LagCNN
    _partial_: true
    width: 8
    dilations: [1, 3, 7]
    dropout: 0.1
    output: scores # or embedding
    recipe:
      _target_: planum.training.network.Recipe
      epochs: 20
      batch_size: 32
      learning_rate: 0.01
      weight_decay: 0.01
      patience: 8 # null trains on every training subject, for all the epochs
      validation_share: 0.2
