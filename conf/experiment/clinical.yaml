# @package _global_
# Any study of speech: clinical measures, a pretrained encoder, Fisher vectors and coordination,
# fused. For a rating, add data.target=COLUMN data.regression=true.
defaults:
  - override /data: interviews
  - override /view: [measures, speech_encoder, fisher, tv, fau]
  - override /head: ridge

optional_views: [speech_encoder, fisher, tv, fau]
