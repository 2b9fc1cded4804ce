output_dir: null # By default under outputs/, named after the settings.
cache_dir: null # By default the user's cache folder, such as ~/.cache/planum.

# Hydra writes nothing of its own into a run's folder, which may hold an earlier result.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: outputs/sweep-${now:%Y%m%d-%H%M%S}
    subdir: ${hydra.job.num}
