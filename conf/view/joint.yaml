# @package views.joint
_target_: planum.views.joint.VoiceAndFace
channels: null  # those of tv and fau
delay_s: 0.107
delay_frames: null
n_delays: null  # copies of each channel: 8 with features=standard, and else 15
bands: [[0, 0.02], [0.96, 1]]
features: ${features}
voice:
  _target_: planum.views.voice.TractVariables
  inverter: ${inversion}
