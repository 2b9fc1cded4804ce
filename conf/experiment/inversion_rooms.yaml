# @package _global_
# Fine-tune the inverter that `inversion` names, on speech alone, until rooms leave its spectrum be.
defaults:
  - inversion_distill
  - _self_

fine_tune: true
augmentation:
  copies: 6
  noise: 0.6
  longest_decay_s: 1.3
  furnished: 0.5
  murmur: 0.2
  microphone: 0.3
  codec: 0.04
  telephone: 0.12
schedule:
  epochs: 4
  learning_rate: 0.0005
spectrum_loss:
  weight: 2.0
