# @package views.tv
_target_: planum.views.voice.TractVariables
channels: null  # LA, LP, TTCD, TTCL, TBCD, TBCL and the features' glottal ones, or a tract table's
delay_s: 0.07
delay_frames: null
n_delays: null  # copies of each channel: 8 with features=standard, and else 15
bands: [[0, 0.03], [0.95, 1]]
features: ${features}
inverter: ${inversion}
through_inverter: false
