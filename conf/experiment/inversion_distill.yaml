# @package _global_
# Teach a small, fast inverter from the one that `inversion` names, on speech alone, in rooms.
defaults:
  - inversion
  - _self_

first_fold_only: true
data:
  measured: false
network:
  dropout: 0.0
augmentation:
  copies: 10
  room: 0.6
  noise: 0.7
  narrow_band: 0.2
schedule:
  epochs: 40
