# @package _global_
# Which part of the brain carries the label: a CNN per region, beside PCA and a linear SVM.
defaults:
  - override /data: listeners
  - override /view: [brain]
  - override /head: svm_linear
  - override /protocol: kfold

systems:
  fuse: {}
  main: ["cnn/*"]
