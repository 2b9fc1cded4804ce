# @package _global_
# Attention over each view's channels, learned through the eigenspectrum.
# views.tv.through_inverter=true trains the inverter too.
defaults:
  - override /data: interviews
  - override /view: [tv, fau]
  - override /features: attention

optional_views: [tv, fau]

protocol:
  n_inner: 3
