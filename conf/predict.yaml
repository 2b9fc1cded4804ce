defaults:
  - _self_
  - runtime
  - trainer: cpu
  - workers: local
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: predictions
model: ???
prevalence: null # What the probabilities assume, as in '{SZ: 0.1}'. By default the training study's.

# The model remembers how its study was prepared. These only say how to read the new files.
data:
  manifest: ???
  query: null
  columns: null
  single_speaker: null
  channel: null
  face_rate_hz: null
  max_mismatch_s: null
  cut_silences: null
  max_unreadable: null
  min_duration_s: null
  tr_s: null
  slice_time: null
  removed_scans: null
  skip_scans: null
  confounds: null
  space: null
  bids_dir: null

workspace:
  _target_: planum.io.workspace.Workspace.at
  cache_dir: ${cache_dir}
  workers: ${workers}
