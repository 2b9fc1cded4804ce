# A small copy of the published network, for comparison with work that used it.
_target_: planum.inversion.inverter.InverterChoice
name: distilled
path: null
