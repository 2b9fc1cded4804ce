"""The 45 low-level descriptors of Wu et al. (2017), section 2.2.1.

MFCCs, pitch and intensity come from Praat, through parselmouth, with its standard settings.
Praat is not thread-safe, but parselmouth holds the GIL throughout each call: threads may call
`descriptors` at once, and gain no speed by it.
"""

import math

import numpy as np

from planum.core.rates import RATE_HZ
from planum.functional.activity import trimmed

FRAME_RATE_HZ = 60
_STATIC = (*(f"mfcc{order}" for order in range(1, 14)), "pitch_hz", "intensity_db")
NAMES = tuple(name + order for order in ("", "_delta", "_delta2") for name in _STATIC)

# The lengths of Praat's standard windows, in samples: 30, 40 and 64 ms.
_MFCC_WINDOW, _PITCH_WINDOW, _INTENSITY_WINDOW = 480, 640, 1024
# Slightly short, so that rounding drops no frame where the last window fits exactly.
_STEP_S = (1 - 1e-12) / FRAME_RATE_HZ


def descriptors(waveform: np.ndarray) -> np.ndarray:
    """16 kHz speech ``(time,)`` to float32 ``(frame, 45)`` at 60 Hz, in the order of `NAMES`.

    Pitch is 0 where there is no voice, and intensity is at least 0 dB. Deltas are central
    differences. A sound too short for two frames is padded with silence at both ends.
    """
    import parselmouth

    n_missing = _PITCH_WINDOW + RATE_HZ / FRAME_RATE_HZ - len(waveform)
    if n_missing > 0:
        waveform = np.pad(waveform, math.ceil(n_missing / 2))

    # Praat centres as many windows as fit in a sound. Trimming or padding it by the difference
    # between the windows puts all three measures on the pitch's frames, with no interpolation.
    n_trimmed = (_PITCH_WINDOW - _MFCC_WINDOW) // 2
    shortened = waveform[n_trimmed:-n_trimmed]
    padded = np.pad(waveform, (_INTENSITY_WINDOW - _PITCH_WINDOW) // 2)
    mfccs = parselmouth.Sound(shortened, RATE_HZ).to_mfcc(13, time_step=_STEP_S).to_array()[1:]
    pitch_hz = parselmouth.Sound(waveform, RATE_HZ).to_pitch(_STEP_S).selected_array["frequency"]
    intensity_db = parselmouth.Sound(padded, RATE_HZ).to_intensity(time_step=_STEP_S).values

    static = np.vstack([mfccs, pitch_hz, intensity_db.clip(min=0)]).T
    delta = np.gradient(static, axis=0)
    return np.hstack([static, delta, np.gradient(delta, axis=0)]).astype(np.float32, order="C")


def trimmed_descriptors(waveform: np.ndarray) -> np.ndarray:
    """`descriptors` without the silence at the waveform's ends."""
    return descriptors(trimmed(waveform, RATE_HZ))
