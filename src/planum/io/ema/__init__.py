"""Measured articulation: each corpus's own files, brought to millimetres on common axes."""
