_target_: planum.heads.kernel.Ridge
alpha: null # The number of features.
standardise: true
one_versus_all: false # Several classes are fitted one versus one.
