# Inner folds choose among linear SVMs. On hundreds of features, C of 0.1 is near a hard margin.
_target_: planum.heads.kernel.svm_grid
kernel: linear
C: [0.001, 0.01, 0.1]
one_versus_all: false # Several classes are fitted one versus one.
