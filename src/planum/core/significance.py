"""The level at which every test decides, and every report says that it did."""

ALPHA = 0.05
#: For a result that must hold given something that is measured only roughly.
ALPHA_ROUGH = ALPHA / 2
