_target_: planum.heads.kernel.Ridge
alpha: null # The number of features.
standardise: true
