# @package views.loudness
_target_: loudness.Loudness
frame_s: 0.05
