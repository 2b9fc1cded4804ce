output_dir: null # By default under outputs/, named after the settings.
cache_dir: null # By default the user's cache folder, such as ~/.cache/planum.

# Hydra writes nothing of its own into a run's folder, which may hold an earlier result.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${oc.env:PLANUM_SWEEP_DIR,outputs/sweep} # output_dir, or named after the command.
    subdir: ${hydra.job.num}
