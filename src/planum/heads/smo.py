"""Sequential minimal optimisation of many SVM duals that share one kernel matrix.

The working pairs are chosen by second-order gain (Fan, Chen and Lin, 2005). A large and
hard problem is finished in rounds over a few of its rows (Joachims, 1999), whose steps are cheap.
"""

import numpy as np
from numba import njit

_TOLERANCE = 1e-3
_FAR = 1e30
#: A row this near its bound is on it. Balanced classes can put every row there, and one that was
#: left free by rounding would set the bias alone, to a sign that tells which class was held out.
_ROUNDING = 1e-6
#: A round takes this many of the rows that most want to rise, and of those that want to fall.
_ROUND_ROWS = 512
_MOST_ROUNDS = 1000


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def solve_duals(
    kernel: np.ndarray, wanted: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each problem, maximise ``wanted @ b - b @ kernel @ b / 2`` with ``sum(b) = 0``.

    ``wanted`` and the bounds on ``b`` are ``(problem, row)``. Returns ``b`` and the biases.
    """
    coef, bias = np.zeros(wanted.shape), np.zeros(len(wanted))
    diagonal = np.diag(kernel).astype(np.float64)
    for problem in range(len(wanted)):
        b, low, high = coef[problem], lower[problem], upper[problem]
        gradient = wanted[problem].copy()
        if len(b) > 2 * _ROUND_ROWS:  # Most rows settle within a step each.
            _steps(kernel, diagonal, b, gradient, low, high, _TOLERANCE, (low < high).sum())
            _rounds(kernel, diagonal, b, gradient, low, high)
        most = 100_000 + 1_000 * len(b)
        top, bottom, _ = _steps(kernel, diagonal, b, gradient, low, high, _TOLERANCE, most)
        free = (b > low) & (b < high)
        if free.any():
            bias[problem] = gradient[free].mean()
        elif top < -_FAR / 2 or bottom > _FAR / 2:  # One class only: answer with that class.
            bias[problem] = -1.0 if top < -_FAR / 2 else 1.0
        else:
            bias[problem] = (top + bottom) / 2
    return coef, bias


def count_steps(
    kernel: np.ndarray, wanted: np.ndarray, lower: np.ndarray, upper: np.ndarray, most: int
) -> int:
    """How many steps over all rows `solve_duals` needs for these problems, up to ``most`` each."""
    diagonal = np.diag(kernel).astype(np.float64)
    return sum(
        _steps(kernel, diagonal, np.zeros(len(own)), own.copy(), low, high, _TOLERANCE, most)[2]
        for own, low, high in zip(wanted, lower, upper, strict=True)
    )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _rounds(
    kernel: np.ndarray,
    diagonal: np.ndarray,
    b: np.ndarray,
    gradient: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    """Improve ``b`` and its ``gradient`` in place, each time over the rows furthest from rest."""
    for _ in range(_MOST_ROUNDS):
        rising, falling = np.flatnonzero(b < high), np.flatnonzero(b > low)
        if not (len(rising) and len(falling)):
            return
        rising = rising[np.argsort(-gradient[rising], kind="mergesort")[:_ROUND_ROWS]]
        falling = falling[np.argsort(gradient[falling], kind="mergesort")[:_ROUND_ROWS]]
        gap = gradient[rising[0]] - gradient[falling[0]]
        if gap < _TOLERANCE:
            return
        rows = np.unique(np.concatenate((rising, falling)))
        block = np.empty((len(rows), len(rows)), kernel.dtype)
        for i in range(len(rows)):
            row = kernel[rows[i]]
            for j in range(len(rows)):
                block[i, j] = row[np.uintp(rows[j])]
        new, tolerance = b[rows], max(gap / 10, _TOLERANCE / 2)
        own = (diagonal[rows], new, gradient[rows], low[rows], high[rows])
        _steps(block, *own, tolerance, 100 * len(rows))
        for moved in np.flatnonzero(new != b[rows]):
            change, row = new[moved] - b[rows[moved]], kernel[rows[moved]]
            for k in range(len(b)):
                gradient[k] -= change * row[k]
        b[rows] = new


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _steps(
    kernel: np.ndarray,
    diagonal: np.ndarray,
    b: np.ndarray,
    gradient: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tolerance: float,
    most_steps: int,
) -> tuple[float, float, int]:
    """Improve ``b`` and its ``gradient`` in place, a pair of rows at a time.

    Returns the largest gradient of a row that can rise, the least of one that can fall, and the
    number of steps.
    """
    n = len(b)
    # Adding these to the gradient hides rows that cannot rise or fall, without a branch.
    no_rise, no_fall = np.where(b < high, 0.0, -_FAR), np.where(b > low, 0.0, _FAR)
    work = np.empty(n)
    top, bottom, n_steps = 0.0, 0.0, 0
    while n_steps < most_steps:
        n_steps += 1
        for k in range(n):
            work[k] = -gradient[k] - no_fall[k]
        bottom = -_largest(work)
        for k in range(n):
            work[k] = gradient[k] + no_rise[k]
        top = _largest(work)
        if top - bottom < tolerance:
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
    return top, bottom, n_steps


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
