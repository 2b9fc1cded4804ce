"""The 45 low-level descriptors of Wu et al. (2017), section 2.2.1.

MFCCs, pitch and intensity follow Praat's definitions and standard settings. Praat gives each on
a grid of its own; here all are taken at the times of its pitch frames, so none is interpolated.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from planum.functional import pitch
from planum.functional.pitch import RATE_HZ

FRAME_RATE_HZ = 60
_STATIC = (*(f"mfcc{order}" for order in range(1, 14)), "pitch_hz", "intensity_db")
NAMES = tuple(name + order for order in ("", "_delta", "_delta2") for name in _STATIC)

_BLOCK_FRAMES = 256
_MFCC_WINDOW, _MFCC_FFT = 480, 512
_GAUSSIAN = np.exp(-12 * np.linspace(-1, 1, _MFCC_WINDOW + 2)[1:-1] ** 2) - np.exp(-12)
_EDGES_HZ = 700 * (10 ** (np.arange(0, 2900, 100) / 2595) - 1)  # 27 filters, 100 mel apart
_MEL = np.column_stack(
    [
        np.interp(fft.rfftfreq(_MFCC_FFT, 1 / RATE_HZ), edges, [0, 1, 0])
        for edges in sliding_window_view(_EDGES_HZ, 3)
    ]
).astype(np.float32)
_COSINES = np.cos(np.pi * np.outer(np.arange(27) + 0.5, np.arange(1, 14)) / 27)
_KAISER = np.kaiser(1025, 2 * np.pi**2 + 0.5).astype(np.float32)
_MARGIN = len(_KAISER)


def descriptors(waveform: np.ndarray) -> np.ndarray:
    """16 kHz speech ``(time,)`` to ``(frame, 45)`` at 60 Hz, in the order of `NAMES`.

    Pitch is 0 where there is no voice, and intensity is at least 0 dB. Deltas are central
    differences. Even the shortest sound gives two frames.
    """
    hop = RATE_HZ / FRAME_RATE_HZ
    n_frames = max(2, (len(waveform) - 640) * FRAME_RATE_HZ // RATE_HZ + 1)
    centres = _MARGIN + len(waveform) / 2 + (np.arange(n_frames) - (n_frames - 1) / 2) * hop
    padded = np.zeros(len(waveform) + 2 * _MARGIN, np.float32)
    padded[_MARGIN:-_MARGIN] = waveform
    mean = padded.sum() / max(1, len(waveform))
    peak = float(max(padded.max() - mean, mean - padded.min()))
    spans = sliding_window_view(padded, len(_KAISER))

    values, candidates = np.empty((n_frames, 3, len(_STATIC)), np.float32), []
    static = values[:, 0]
    for start in range(0, n_frames, _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        # Each kind of window lies on the samples that Praat would give it.
        at, between = centres[block].astype(int), (centres[block] + 0.5).astype(int)
        static[block, :13] = _mfccs(spans[at - _MFCC_WINDOW // 2, :_MFCC_WINDOW])
        static[block, 14] = _intensity_db(spans[at - len(_KAISER) // 2])
        frames = spans[between - pitch.WINDOW // 2, : pitch.WINDOW]
        candidates.append(pitch.pitch_candidates(frames, peak))
    static[:, 13] = pitch.pitch_path(np.concatenate(candidates), 1 / FRAME_RATE_HZ)
    for order in (1, 2):
        values[:, order] = np.gradient(values[:, order - 1], axis=0)
    return values.reshape(n_frames, -1)


def _mfccs(frames: np.ndarray) -> np.ndarray:
    power = np.abs(fft.rfft(frames * _GAUSSIAN.astype(np.float32), _MFCC_FFT)) ** 2
    return 10 * np.log10(np.maximum(power @ _MEL, 1e-30)) @ _COSINES


def _intensity_db(frames: np.ndarray) -> np.ndarray:
    frames -= frames.mean(1, keepdims=True)
    pascal2 = np.square(frames, out=frames) @ _KAISER / _KAISER.sum()
    return 10 * np.log10(np.maximum(pascal2 / 2e-5**2, 1))
