# The shipped inverter. For one that you trained, set inversion.path=RUN/model.
_target_: planum.encoders.inverter.InverterChoice
name: default
path: null
