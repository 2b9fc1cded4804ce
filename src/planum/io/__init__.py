"""Readers of users' files, the feature cache and atomic writing."""
