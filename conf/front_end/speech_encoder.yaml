# @package _global_
# A frozen Whisper, wav2vec 2.0, HuBERT or WavLM. More accurate; needs the encoders extra.
front_end:
  _target_: planum.inversion.encoder_front_end.EncoderLayers
  _partial_: true
  model: openai/whisper-small # a name on the Hugging Face hub, or a folder
  layers: [5, 6, 7]
  equalise: false

# The encoder has done most of the work, so the network is held on a short rein.
network:
  width: 256
  dilations: [1, 2, 4, 8, 16, 32]
  stem_frames: 1
  dropout: 0.2
  feature_dropout: 0.5
  ridge_share: 0.5
augmentation: {copies: 4, stretch: 0.2, room: 0.0, noise: 0.0, narrow_band: 0.0}
schedule: {epochs: 14, batch_size: 8, stretch_s: 4.0, weight_decay: 1.0}
