# Recordings and folds go to SLURM. cache_dir, output_dir and folder must be on a shared disk.
_target_: planum.core.workers.Cluster
jobs: 20 # The most cluster jobs per step.
engine: slurm
folder: outputs/submitit
parameters:
  timeout_min: 240
  cpus_per_task: 1
  mem_gb: 4
  gpus_per_node: 0 # With trainer=gpu, a job that fits folds asks for at least one.
  slurm_partition: null
