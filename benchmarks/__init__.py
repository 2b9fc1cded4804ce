"""Timings and long experiments. Run one with ``python -m benchmarks.NAME``."""
