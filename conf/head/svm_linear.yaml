_target_: planum.heads.kernel.SVM
kernel: linear
C: 1.0
standardise: true
max_rows: 8000
