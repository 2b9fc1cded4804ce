defaults:
  - _self_
  - runtime
  - workers: local
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: prepared

data:
  _target_: planum.tracking.prepare.Preparation
  manifest: ???          # subject, and video or audio; interviewer names a clip of that voice
  query: null
  columns: {}
  single_speaker: false  # true: only the subject speaks, so no turns are needed

workspace:
  _target_: planum.io.workspace.Workspace.at
  cache_dir: ${cache_dir}
  workers: ${workers}
