# @package _global_
# Emotion from speech alone: a pretrained encoder, beside the Fisher vectors of Wu et al. (2017).
defaults:
  - override /data: utterances
  - override /view: [speech_encoder, fisher]
  - override /head: tuned_linear

systems:
  fuse: {}
  main: ["speech_encoder*"] # A pattern, so that view=[fisher] may leave it out.
