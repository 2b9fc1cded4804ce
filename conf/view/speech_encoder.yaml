# @package views.speech_encoder
_target_: planum.views.speech_encoder.SpeechEncoderView
model: openai/whisper-small  # a name on the Hugging Face hub, or a folder
precision: auto              # Whisper in bfloat16 where the processor has it; or float32
