"""Sequential minimal optimisation of many SVM duals that share one kernel matrix.

The working pairs are chosen by second-order gain (Fan, Chen and Lin, 2005).
"""

import numpy as np
from numba import njit

_TOLERANCE = 1e-3
_FAR = 1e30
#: A row this near its bound is on it. Balanced classes can put every row there, and one that was
#: left free by rounding would set the bias alone, to a sign that tells which class was held out.
_ROUNDING = 1e-6


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def solve_duals(
    kernel: np.ndarray, wanted: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each problem, maximise ``wanted @ b - b @ kernel @ b / 2`` with ``sum(b) = 0``.

    ``wanted`` and the bounds on ``b`` are ``(problem, row)``. Returns ``b`` and the biases.
    """
    n_problems, n = wanted.shape
    coef, bias = np.zeros((n_problems, n)), np.zeros(n_problems)
    diagonal = np.diag(kernel).astype(np.float64)
    # Adding these to the gradient hides rows that cannot rise or fall, without a branch.
    no_rise, no_fall, work = np.empty(n), np.empty(n), np.empty(n)
    for problem in range(n_problems):
        b, low, high = coef[problem], lower[problem], upper[problem]
        gradient = wanted[problem].copy()
        for k in range(n):
            no_rise[k] = 0.0 if high[k] > 0 else -_FAR
            no_fall[k] = 0.0 if low[k] < 0 else _FAR
        top = bottom = 0.0
        for _ in range(100_000 + 1_000 * n):
            for k in range(n):
                work[k] = -gradient[k] - no_fall[k]
            bottom = -_largest(work)
            for k in range(n):
                work[k] = gradient[k] + no_rise[k]
            top = _largest(work)
            if top - bottom < _TOLERANCE:
                break
            i = _find(work, top)
            row_i, diagonal_i = kernel[i], diagonal[i]
            for k in range(n):
                gap = max(top - gradient[k] - no_fall[k], 0.0)
                work[k] = gap * gap / max(diagonal_i + diagonal[k] - 2 * row_i[k], 1e-12)
            j = _find(work, _largest(work))
            row_j = kernel[j]
            step = (top - gradient[j]) / max(diagonal_i + diagonal[j] - 2 * row_i[j], 1e-12)
            room_i, room_j = high[i] - b[i], b[j] - low[j]
            step = min(step, room_i, room_j)
            b[i] = high[i] if room_i - step < _ROUNDING * (high[i] - low[i]) else b[i] + step
            b[j] = low[j] if room_j - step < _ROUNDING * (high[j] - low[j]) else b[j] - step
            for k in (i, j):
                no_rise[k] = 0.0 if b[k] < high[k] else -_FAR
                no_fall[k] = 0.0 if b[k] > low[k] else _FAR
            for k in range(n):
                gradient[k] -= step * (np.float64(row_i[k]) - row_j[k])
        free = (b > low) & (b < high)
        if free.any():
            bias[problem] = gradient[free].mean()
        elif top < -_FAR / 2 or bottom > _FAR / 2:  # One class only: answer with that class.
            bias[problem] = -1.0 if top < -_FAR / 2 else 1.0
        else:
            bias[problem] = (top + bottom) / 2
    return coef, bias


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _largest(values: np.ndarray) -> float:
    # Floats order as their bits do, once negative ones are flipped, and integer maxima vectorise.
    bits = values.view(np.int64)
    best = np.int64(-(2**63))
    for k in range(len(bits)):
        best = max(best, bits[k] ^ ((bits[k] >> 63) & 0x7FFFFFFFFFFFFFFF))
    return np.int64(best ^ ((best >> 63) & 0x7FFFFFFFFFFFFFFF)).view(np.float64)


@njit(cache=True, nogil=True, inline="always")
def _find(values: np.ndarray, value: float) -> int:
    first = len(values) - 1
    for k in range(len(values)):
        first = min(first, k if values[k] == value else len(values))
    return first
