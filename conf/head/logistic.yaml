_target_: planum.heads.kernel.Logistic
C: 1.0
standardise: true
