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


def solve_duals(
    kernel: np.ndarray, wanted: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each problem, maximise ``wanted @ b - b @ kernel @ b / 2`` with ``sum(b) = 0``.

    ``wanted`` and the bounds on ``b`` are ``(problem, row)``. Returns ``b`` and the biases.
    """
    coef, gradient, n = np.zeros(wanted.shape), np.array(wanted, float, order="C"), len(kernel)
    state = (coef, gradient, np.ascontiguousarray(lower), np.ascontiguousarray(upper))
    if n > 2 * _ROUND_ROWS:
        # Most rows settle within a step or two each.
        _improve(kernel, *state, _TOLERANCE, 2 * int((lower < upper).sum(axis=1).max()))
        for own in zip(*state, strict=True):
            _rounds(kernel, *own)
    bias, _ = _improve(kernel, *state, _TOLERANCE, 100_000 + 1_000 * n)
    return coef, bias


def count_steps(
    kernel: np.ndarray, wanted: np.ndarray, lower: np.ndarray, upper: np.ndarray, most: int
) -> int:
    """How many steps over all rows these problems need, counting up to ``most`` for each."""
    state = (np.zeros(wanted.shape), np.array(wanted, float, order="C"), lower, upper)
    return _improve(kernel, *state, _TOLERANCE, most)[1]


def _rounds(
    kernel: np.ndarray, b: np.ndarray, gradient: np.ndarray, low: np.ndarray, high: np.ndarray
) -> None:
    """Improve one problem in place, each time over the rows that are furthest from rest."""
    for _ in range(_MOST_ROUNDS):
        rising, falling = np.flatnonzero(b < high), np.flatnonzero(b > low)
        gap = gradient[rising].max(initial=-_FAR) - gradient[falling].min(initial=_FAR)
        if gap < _TOLERANCE:
            return
        rows = np.union1d(
            rising[np.argsort(-gradient[rising])[:_ROUND_ROWS]],
            falling[np.argsort(gradient[falling])[:_ROUND_ROWS]],
        )
        block = np.array([kernel[row].take(rows) for row in rows])
        new, tolerance = b[rows], max(gap / 10, _TOLERANCE / 2)
        part = (new[None], gradient[None, rows], low[None, rows], high[None, rows])
        _improve(block, *part, tolerance, 100 * len(rows))
        _subtract_rows(gradient, kernel, rows, new - b[rows])
        b[rows] = new


@njit(cache=True, nogil=True, fastmath=True)
def _subtract_rows(
    gradient: np.ndarray, kernel: np.ndarray, rows: np.ndarray, changes: np.ndarray
) -> None:
    for i in range(len(rows)):
        change, row = changes[i], kernel[rows[i]]
        if change != 0:
            for k in range(len(gradient)):
                gradient[k] -= change * row[k]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _improve(
    kernel: np.ndarray,
    coef: np.ndarray,
    gradients: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    tolerance: float,
    most_steps: int,
) -> tuple[np.ndarray, int]:
    """Improve each problem's ``coef`` and ``gradients`` in place, a pair of rows at a time.

    Returns the biases, and the number of steps in all.
    """
    n_problems, n = coef.shape
    bias, n_steps, diagonal = np.zeros(n_problems), 0, np.empty(n)
    for k in range(n):
        diagonal[k] = kernel[k, k]
    # Adding these to the gradient hides rows that cannot rise or fall, without a branch.
    no_rise, no_fall, work = np.empty(n), np.empty(n), np.empty(n)
    for problem in range(n_problems):
        b, gradient, low, high = coef[problem], gradients[problem], lower[problem], upper[problem]
        for k in range(n):
            no_rise[k] = 0.0 if b[k] < high[k] else -_FAR
            no_fall[k] = 0.0 if b[k] > low[k] else _FAR
        top = bottom = 0.0
        for _ in range(most_steps):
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
        total, n_free = 0.0, 0
        for k in range(n):
            if low[k] < b[k] < high[k]:
                total, n_free = total + gradient[k], n_free + 1
        if n_free:
            bias[problem] = total / n_free
        elif top < -_FAR / 2 or bottom > _FAR / 2:  # One class only: answer with that class.
            bias[problem] = -1.0 if top < -_FAR / 2 else 1.0
        else:
            bias[problem] = (top + bottom) / 2
    return bias, n_steps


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
