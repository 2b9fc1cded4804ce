_target_: planum.heads.fusion.EqualFusion
out_of_fold: true
