"""Compiled sums of lagged products for one track, ``(window, channel, time)``, and their adjoint.

Frames from ``time`` onward are padding. Row ``copy * n_channels + channel`` is a copy, so that the
matrix is block-Toeplitz but for its edges. Matrices come from `padded_zeros`, and only their lower
triangles are meaningful.
"""

import numpy as np

from planum.functional.tdec.lanes import add_product, kernel, padded_zeros
from planum.functional.tdec.middle import Middle, levelled


@kernel
def is_short(track: np.ndarray, time: int, delay: int, n_delays: int) -> bool:
    """Whether the copies share no frame, or have fewer frames than the matrix has rows."""
    n_windows, n_channels, _ = track.shape
    span = delay * (n_delays - 1)
    return time <= 2 * span or n_windows * (time - span) < n_channels * n_delays


@kernel
def standard_copies(
    track: np.ndarray, time: int, delay: int, n_delays: int
) -> tuple[np.ndarray, np.ndarray]:
    """The copies, ``(row, frame)``, centred and of unit norm, and the factor that scaled each."""
    n_windows, n_channels, _ = track.shape
    rows, frames = n_channels * n_delays, time - delay * (n_delays - 1)
    copies, scales = padded_zeros(rows, n_windows * frames), np.zeros(rows)
    for row in range(rows):
        square = 0.0
        for window in range(n_windows):
            source = track[window, row % n_channels, row // n_channels * delay :]
            copy, first, mean = copies[row, window * frames :], source[0], 0.0
            for t in range(frames):
                copy[t] = source[t] - first
            for t in range(frames):
                mean += copy[t]
            for t in range(frames):
                copy[t] -= mean / frames
            for t in range(frames):
                square += copy[t] * copy[t]
        scale = scales[row] = _inverse_norm(square)
        for t in range(n_windows * frames):
            copies[row, t] *= scale
    return copies, scales


@kernel
def _inverse_norm(square: float) -> float:
    """Zero for a constant copy, and NaN for one that is not finite."""
    if not np.isfinite(square):
        return np.nan
    return 1 / np.sqrt(square) if square > 0 else 0.0


@kernel
def smaller_gram(copies: np.ndarray, rows: int, frames: int) -> np.ndarray:
    """``Z'Z`` or ``ZZ'`` of the copies ``Z``, whichever is smaller. Their spectra agree."""
    if rows <= frames:
        transposed = padded_zeros(frames, rows)
        for row in range(rows):
            for t in range(frames):
                transposed[t, row] = copies[row, t]
        copies, rows, frames = transposed, frames, rows
    gram = padded_zeros(frames, frames)
    add_product(gram, copies[:rows, :frames].T, copies, np.arange(rows) * copies.shape[1], frames)
    return gram


@kernel
def toeplitz_correlation(
    middle: Middle, delay: int, n_delays: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The matrix, with zero rows for constant copies, and the copies' scales and means.

    No copy is formed. The middle gives one block row, and each copy adds its share of the two
    edges. Nothing is subtracted, so a spike that a copy lacks leaves no rounding error in it.
    """
    n_windows, n_channels = middle.sums.shape
    rows, span = n_channels * n_delays, delay * (n_delays - 1)
    frames = middle.time - span
    matrix, means = padded_zeros(rows, rows), np.zeros((n_windows, rows))
    for window in range(n_windows):
        x = middle.levelled[window * n_channels : (window + 1) * n_channels]
        for head in (True, False):
            edge = x[:, : middle.start] if head else x[:, middle.stop - span : middle.time]
            history, starts = _histories(edge, delay, n_delays)
            block, sums = padded_zeros(n_channels, rows), np.zeros(n_channels)
            if head:
                sums += middle.sums[window]
            if head and window == 0:
                _fill_block_row(block, middle, delay, n_delays)
            shared_stop = middle.start if head else edge.shape[1] - span
            for step in range(n_delays):
                copy, start, stop = _stretch(head, step, delay, n_delays, shared_stop)
                add_product(block, edge[:, start:stop], history, starts[start:stop], rows)
                width = (copy + 1) * n_channels
                for channel in range(n_channels):
                    row = copy * n_channels + channel
                    sums[channel] += edge[channel, start:stop].sum()
                    means[window, row] += sums[channel] / frames
                    target, source = matrix[row], block[channel, rows - width :]
                    for column in range(width):
                        target[column] += source[column]
    scales = np.zeros(rows)
    for row in range(rows):
        target = matrix[row]
        for window in range(n_windows):
            mean, weight = means[window], means[window, row] * frames
            for column in range(row + 1):
                target[column] -= weight * mean[column]
        scale = scales[row] = _inverse_norm(target[row])
        for column in range(row + 1):
            target[column] *= scale * scales[column]
    return matrix, scales, means


@kernel
def _fill_block_row(block: np.ndarray, middle: Middle, delay: int, n_delays: int) -> None:
    """The middle's products of the last copy with every copy."""
    n_channels = middle.sums.shape[1]
    for copy in range(n_delays):
        lagged = middle.products[np.searchsorted(middle.lags, (n_delays - 1 - copy) * delay)]
        for channel in range(n_channels):
            for other in range(n_channels):
                block[channel, copy * n_channels + other] = lagged[channel, other]


@kernel
def _stretch(head: bool, step: int, delay: int, n_delays: int, frames: int) -> tuple[int, int, int]:
    """Walk outward from the shared frames: a copy, and the frames it has over the previous one."""
    if head:
        copy = n_delays - 1 - step
        return copy, copy * delay, frames if step == 0 else (copy + 1) * delay
    start = (n_delays - 1) * delay if step == 0 else frames + (step - 1) * delay
    return step, start, frames + step * delay


@kernel
def _histories(x: np.ndarray, delay: int, n_delays: int) -> tuple[np.ndarray, np.ndarray]:
    """Reorder frames so that ``x[:, t - span], ..., x[:, t]`` lie together from ``starts[t]``."""
    n_channels, time = x.shape
    history = padded_zeros(delay, (time // delay + n_delays) * n_channels)
    starts = np.zeros(time, np.intp)
    for phase in range(delay):
        start, target = phase * history.shape[1], history[phase, (n_delays - 1) * n_channels :]
        for step, t in enumerate(range(phase, time, delay)):
            starts[t] = start + step * n_channels
            for channel in range(n_channels):
                target[step * n_channels + channel] = x[channel, t]
    return history, starts


@kernel
def toeplitz_gradient(
    track: np.ndarray, time: int, delay: int, n_delays: int, weights: np.ndarray, means: np.ndarray
) -> np.ndarray:
    """``weights @ centred copies``, with each copy's row added back onto its channel's frames.

    Wherever the same copies hold a frame this is one filter, so it too needs no delays.
    """
    n_windows, n_channels, _ = track.shape
    rows, span = n_channels * n_delays, delay * (n_delays - 1)
    gradient = np.zeros(track.shape)
    for window in range(n_windows):
        x = levelled(track[window], time, span, span)
        starts = np.arange(2 * rows - n_channels)
        for tap in range(len(starts)):
            starts[tap] = tap % n_channels * x.shape[1] + tap // n_channels * delay
        for head in (True, False):
            taps, bias = np.zeros((n_channels, len(starts))), np.zeros(n_channels)
            for step in range(n_delays if head else n_delays - 1):
                # This walks inward from the ends, where a single copy holds each frame.
                copy, start, stop = _stretch(
                    head, n_delays - 1 - step, delay, n_delays, time - span
                )
                for channel in range(n_channels):
                    source = weights[copy * n_channels + channel]
                    target = taps[channel, (n_delays - 1 - copy) * n_channels :]
                    offset = 0.0
                    for column in range(rows):
                        target[column] += source[column]
                        offset += source[column] * means[window, column]
                    bias[channel] += offset
                filtered = padded_zeros(n_channels, stop - start)
                add_product(filtered, taps, x, starts + start, stop - start)
                for channel in range(n_channels):
                    for t in range(stop - start):
                        gradient[window, channel, start + t] = filtered[channel, t] - bias[channel]
    return gradient
