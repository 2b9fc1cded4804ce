"""How speech at 16 kHz was recorded: its level, noise, bandwidth and reverberation.

Each measure reads a limit that the room or the equipment sets, such as the quietest moments or the
fastest decays, rather than a mean, which the voice would set.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from planum.core.rates import RATE_HZ

_FRAME, _HOP = 320, 160
_HZ = fft.rfftfreq(_FRAME, 1 / RATE_HZ)
_BAND_EDGES_HZ = np.array([300, 1300, 3400])
_DIGITAL_SILENCE_DB = -110
_PAUSE_FRAMES, _PAUSE_SPREAD_DB = 10, 3
#: A clip this short may hold no pause, so it needs more quiet frames than its stops' closures give.
_SHORT_CLIP_FRAMES = 200
#: How far under the level a pause lies. A held vowel may fade, and that is no pause.
_PAUSE_DEPTH_DB, _SILENCE_DEPTH_DB = 5, 20
_DIP_DB, _FEWEST_DIPS, _LONGEST_SYLLABLE_FRAMES = 8, 2, 80
_BANDWIDTH_RANGE_DB = 50
_FEWEST_DECAYS = 50
_DECAY_FRAMES, _DECAY_HEADROOM_DB, _DECAY_QUANTILE = 8, 15, 0.998
#: Voices die away about this slowly with no room at all, so shorter times measure the voice.
_DRY_S = 0.125


class Conditions(NamedTuple):
    """NaN stands for what the sound cannot show. A bare sustained vowel shows only its level.

    Attributes
    ----------
    level_db
        Of the loud frames, below full scale.
    noise_db
        Of the pauses, below full scale.
    bandwidth_hz
        The highest frequency that the loud sounds reach.
    reverberation_s
        The time to fall by 60 dB, at the rate of the fastest decays. It rises with the room's
        reverberation time and the microphone's distance, and is no measure of either alone.
    sound
        "running speech", "held sound" or "short word", by how often its energy dips.
    """

    level_db: float = np.nan
    noise_db: float = np.nan
    bandwidth_hz: float = np.nan
    reverberation_s: float = np.nan
    sound: str = ""


def measure_conditions(excerpts: Iterable[np.ndarray]) -> Conditions:
    """From some waveforms of one recording."""
    spectra = [_spectra(excerpt) for excerpt in excerpts if len(excerpt) >= _FRAME]
    if not spectra:
        return Conditions()
    power = np.concatenate(spectra)
    frames_db = _decibels(power[:, _HZ >= 100].sum(axis=1))
    live = frames_db > _DIGITAL_SILENCE_DB
    if live.sum() < _PAUSE_FRAMES:
        return Conditions()
    loud = frames_db > np.quantile(frames_db[live], 0.95) - 15
    level_db = float(_decibels(np.mean(10 ** (frames_db[loud] / 10))))

    bins = np.searchsorted(_HZ, _BAND_EDGES_HZ)
    bands = np.add.reduceat(power[:, : bins[-1]], bins[:-1], axis=1)
    dips = signal.find_peaks(-_decibels(_smoothed(bands.sum(axis=1))), prominence=_DIP_DB)[0]
    is_held = loud.sum() / (1 + len(dips)) > _LONGEST_SYLLABLE_FRAMES
    if is_held or len(dips) < _FEWEST_DIPS:
        noise_db = _noise_db(frames_db[live], level_db - _SILENCE_DEPTH_DB)
        return Conditions(level_db, noise_db, sound="held sound" if is_held else "short word")
    excerpt = np.repeat(np.arange(len(spectra)), [len(each) for each in spectra])
    return Conditions(
        level_db,
        _noise_db(frames_db[live], level_db - _PAUSE_DEPTH_DB),
        _bandwidth_hz(power[live]),
        _reverberation_s(_decibels(bands), live, excerpt),
        "running speech",
    )


def _spectra(waveform: np.ndarray) -> np.ndarray:
    """``(frame, frequency)`` power, which sums to the frame's mean square."""
    window = signal.get_window("hann", _FRAME).astype(np.float32)
    frames = sliding_window_view(waveform - waveform.mean(), _FRAME)[::_HOP]
    return np.abs(fft.rfft(frames * window)) ** 2 * (2 / _FRAME / (window @ window))


def _noise_db(frames_db: np.ndarray, ceiling_db: float) -> float:
    """The level at which the quietest frames gather, if enough do under ``ceiling_db``."""
    ordered = np.sort(frames_db)
    floor_db = ordered[max(_PAUSE_FRAMES // 2, len(ordered) // 50)]
    pauses = ordered[np.abs(ordered - floor_db) <= _PAUSE_SPREAD_DB]
    fewest = _PAUSE_FRAMES * (2 if len(ordered) < _SHORT_CLIP_FRAMES else 1)
    if len(pauses) < fewest or floor_db > ceiling_db:
        return np.nan
    return float(np.median(pauses))


def _bandwidth_hz(power: np.ndarray) -> float:
    # NumPy sorts rows several times as fast as it selects from unsorted columns.
    loudest_db = _decibels(np.quantile(np.sort(power.T.copy()), 0.98, axis=1))
    return float(_HZ[loudest_db > loudest_db.max() - _BANDWIDTH_RANGE_DB].max())


def _reverberation_s(bands_db: np.ndarray, live: np.ndarray, excerpt: np.ndarray) -> float:
    """A room lets no sound die faster than its own echoes do."""
    floors_db = np.quantile(bands_db[live], 0.05, axis=0)
    before, after = slice(None, -_DECAY_FRAMES), slice(_DECAY_FRAMES, None)
    unbroken = live[after] & (excerpt[before] == excerpt[after])
    audible = (bands_db[before] > floors_db + _DECAY_HEADROOM_DB) & unbroken[:, None]
    falls_db = (bands_db[before] - bands_db[after])[audible]
    if len(falls_db) < _FEWEST_DECAYS or (fall_db := np.quantile(falls_db, _DECAY_QUANTILE)) <= 0:
        return np.nan
    return max(float(60 / fall_db * _DECAY_FRAMES * _HOP / RATE_HZ), _DRY_S)


def _smoothed(power: np.ndarray) -> np.ndarray:
    return np.convolve(power, np.ones(5) / 5, "same")


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + 1e-14)
