# The default of planum 0.1. A room shifts its eigenspectrum: use it only to repeat earlier work.
_target_: planum.inversion.inverter.InverterChoice
name: first
path: null
