# @package views.opensmile
_target_: planum.views.opensmile.OpenSmileView
feature_set: emobase  # or eGeMAPSv02, GeMAPSv01b, ComParE_2016
