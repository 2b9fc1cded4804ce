# Inner folds choose among RBF SVMs. gamma is gamma_factor over the number of features.
_target_: planum.heads.kernel.svm_grid
C: [1.0, 10.0]
gamma_factor: [1.0, 0.1]
one_versus_all: false # Several classes are fitted one versus one.
