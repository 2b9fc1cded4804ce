defaults:
  - _self_
  - runtime
  - job: study
  - data: interviews
  - view: []
  - features: standard
  - head: svm_rbf
  - fusion: stack
  - protocol: auto
  - inversion: default
  - trainer: cpu
  - workers: local
  - experiment: sz_fusion
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: ${hydra:runtime.choices.experiment}
seed: 0
views: {}
optional_views: [] # Left out, with a note, where they cannot run. view=[...] empties this list.

datamodule: # One for each fit. A network's recipe gives its batch size and validation share.
  _target_: planum.StudyDataModule
  _partial_: true
  num_workers: 0
  pin_memory: false

stacking: # One for each fold.
  _target_: planum.StackingCallback
  _partial_: true
  batch_size: 32 # Rows that are embedded at once.

systems:
  _target_: planum.core.systems.Systems
  fuse: null # By default all views are fused, as "fused".
  main: [] # By default the first fusion, or else the first view.

statistics:
  _target_: planum.stats.statistics.Statistics
  permutations: null # 1,000, or fewer where refitting is costly; 0 gives no p-value.
  bootstraps: null # 200, likewise; 0 gives no interval.
  refit: null
  budget_s: 30.0

covariates: null # Confounds. By default the columns with a usual name, such as age, sex or site.
regress_out: []

# Only the papers' own protocols change these.
balanced: true
leaky_scaling: false
shortcuts: []
