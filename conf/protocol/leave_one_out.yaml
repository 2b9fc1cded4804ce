_target_: planum.evaluation.protocols.LeaveOneOut
n_inner: 5
gap_s: 12.0
