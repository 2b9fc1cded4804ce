"""Speech inversion: the inverter, its front ends, its training, and ``planum invert``."""
