# A head on Whisper: more accurate and far slower. It needs the encoders extra, and one download.
_target_: planum.inversion.inverter.InverterChoice
name: whisper
path: null
