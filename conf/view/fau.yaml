# @package views.fau
_target_: planum.views.tables.ActionUnits
channels: null  # all that the files hold, but for head pose
delay_s: 0.107
delay_frames: null
n_delays: null  # copies of each channel: 8 with features=standard, and else 15
bands: [[0, 0.02], [0.96, 1]]
features: ${features}
