_target_: planum.heads.fusion.Stack
shrinkage: 4.0
out_of_fold: true
