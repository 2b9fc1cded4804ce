# Weighted sums of channels, learned through the eigenspectrum.
_target_: planum.views.features.TrackFeatures
form: windows
scales: null
encoders:
  - _target_: planum.encoders.end_to_end.ChannelMixing
    _partial_: true
    n_mixtures: 3
    n_delays: 8
    inverter: ${inversion} # trained too with views.tv.through_inverter=true
    inverter_learning_rate: 1.0e-4
    output: scores # or embedding
    recipe:
      _target_: planum.training.network.Recipe
      epochs: 10
      batch_size: 16
      learning_rate: 0.05
      weight_decay: 0.01
      patience: 4 # null trains on every training subject, for all the epochs
      validation_share: 0.2
