_target_: planum.evaluation.protocols.Protocol
n_folds: 5
n_inner: 5
gap_s: 12.0
