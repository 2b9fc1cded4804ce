# @package _global_
# Coordination of voice and face: an SVM for each, stacked on out-of-fold scores.
defaults:
  - override /data: interviews
  - override /view: [tv, fau]

optional_views: [tv, fau]
