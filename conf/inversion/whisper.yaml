# A head on Whisper: more accurate and far slower. It needs the encoders extra, and one download.
_target_: planum.encoders.inverter.InverterChoice
name: whisper
path: null
