_target_: planum.encoders.trainers.Trainers
accelerator: cpu
devices: 1
strategy: auto
max_epochs: null # Caps every network's epochs.
