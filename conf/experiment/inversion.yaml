# @package _global_
# Train an inverter on measured articulation, and score it on speakers that it never heard.
defaults:
  - _self_
  - /front_end: log_mel
  - override /job: inversion
  - override /data: articulation

fine_tune: false # true: start from the model that `inversion` names
text_folds: null # also hold out texts, in this many groups
first_fold_only: false # true: fit once, and keep that model

network:
  _target_: planum.inversion.networks.TractNetwork
  _partial_: true
  width: 128
  dilations: [1, 2, 4, 1, 2, 4, 1]
  stem_frames: 3
  dropout: 0.1
  feature_dropout: 0.0
  ridge_share: 0.0

augmentation:
  _target_: planum.inversion.augmentation.Augmentation
  copies: 4
  stretch: 0.15
  pauses: 0.0
  room: 0.3
  noise: 0.4
  narrow_band: 0.1
  longest_decay_s: 0.8
  furnished: 0.0
  murmur: 0.0
  microphone: 0.0
  codec: 0.0
  telephone: 0.0

schedule:
  _target_: planum.inversion.fitting.Schedule
  epochs: 20
  batch_size: 16
  stretch_s: 2.0
  learning_rate: 0.003
  weight_decay: 0.05
  optimiser: adamw # or muon

# Keeps the conditions of `augmentation` out of the tracks' eigenspectrum.
spectrum_loss:
  _target_: planum.inversion.spectrum_loss.SpectrumLoss
  weight: 0.0 # 0 is off
  consistency: 0.0
  tempo: 0.0
  pairs: 8
  pair_s: 5.2
  delays_frames: [1, 3, 7]
  n_delays: 8
