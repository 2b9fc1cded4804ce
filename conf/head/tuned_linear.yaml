# Inner folds choose among linear SVMs.
_target_: planum.heads.linear_grid.linear_grid
C: [0.001, 0.01, 0.1]
