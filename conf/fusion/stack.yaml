_target_: planum.heads.fusion.WeightedFusion
shrinkage: 4.0
out_of_fold: true
