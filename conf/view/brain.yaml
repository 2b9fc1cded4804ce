# @package views.brain
_target_: planum.views.brain.BrainView
methods: [cnn, pca, linear]  # also pca_min and pca_mean
cnn:
  _target_: planum.encoders.lobe_cnn.LobeEncoder
  _partial_: true
  preset: compact            # or paper, for Table 2
  crop: true
  optimiser: null            # adamw or sgd; each null takes the preset's
  epochs: null
  learning_rate: null
  batch_size: 32
cnn_head: {_target_: planum.heads.kernel.SVM, kernel: rbf, C: 1.0}  # null takes the experiment's
linear_head: {_target_: planum.heads.kernel.SVM, kernel: linear, C: 1.0}
