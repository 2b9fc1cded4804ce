"""How much of a waveform is silent, and how much is clipped."""

import numpy as np
from numba import njit

_SILENT, _FULL_SCALE = np.float32(1e-4), np.float32(0.99)
#: Silence is judged by the peak of this many samples, so that a zero crossing does not count.
_PIECE = 160


def levels(waveform: np.ndarray, step: int | None = None) -> np.ndarray:
    """``(step, 3)`` counts of samples: all, silent (below -80 dB), and at full scale.

    ``step`` is in samples. Without it the whole waveform is one step.
    """
    return _counts(np.ascontiguousarray(waveform, np.float32), step or max(len(waveform), 1))


@njit(cache=True, nogil=True)
def _counts(waveform: np.ndarray, step: int) -> np.ndarray:
    counts, start = np.zeros((-(-len(waveform) // step), 3), np.int64), 0
    while start < len(waveform):
        row = start // step
        piece = waveform[start : min((start // _PIECE + 1) * _PIECE, (row + 1) * step)]
        audible = clipped = 0
        for index in range(len(piece)):
            audible += abs(piece[index]) >= _SILENT
            clipped += abs(piece[index]) >= _FULL_SCALE
        counts[row, 0] += len(piece)
        counts[row, 1] += 0 if audible else len(piece)
        counts[row, 2] += clipped
        start += len(piece)
    return counts
