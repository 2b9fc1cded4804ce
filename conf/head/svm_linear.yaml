_target_: planum.heads.kernel.SVM
kernel: linear
C: 1.0
standardise: true
max_rows: 8000
one_versus_all: false # Several classes are fitted one versus one.
