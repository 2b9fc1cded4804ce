"""Classifiers, regressors, their stacking and the vote."""
