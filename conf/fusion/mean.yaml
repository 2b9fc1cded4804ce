_target_: planum.heads.fusion.Mean
out_of_fold: true
