# @package _global_
# Which part of the brain carries the label: a CNN and linear models per region, and their fusion.
defaults:
  - override /data: listeners
  - override /view: [brain]
  - override /head: svm_linear
  - override /protocol: kfold

protocol:
  n_inner: 3

systems:
  # Adding "cnn/*" refits every network in each inner fold, which takes four times as long.
  fuse: {fused: ["ridge/*", "*parcels/*", "linear/*"]}
  main: ["fused*", "ridge/*", "cnn/*"]
