"""Praat's analyses of one stretch of speech, with the settings in docs/reference/measures.md."""

from typing import NamedTuple

import numpy as np
import parselmouth
from parselmouth.praat import call
from scipy.signal import resample

PITCH_FLOOR_HZ = 60
PITCH_CEILING_HZ = 600
_PERIODS = (0, 0, 0.0001, 0.02, 1.3)  # All times; periods of 0.1 to 20 ms; neighbours within 1.3.
_SLOW_STEP_S = 0.02  # These analyses treat each frame alone, so fewer frames bring no bias.


class Mean(NamedTuple):
    """A mean, and how much it rests on."""

    value: float
    weight: float


UNDEFINED = Mean(np.nan, 0)


def pooled(means: list[Mean]) -> Mean:
    """The weighted mean of those that are defined."""
    defined = [mean for mean in means if mean.weight > 0 and np.isfinite(mean.value)]
    if not defined:
        return UNDEFINED
    values, weights = np.transpose(defined)
    return Mean(np.average(values, weights=weights), weights.sum())


def level_db(sound: parselmouth.Sound, times_s: np.ndarray, floor_hz: float) -> np.ndarray:
    """Praat's intensity at these times. The sound is mirrored, so that it reaches both ends."""
    margin_s = 3.2 / floor_hz
    mirrored = np.pad(sound.values[0], round(margin_s / sound.dx), mode="reflect")
    padded = parselmouth.Sound(mirrored, sound.sampling_frequency, start_time=-margin_s)
    intensity = padded.to_intensity(floor_hz, time_step=times_s[1] - times_s[0])
    return np.interp(times_s, intensity.xs(), intensity.values[0])


def jitter_and_shimmer(sound: parselmouth.Sound, pitch: parselmouth.Pitch) -> tuple[Mean, Mean]:
    """Local jitter and local shimmer, as shares, weighted by the number of periods."""
    pulses = call([sound, pitch], "To PointProcess (cc)")
    periods = call(pulses, "Get number of periods", *_PERIODS)
    if periods < 3:
        return UNDEFINED, UNDEFINED
    jitter = call(pulses, "Get jitter (local)", *_PERIODS)
    shimmer = call([sound, pulses], "Get shimmer (local)", *_PERIODS, 1.6)
    return Mean(jitter, periods), Mean(shimmer, periods)


def hnr_db(sound: parselmouth.Sound, pitch_hz: float) -> Mean:
    """The mean harmonics-to-noise ratio of a voice with this median pitch."""
    floor_hz = np.clip(0.75 * pitch_hz, PITCH_FLOOR_HZ, 75)
    frames_db = sound.to_harmonicity_cc(_SLOW_STEP_S, floor_hz).values[0]
    frames_db = frames_db[frames_db != -200]  # Praat's mark for a silent frame.
    return Mean(frames_db.mean(), len(frames_db)) if len(frames_db) else UNDEFINED


def cpps_db(sound: parselmouth.Sound, phrases_s: np.ndarray, pitch_hz: float) -> Mean:
    """The smoothed cepstral peak prominence of the phrases, voiced or not."""
    narrow = _below(sound, 5000)
    peak_search = (60, np.fmax(330, 1.5 * pitch_hz), 0.05, "Parabolic")
    trend = (0.001, 0, "Straight", "Robust")
    means = []
    for start_s, stop_s in phrases_s:
        if stop_s - start_s > 0.11:  # One window is 0.1 s long.
            phrase = narrow.extract_part(start_s, stop_s)
            cepstrogram = call(phrase, "To PowerCepstrogram", 60, _SLOW_STEP_S, 5000, 50)
            value = call(cepstrogram, "Get CPPS", False, 0.01, 0.001, *peak_search, *trend)
            means.append(Mean(value, stop_s - start_s))
    return pooled(means)


def high_band_share(sound: parselmouth.Sound, times_s: np.ndarray, voiced: np.ndarray) -> Mean:
    """The share of the voiced frames' energy from 50 Hz to 4 kHz that lies above 1 kHz."""
    gate = np.interp(sound.xs(), times_s, voiced)
    spectrum = parselmouth.Sound(sound.values[0] * gate, sound.sampling_frequency).to_spectrum()
    low, high = spectrum.get_band_energy(50, 1000), spectrum.get_band_energy(1000, 4000)
    return Mean(high / (low + high), voiced.sum())


def formants_hz(sound: parselmouth.Sound, times_s: np.ndarray, pitch_hz: float) -> np.ndarray:
    """(frame, 2): F1 and F2, in those of Praat's frames that lie at one of these times."""
    # A higher voice usually comes from a shorter tract: a man's, a woman's, a child's.
    ceiling_hz = round(np.interp(pitch_hz, [130, 200, 300], [5000, 5500, 6500]), -2)
    found = _below(sound, ceiling_hz).to_formant_burg(_SLOW_STEP_S, maximum_formant=ceiling_hz)
    tracks_hz = np.transpose([call(found, "To Matrix", number).values[0] for number in (1, 2)])
    frames = np.unique(np.round((times_s - found.x1) / found.dx).astype(int))
    tracks_hz = tracks_hz[frames[(frames >= 0) & (frames < len(tracks_hz))]]
    return tracks_hz[(tracks_hz > 0).all(axis=1)]


def _below(sound: parselmouth.Sound, ceiling_hz: float) -> parselmouth.Sound:
    """Resampled to twice the ceiling, which spares Praat its own, much slower resampling."""
    # By FFT, because the roll-off of a resampling filter lowers CPPS by up to 1 dB.
    padded = np.pad(sound.values[0], (0, -sound.n_samples % round(0.01 / sound.dx)))
    samples = resample(padded, round(len(padded) * sound.dx * 2 * ceiling_hz))
    return parselmouth.Sound(samples, 2 * ceiling_hz)
