# @package _global_
# A rating scale from coordination. Choose another with data.target=hamd.
defaults:
  - override /data: interviews
  - override /view: [tv, fau]
  - override /head: ridge

optional_views: [tv, fau]

data:
  target: bprs_total
  regression: true
