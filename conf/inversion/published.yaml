# The network of Sivaraman et al. Set inversion.path to its authors' weights file.
_target_: planum.inversion.inverter.InverterChoice
name: published
path: null
