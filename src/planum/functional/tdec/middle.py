"""The frames that every copy holds, at every delay. Their products serve all the delays."""

from typing import NamedTuple

import numpy as np

from planum.functional.tdec.lanes import WIDTH, kernel, load, padded_zeros, splat, total

#: Six channels of this many frames stay in the first-level cache while the lags pass over them.
_BLOCK = 512


class Middle(NamedTuple):
    """Frames ``start`` to ``stop`` of a track of ``time`` frames.

    Attributes
    ----------
    levelled
        The whole track, with a row for each window's every channel.
    sums
        ``(window, channel)``.
    products
        ``(lag, channel, other)``: the sum over windows and frames of a channel times the other,
        one of ``lags`` earlier.
    """

    levelled: np.ndarray
    time: int
    start: int
    stop: int
    sums: np.ndarray
    lags: np.ndarray
    products: np.ndarray


@kernel
def middle_of(track: np.ndarray, time: int, delays: np.ndarray, n_delays: int) -> Middle:
    n_windows, n_channels, _ = track.shape
    is_lag = np.zeros(delays.max() * (n_delays - 1) + 1, np.bool_)
    for delay in delays:
        is_lag[: delay * n_delays : delay] = True
    lags = np.flatnonzero(is_lag)
    start = lags[-1]
    stop = start + (time - 2 * start) // WIDTH * WIDTH
    x = levelled(track.reshape(n_windows * n_channels, -1), time, start, 0)
    sums = np.zeros((n_windows, n_channels))
    products = np.zeros((len(lags), n_channels + 2, n_channels + 2))  # Tiles run past the end.
    for window in range(n_windows):
        rows = x[window * n_channels :]
        for channel in range(n_channels):
            sums[window, channel] = rows[channel][start:stop].sum()
        for first in range(start, stop, _BLOCK):
            for channel in range(0, n_channels, 3):
                for other in range(0, n_channels, 3):
                    last = min(first + _BLOCK, stop)
                    _add_tile(products, rows, lags, channel, other, first, last)
    return Middle(x, time, start, stop, sums, lags, products)


@kernel
def _add_tile(
    products: np.ndarray, x: np.ndarray, lags: np.ndarray, i: int, j: int, start: int, stop: int
) -> None:
    """Three channels from ``i`` times three from ``j``, at every lag."""
    stride = x.shape[1]
    for number, lag in enumerate(lags):
        a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = splat(0.0)
        for t in range(start, stop, WIDTH):
            now, then = i * stride + t, j * stride + t - lag
            a, b, c = load(x, now), load(x, now + stride), load(x, now + 2 * stride)
            x0, x1, x2 = load(x, then), load(x, then + stride), load(x, then + 2 * stride)
            a0, a1, a2 = a0 + a * x0, a1 + a * x1, a2 + a * x2
            b0, b1, b2 = b0 + b * x0, b1 + b * x1, b2 + b * x2
            c0, c1, c2 = c0 + c * x0, c1 + c * x1, c2 + c * x2
        for row, (first, second, third) in enumerate(((a0, a1, a2), (b0, b1, b2), (c0, c1, c2))):
            products[number, i + row, j] += total(first)
            products[number, i + row, j + 1] += total(second)
            products[number, i + row, j + 2] += total(third)


@kernel
def levelled(rows: np.ndarray, time: int, span: int, margin: int) -> np.ndarray:
    """Each row less the mean of the frames all copies share, between ``margin`` zeros.

    That removes any offset, and makes a constant copy exactly zero.
    """
    result = padded_zeros(len(rows), time + 2 * margin)
    for row in range(len(rows)):
        target, source, level = result[row][margin:], rows[row], rows[row, span]
        shared, drift = source[span : time - span], 0.0
        for t in range(len(shared)):
            drift += shared[t] - level
        level += drift / len(shared)
        for t in range(time):
            target[t] = source[t] - level
    return result
