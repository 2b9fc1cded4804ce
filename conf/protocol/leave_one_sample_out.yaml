# The second paper's protocol, which leaks. n_folds deals the samples into fewer folds.
_target_: planum.evaluation.protocols.LeaveOneSampleOut
n_folds: null
n_inner: 5
