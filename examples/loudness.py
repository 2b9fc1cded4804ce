"""A view of your own: how loud a sample is, and how much that varies."""

from dataclasses import dataclass

import numpy as np

from planum.views.sound import RATE_HZ, SoundView


@dataclass(frozen=True, kw_only=True)
class Loudness(SoundView):
    """The mean and the standard deviation of the level in dB, over frames of ``frame_s``."""

    frame_s: float = 0.05

    def measure(self, waveform: np.ndarray) -> np.ndarray:
        n_frames = max(1, round(len(waveform) / RATE_HZ / self.frame_s))
        power = np.array([np.mean(frame**2) for frame in np.array_split(waveform, n_frames)])
        level_db = 10 * np.log10(power + 1e-10)
        return np.array([level_db.mean(), level_db.std()])
