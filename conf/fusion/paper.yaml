_target_: planum.heads.fusion.HeadFusion
head: {_target_: planum.heads.kernel.SVM, kernel: linear, C: 1.0, one_versus_all: true}
out_of_fold: true
