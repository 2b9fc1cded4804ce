"""Where a recording is loud, and where that is a voice."""

import numpy as np
from scipy.ndimage import binary_closing, binary_dilation, binary_opening, uniform_filter1d

FRAME_S = 0.01


def frame_power(waveform: np.ndarray, rate_hz: int) -> np.ndarray:
    """The variance of each whole 10 ms."""
    hop = round(FRAME_S * rate_hz)
    return waveform[: len(waveform) // hop * hop].reshape(-1, hop).var(axis=1, dtype=float)


def loud_frames(power: np.ndarray) -> np.ndarray:
    """Marks each `frame_power` that stands out from the background, or all if none is quieter.

    Clicks of under 50 ms do not count, and 20 ms are added to each side of what does.
    """
    if not len(power):
        return np.zeros(0, dtype=bool)
    level_db = 10 * np.log10(uniform_filter1d(power, 3).clip(1e-12))
    floor_db, peak_db = np.quantile(level_db, [0.05, 0.99])
    loud = level_db > min(peak_db - 12, max(peak_db - 30, floor_db + 10))
    return binary_dilation(binary_opening(loud, np.ones(5)), iterations=2)


def trimmed(waveform: np.ndarray, rate_hz: int) -> np.ndarray:
    """From the first of the `loud_frames` to the last. A sound that has none is kept whole."""
    loud = np.flatnonzero(loud_frames(frame_power(waveform, rate_hz)))
    hop = round(FRAME_S * rate_hz)
    return waveform[loud[0] * hop : (loud[-1] + 1) * hop] if len(loud) else waveform


def stretches(loud: np.ndarray) -> np.ndarray:
    """The same, without gaps of under 0.3 s."""
    return loud | binary_closing(loud, np.ones(30)) if len(loud) else loud


def voiced_share(waveform: np.ndarray, rate_hz: int) -> float:
    """The share of the frames in which Praat finds a pitch."""
    import parselmouth

    if len(waveform) < 0.06 * rate_hz:
        return 0.0
    pitch = parselmouth.Sound(waveform, rate_hz).to_pitch_ac(0.02, pitch_floor=60)
    return float((pitch.selected_array["frequency"] > 0).mean())
