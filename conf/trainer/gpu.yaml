# Add any other argument of Lightning's Trainer, as in +trainer.gradient_clip_val=1.
_target_: planum.training.trainers.Trainers
accelerator: cuda
devices: 1
strategy: auto
max_epochs: null # Caps every network's epochs.
