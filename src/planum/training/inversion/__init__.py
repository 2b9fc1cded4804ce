"""Fitting an inverter: its targets, its examples and its training loop."""
