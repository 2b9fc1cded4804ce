# @package views.fisher
_target_: planum.views.fisher.FisherView
trim: true        # drop the silence at a sample's ends
n_components: 4   # of the Gaussian mixture; a vector has 90 values for each
neutral: neutral  # the class that the descriptors are normalised on; without it, all training speech
improved: true    # signed square roots, and length 1
