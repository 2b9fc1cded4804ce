_target_: planum.evaluation.protocols.LeaveOneOut
n_inner: 5
gap_s: 12.0
hold_out: null # A column, such as site, whose values are held out in place of subjects.
