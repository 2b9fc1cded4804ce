# @package views.brain
_target_: planum.views.brain.BrainView
methods: [cnn, ridge, parcels, pca, linear]  # also learned_parcels, pca_min and pca_mean
smoothing_mm: [0, 6, 12]     # inner folds choose one for ridge and linear
penalties: [0.3, 3]          # and one of these, per feature, for ridge and parcels
n_parcels: 200               # learned in each region
cnn:
  _target_: planum.encoders.lobe_cnn.LobeEncoder
  _partial_: true
  preset: multiscale         # or compact, without smoothing; or paper, for Table 2
  crop: true
  optimiser: null            # adamw or sgd; each null takes the preset's
  epochs: null
  learning_rate: null
  batch_size: 32
cnn_head: {_target_: planum.heads.kernel.Ridge, alpha: null}  # null takes the experiment's
linear_head: {_target_: planum.heads.kernel.SVM, kernel: linear, C: 1.0}
