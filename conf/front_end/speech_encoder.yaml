# A frozen Whisper, wav2vec 2.0, HuBERT or WavLM. More accurate; needs the encoders extra.
_target_: planum.encoders.encoder_front_end.EncoderLayers
_partial_: true
model: openai/whisper-small # a name on the Hugging Face hub, or a folder
layers: [4, 5]
