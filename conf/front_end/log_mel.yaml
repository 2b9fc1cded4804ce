# Needs no download, and is the fastest.
_target_: planum.inversion.front_ends.LogMel
_partial_: true
n_bands: 64
