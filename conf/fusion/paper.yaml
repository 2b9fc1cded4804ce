_target_: planum.heads.fusion.HeadFusion
head: {_target_: planum.heads.kernel.SVM, kernel: linear, C: 1.0}
out_of_fold: true
