"""Pitch by Boersma's (1993) autocorrelation method, with Praat's standard settings."""

import numba
import numpy as np
from scipy import fft

RATE_HZ = 16_000
WINDOW = 638  # Three periods of the lowest pitch, as Praat rounds them.

_FLOOR_HZ, _CEILING_HZ = 75, 600
_SILENCE, _VOICING = 0.03, 0.45
_OCTAVE_COST, _JUMP_COST, _SWITCH_COST = 0.01, 0.35, 0.14  # The last two are per 10 ms.
_N_CANDIDATES = 15  # The first is "unvoiced".

_PERIOD = RATE_HZ // _FLOOR_HZ
_N_FFT = 1024
_DEPTH, _STEPS = 70, 8  # A peak is placed by sinc interpolation: taps a side, and steps per lag.
_HANN = np.hanning(WINDOW + 2)[1:-1].astype(np.float32)
_LAGS = np.abs(np.arange(-_DEPTH, _PERIOD + _DEPTH + 1))
_HANN_LAGS = (np.correlate(_HANN, _HANN, "full")[WINDOW - 1 :] / (_HANN @ _HANN))[_LAGS]
_TAPS = np.linspace(-1, 1, 2 * _STEPS + 1)[:, None] - np.arange(-_DEPTH, _DEPTH + 1)
_SINC = (np.sinc(_TAPS) * np.cos(np.pi * _TAPS / (2 * _DEPTH + 1)) ** 2).astype(np.float32)


def pitch_candidates(frames: np.ndarray, peak: float) -> np.ndarray:
    """Each frame's possible pitches, as ``(frame, candidate, [hertz, strength])``.

    ``frames`` is ``(frame, WINDOW)``, and ``peak`` the largest amplitude of the recording.
    """
    tapered, local_peaks = _taper(frames)
    spectra = fft.rfft(tapered)
    spectra *= spectra.conj()
    return _peaks(fft.irfft(spectra), local_peaks / max(peak, 1e-30))


@numba.njit(cache=True, nogil=True)
def pitch_path(candidates: np.ndarray, step_s: float) -> np.ndarray:
    """The strongest smooth path through the candidates, in hertz, with 0 where it is unvoiced."""
    hertz, total = candidates[:, :, 0], candidates[:, :, 1].copy()
    octaves = np.log2(np.maximum(hertz, 1.0))
    came_from = np.zeros(hertz.shape, np.int8)
    for frame in range(1, len(hertz)):
        for now in np.flatnonzero(total[frame] > -np.inf):
            best = -np.inf
            for before in range(_N_CANDIDATES):
                if now and before:
                    cost = _JUMP_COST * abs(octaves[frame, now] - octaves[frame - 1, before])
                else:
                    cost = _SWITCH_COST if now or before else 0.0
                reached = total[frame - 1, before] - cost * 0.01 / step_s
                if reached > best:
                    best, came_from[frame, now] = reached, before
            total[frame, now] += best
    path, choice = np.empty(len(hertz)), total[-1].argmax()
    for frame in range(len(hertz) - 1, -1, -1):
        path[frame], choice = hertz[frame, choice], came_from[frame, choice]
    return path


@numba.njit(cache=True, nogil=True, fastmath=True)
def _taper(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centred, windowed and padded frames, and the peak within the middle period of each."""
    tapered, peaks = np.zeros((len(frames), _N_FFT), np.float32), np.zeros(len(frames))
    middle, reach = WINDOW // 2, _PERIOD // 2 + 1
    for index, frame in enumerate(frames):
        mean = np.float32(frame[middle - _PERIOD : middle + _PERIOD].mean())
        for time in range(WINDOW):
            tapered[index, time] = (frame[time] - mean) * _HANN[time]
        peaks[index] = np.abs(tapered[index, middle - reach : middle + reach]).max()
    return tapered, peaks


@numba.njit(cache=True, nogil=True)
def _peaks(products: np.ndarray, loudness: np.ndarray) -> np.ndarray:
    candidates = np.zeros((len(products), _N_CANDIDATES, 2))
    candidates[:, :, 1] = -np.inf
    candidates[:, 0, 1] = _VOICING + np.maximum(0, 2 - loudness * (1 + _VOICING) / _SILENCE)
    r, fine = np.empty(len(_LAGS), np.float32), np.empty(len(_SINC), np.float32)
    for frame in np.flatnonzero((loudness > 0) & (products[:, 0] > 0)):
        for at in range(len(r)):
            r[at] = products[frame, _LAGS[at]] / (products[frame, 0] * _HANN_LAGS[at])
        voiced = candidates[frame, 1:]
        for lag in range(2, _PERIOD + 1):
            at = lag + _DEPTH
            if r[at] > _VOICING / 2 and r[at - 1] < r[at] >= r[at + 1]:
                shift, height = _summit(r[lag : at + _DEPTH + 1], fine)
                hertz = RATE_HZ / (lag + shift)
                strength = min(height, 1 / height) - _OCTAVE_COST * np.log2(_CEILING_HZ / hertz)
                weakest = voiced[:, 1].argmin()
                if strength > voiced[weakest, 1]:
                    voiced[weakest, 0], voiced[weakest, 1] = hertz, strength
        # Peaks above the ceiling are no pitch, but in a hiss they crowd out the chance ones.
        for candidate in voiced:
            if candidate[0] >= _CEILING_HZ:
                candidate[1] = -np.inf
    return candidates


@numba.njit(cache=True, nogil=True, fastmath=True)
def _summit(around: np.ndarray, fine: np.ndarray) -> tuple[float, float]:
    """The place and height of the peak near the middle of ``around``. ``fine`` is scratch."""
    for step in range(len(fine)):
        value = np.float32(0)
        for tap in range(len(around)):
            value += _SINC[step, tap] * around[tap]
        fine[step] = value
    top = 1 + fine[1:-1].argmax()
    slope = (fine[top + 1] - fine[top - 1]) / 2
    shift = slope / max(2 * fine[top] - fine[top - 1] - fine[top + 1], abs(slope), 1e-12)
    return (top + shift) / _STEPS - 1, fine[top] + slope * shift / 2
