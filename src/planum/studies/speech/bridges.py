"""Filling short gaps so that a track keeps its spectrum.

The smallest eigenvalues measure a tracker's noise, and the notch that its smoothing leaves. A
straight line or a spline changes both, so people who often lose tracking would be told apart.
Instead the lost frames are drawn from the track's own autoregression, given all the others.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solveh_banded
from scipy.ndimage import binary_dilation

ORDER = 32
_EXAMPLES = 4000


def bridge(values: np.ndarray, known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """A copy of ``(channel, frame)`` in which the ``known`` frames decide all the others.

    Only ``wanted`` ones are worth a draw. Far from those, a straight line does.
    """
    have, lack = np.flatnonzero(known), np.flatnonzero(~known)
    filled = values.copy()
    filled[:, lack] = [np.interp(lack, have, channel[have]) for channel in values]
    lost = np.r_[0, np.cumsum(~known)]
    for order in (ORDER, ORDER // 2, ORDER // 4, 2) if wanted.any() else ():
        whole = np.flatnonzero(lost[order + 1 :] == lost[: -order - 1])
        if len(whole) >= 10 * order:
            free = np.flatnonzero(binary_dilation(wanted, iterations=2 * order) & ~known)
            # A channel at rest on both sides of a gap stays at rest.
            sides = np.searchsorted(have, free)[:, None] + np.arange(-2, 2)
            moving = np.ptp(values[:, have[sides.clip(0, len(have) - 1)]], axis=-1) > 0
            filled[:, free] += _draw(filled, free, whole, order) * moving
            break
    return filled


def _draw(values: np.ndarray, free: np.ndarray, whole: np.ndarray, order: int) -> np.ndarray:
    """Changes to the ``free`` frames that bring the prediction errors nearest to borrowed ones.

    That is an exact draw for a Gaussian process. The errors come from ``whole`` stretches
    nearby, for all channels at once, so they have the right size and correlation.
    """
    rng = np.random.default_rng(0)
    n_errors = values.shape[1] - order
    donors = np.searchsorted(whole, np.arange(n_errors)) + rng.integers(-64, 64, n_errors)
    donors, signs = whole[donors.clip(0, len(whole) - 1)], rng.choice([-1, 1], n_errors)
    # The normal equations are banded: free frames meet in an error only within its order.
    ahead = sliding_window_view(np.r_[free, np.full(order, free[-1] + order + 1)], order + 1)
    distances = (ahead - free[:, None]).clip(max=order + 1).T
    changes = np.zeros((len(values), len(free)))
    for channel, change in zip(values, changes, strict=True):
        examples = sliding_window_view(channel, order + 1)[whole[:: len(whole) // _EXAMPLES + 1]]
        level = examples.mean()
        products = (examples - level).T @ (examples - level)
        if not np.ptp(examples):
            continue
        products += 1e-12 * products.trace() * np.eye(order + 1)
        taps = np.r_[-np.linalg.solve(products[:-1, :-1], products[:-1, -1]), 1]
        errors = np.correlate(channel - level, taps)
        pull = np.convolve(errors[donors] * signs - errors, taps)[free]
        overlaps = np.r_[np.correlate(taps, taps, "full")[order:], 0]
        overlaps[0] *= 1 + 1e-12
        change[:] = solveh_banded(overlaps[distances[: len(free)]], pull, lower=True)
    return changes
