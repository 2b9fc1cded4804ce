_target_: planum.heads.kernel.Logistic
C: 1.0
standardise: true
one_versus_all: false # Several classes are fitted one versus one.
