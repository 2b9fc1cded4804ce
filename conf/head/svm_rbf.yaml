_target_: planum.heads.kernel.SVM
kernel: rbf
C: 1.0
gamma: null # One over the number of features.
standardise: true
max_rows: 8000
one_versus_all: false # Several classes are fitted one versus one.
