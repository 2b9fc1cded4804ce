# @package views.mfcc
_target_: planum.views.voice.Mfcc
channels: null  # MFCC1 to MFCC12
delay_s: 0.07
delay_frames: null
n_delays: null  # copies of each channel: 8 with features=standard, and else 15
bands: [[0, 0.03], [0.95, 1]]
features: ${features}
