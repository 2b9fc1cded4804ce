# A CNN on the matrices at several delays, in frames. A view drops those too long for its windows.
_target_: planum.views.features.TrackFeatures
form: matrices
scales: [1, 3, 7, 15]
encoders:
  - _target_: planum.encoders.pairs.MatrixCNN
    _partial_: true
    width: 8
    dilations: [1, 2]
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
