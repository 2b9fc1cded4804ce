_target_: planum.core.workers.Workers
jobs: null # One per core.
