"""The glottal variables, measured from clean speech as targets for an inverter."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.special import expit

GLOTTAL_VARIABLES = ("periodicity", "aperiodicity", "pitch")


def glottal_variables(speech: np.ndarray, rate_hz: int) -> np.ndarray:
    """(variable, frame) at 100 Hz.

    Periodicity is Praat's autocorrelation at the pitch period, and aperiodicity the rest up to 1.
    Both fade to 0 in silence. Pitch is in semitones about the median, bridged where unvoiced.
    """
    import parselmouth

    hop = rate_hz // 100
    times_s = np.arange(len(speech) // hop) / 100
    found = parselmouth.Sound(speech, rate_hz).to_pitch_ac(0.01)
    hertz, strength = found.selected_array["frequency"], found.selected_array["strength"]
    voiced = hertz > 0
    periodic = np.interp(times_s, found.xs(), strength * voiced)
    power = uniform_filter1d(np.square(speech, dtype=float), 2 * hop)[::hop][: len(times_s)]
    level_db = 10 * np.log10(np.maximum(power, 1e-12))
    speaking = expit((level_db - np.quantile(level_db, 0.95) + 25) / 3)
    pitch = np.full(len(times_s), np.nan)
    if voiced.any():
        semitones = 12 * np.log2(hertz[voiced] / np.median(hertz[voiced]))
        usual = np.abs(semitones) <= max(10, np.abs(semitones).min())  # Not an octave error.
        pitch = np.interp(times_s, found.xs()[voiced][usual], semitones[usual])
    return gaussian_filter1d([speaking * periodic, speaking * (1 - periodic), pitch], 1.5)
