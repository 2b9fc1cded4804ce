# @package _global_
# Wu et al. (2017) to the letter, for replication. Use emotion_fusion for a result of your own.
defaults:
  - override /data: listeners
  - override /view: [fisher, brain]
  - override /head: paper
  - override /fusion: paper
  - override /protocol: leave_one_sample_out

optional_views: [fisher]

data:
  regions: [temporal, frontal, occipital, parietal, all]
  hrf_delay_s: 0.0
  high_pass_s: null
  clean_by_fold: false
  simulation: {listeners: 1, utterances: 12, runs: 1, voxel_mm: 14.0}

views:
  fisher: {trim: false, improved: false}
  brain:
    methods: [cnn, pca, pca_min, pca_mean]
    cnn: {preset: paper, crop: false}
    cnn_head: null

fusion:
  out_of_fold: false
balanced: false

systems:
  fuse: {"fused/*": [fisher, "cnn/*"], fused/pca: [fisher, pca/all]}
  main: [fused/temporal, "fused/*", "cnn/*"]

shortcuts:
  - One utterance is left out at a time, so its neighbours in the run, which share its scans, are trained on.
  - Each run is detrended and scaled as a whole, so held-out scans shape the training ones.
  - Scans are read with no haemodynamic delay, so they mostly show the utterances before.
  - The fusion learns from training scores, so it trusts whichever view overfits most.
  - The CNN trains by SGD at a rate of 0.0001 for 20 epochs, which may leave it at chance.
  - Classes are not weighted, and leaving one utterance out tilts the training set against its class.
