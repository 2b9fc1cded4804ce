# @package _global_
# A dilated CNN on the voice's lag map and a CNN on the face's matrices, stacked on out-of-fold
# scores. features=NAME changes the voice's, and features@views.fau.features=NAME the face's.
defaults:
  - /features@views.fau.features: matrix_cnn
  - override /data: interviews
  - override /view: [tv, fau]
  - override /features: lag_cnn

optional_views: [tv, fau]

protocol:
  n_inner: 3
