# The linear SVM of Wu et al. (2017). It hides a class that lies between two others.
defaults:
  - svm_linear

one_versus_all: true
