# The network of Sivaraman et al. Set inversion.path to its authors' weights file.
_target_: planum.encoders.inverter.InverterChoice
name: published
path: null
