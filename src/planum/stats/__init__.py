"""Scores, resampling, intervals, tests and confounds."""
