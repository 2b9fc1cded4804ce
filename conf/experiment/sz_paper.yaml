# @package _global_
# Siriwardena et al. (2021) to the letter, for replication. For a result, use sz_fusion.
defaults:
  - override /data: interviews
  - override /view: [tv, fau]
  - override /features: bands
  - override /protocol: leave_one_out
  - override /fusion: paper

optional_views: [tv, fau]

data:
  whole_turns: true
  equalise: false
  simulated_query: label != 'MDD'

views:
  tv: {delay_frames: 7}
  fau: {delay_frames: 3}

balanced: false
leaky_scaling: true
shortcuts:
  - Each turn of over 5 s gives one spectrum, so groups whose turns differ in length are told apart.
  - Delays count frames, so groups filmed at different rates are told apart.
  - Features are standardised over all samples, the held-out ones among them.
  - Classes and subjects are not weighted, so those who talk most count most.
