# The shipped inverter. For one that you trained, set inversion.path=RUN/model.
_target_: planum.inversion.inverter.InverterChoice
name: default
path: null
