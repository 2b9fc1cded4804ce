# @package views.tv
_target_: planum.views.voice.TractVariables
channels: null  # LA, LP, TTCD, TTCL, TBCD and TBCL, or all of a tract table's
delay_s: 0.07
delay_frames: null
n_delays: 15
bands: [[0, 0.03], [0.95, 1]]
features: ${features}
inverter: ${inversion}
through_inverter: false
