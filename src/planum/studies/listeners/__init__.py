"""Studies of brain images: one map per row, or runs in which listeners met events."""

from planum.studies.listeners.source import Listeners
from planum.studies.simulated.emotion import Simulation

__all__ = ["Listeners", "Simulation"]
