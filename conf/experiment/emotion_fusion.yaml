# @package _global_
# Emotion from an utterance and its listeners' brains (Wu et al., 2017), with sound defaults.
defaults:
  - override /data: listeners
  - override /view: [fisher, brain]
  - override /head: tuned_linear
  - override /protocol: kfold

optional_views: [fisher]

views:
  brain:
    methods: [cnn, pca, linear]

protocol:
  n_folds: 4
  n_inner: 3

systems:
  fuse: {"fused/*": [fisher, "cnn/*"]}
  main: [fused/temporal, "fused/*", "cnn/*"]
