"""The sample rate at which all speech is measured, whatever it was recorded at."""

RATE_HZ = 16_000
