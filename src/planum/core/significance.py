"""The level at which every test decides, and every report says that it did."""

ALPHA = 0.05
