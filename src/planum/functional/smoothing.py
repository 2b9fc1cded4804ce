"""Fixed zero-phase filters for articulator tracks."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad


def smooth(tracks: Tensor, taps: Tensor) -> Tensor:
    """Filter (batch, channel, frame) with odd, symmetric ``taps``, repeating the edge frames."""
    reach = len(taps) // 2
    return pad(tracks, (reach, reach), mode="replicate").unfold(-1, len(taps), 1) @ taps


def low_pass(cutoff: float, reach: int) -> Tensor:
    """Taps of a Kaiser-windowed sinc with unit gain. ``cutoff`` is in cycles per frame."""
    taps = np.sinc(2 * cutoff * np.arange(-reach, reach + 1)) * np.kaiser(2 * reach + 1, 7.0)
    return torch.tensor(taps / taps.sum(), dtype=torch.float32)


def kalman_taps(step: float, process: float, noise: float, reach: int) -> Tensor:
    """Taps of the Wiener filter that a constant-velocity Kalman smoother settles to.

    ``process`` is the variance of the acceleration over a step, and ``noise`` that of a reading.
    """
    angle = 2 * np.pi * np.fft.rfftfreq(1024)
    signal = process * step**4 * (1 + np.cos(angle)) / 2
    gain = signal / (signal + noise * (2 - 2 * np.cos(angle)) ** 2)
    taps = np.fft.irfft(gain)[np.arange(-reach, reach + 1)]
    return torch.tensor(taps / taps.sum(), dtype=torch.float32)
