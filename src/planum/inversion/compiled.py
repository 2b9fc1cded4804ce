"""`TractNetwork` for inference on the CPU, as one compiled call.

In torch a short clip costs some hundred small operations. Here arrays are ``(row, time)`` in
float32 and vectors run along time, so a delay is an offset, and the weights are read as they lie.
"""

import numpy as np
import torch
from numpy import float32

from planum.functional.tdec.lanes import SINGLE_WIDTH as LANES
from planum.functional.tdec.lanes import if_greater, kernel, load, splat, store

_TILE = 2 * LANES


def serves(x: torch.Tensor) -> bool:
    """Whether this input can take the compiled path."""
    is_plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return is_plain and not torch.is_grad_enabled() and x.numel() > 0


@kernel
def tracks(
    features: np.ndarray,
    weights: tuple,
    biases: tuple,
    norms: np.ndarray,
    dilations: np.ndarray,
    taps: np.ndarray,
) -> np.ndarray:
    """(feature, frame) to (channel, frame).

    ``weights`` and ``biases`` are the stem's, each layer's and the head's. ``norms`` is
    (layer, gain or bias, unit).
    """
    n_frames, width = features.shape[1], len(biases[0])
    n_steps = (n_frames + 1) // 2
    n_columns = n_steps + -n_steps % _TILE
    margin = dilations.sum() + -dilations.sum() % LANES
    x, branch = aligned_zeros(width, n_columns), aligned_zeros(width, n_columns)
    normed = aligned_zeros(width, n_columns + 2 * margin)
    _stem(x, features, weights[0], biases[0], n_columns)
    rows = np.arange(width) * normed.shape[1] + margin
    for layer, dilation in enumerate(dilations):
        _layer_norm(normed, margin, x, norms[layer], n_steps)
        starts = np.concatenate((rows - dilation, rows, rows + dilation))
        _affine(branch, weights[layer + 1], biases[layer + 1], normed, starts, n_columns)
        _add_silu(x, branch)
    steps = aligned_zeros(len(biases[-1]), n_columns)
    _affine(steps, weights[-1], biases[-1], x, np.arange(width) * x.shape[1], n_columns)
    return _interpolated(steps, taps, n_frames)


@kernel
def aligned_zeros(n_rows: int, n_columns: int) -> np.ndarray:
    """Aligned rows, an odd number of vectors long so that they do not contend for cache lines."""
    stride = ((n_columns + LANES - 1) // LANES | 1) * LANES
    memory = np.zeros(n_rows * stride + LANES, float32)
    start = -np.intp(memory.ctypes.data) // 4 % LANES
    return memory[start : start + n_rows * stride].reshape(n_rows, stride)


@kernel
def _stem(
    out: np.ndarray, features: np.ndarray, weight: np.ndarray, bias: np.ndarray, n_columns: int
) -> None:
    """A stride of two frames is one column, once even frames and odd ones have their own rows."""
    n_features, n_frames = features.shape
    reach = weight.shape[1] // n_features // 2
    parted = aligned_zeros(2 * n_features, n_columns + reach + 1)
    for feature in range(n_features):
        for frame in range(n_frames):
            place = frame + reach
            parted[2 * feature + (place & 1), place >> 1] = features[feature, frame]
    inputs = np.arange(weight.shape[1])
    lags, rows = inputs // n_features, 2 * (inputs % n_features)
    _affine(out, weight, bias, parted, (rows + lags % 2) * parted.shape[1] + lags // 2, n_columns)


@kernel
def _affine(
    out: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    x: np.ndarray,
    starts: np.ndarray,
    n_columns: int,
) -> None:
    """``bias`` plus ``weight`` times the matrix whose row ``k`` starts at ``x.flat[starts[k]]``.

    A tile of six rows by two vectors stays in registers. Past the last row, it repeats that row.
    """
    last = len(weight) - 1
    for column in range(0, n_columns, _TILE):
        for a in range(0, len(weight), 6):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            e, f = min(a + 4, last), min(a + 5, last)
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = e0 = e1 = f0 = f1 = splat(float32(0))
            for k in range(len(starts)):
                low, high = load(x, starts[k] + column), load(x, starts[k] + column + LANES)
                a0, a1 = a0 + splat(weight[a, k]) * low, a1 + splat(weight[a, k]) * high
                b0, b1 = b0 + splat(weight[b, k]) * low, b1 + splat(weight[b, k]) * high
                c0, c1 = c0 + splat(weight[c, k]) * low, c1 + splat(weight[c, k]) * high
                d0, d1 = d0 + splat(weight[d, k]) * low, d1 + splat(weight[d, k]) * high
                e0, e1 = e0 + splat(weight[e, k]) * low, e1 + splat(weight[e, k]) * high
                f0, f1 = f0 + splat(weight[f, k]) * low, f1 + splat(weight[f, k]) * high
            tile = ((a, a0, a1), (b, b0, b1), (c, c0, c1), (d, d0, d1), (e, e0, e1), (f, f0, f1))
            for row, low, high in tile:
                store(out, row * out.shape[1] + column, low + splat(bias[row]))
                store(out, row * out.shape[1] + column + LANES, high + splat(bias[row]))


@kernel
def _layer_norm(
    out: np.ndarray, margin: int, x: np.ndarray, norm: np.ndarray, n_steps: int
) -> None:
    """Write the steps from column ``margin`` on, and leave zeros past them."""
    (width, stride), scales = x.shape, aligned_zeros(1, LANES)
    for column in range(0, n_steps, LANES):
        mean = variance = splat(float32(0))
        for row in range(width):
            mean = mean + load(x, row * stride + column)
        mean = mean / splat(float32(width))
        for row in range(width):
            centred = load(x, row * stride + column) - mean
            variance = variance + centred * centred
        store(scales, 0, variance / splat(float32(width)))
        for lane in range(LANES):
            scales[0, lane] = float32(1) / np.sqrt(scales[0, lane] + float32(1e-5))
        scale = load(scales, 0)
        for row in range(width):
            normed = (load(x, row * stride + column) - mean) * scale
            at = row * out.shape[1] + margin + column
            store(out, at, normed * splat(norm[0, row]) + splat(norm[1, row]))
    out[:, margin + n_steps : margin + n_steps + LANES] = 0


@kernel
def _add_silu(x: np.ndarray, branch: np.ndarray) -> None:
    """The exponential is a Taylor series at a sixteenth of the argument, squared four times."""
    one, least, most = splat(float32(1)), splat(float32(-1.5)), splat(float32(1.5))
    for at in range(0, x.size, LANES):
        value = load(branch, at)
        small = value * splat(float32(-1 / 16))
        small = if_greater(small, most, most, if_greater(small, least, small, least))
        power = one
        for order in range(7, 0, -1):
            power = one + power * (small * splat(float32(1 / order)))
        for _ in range(4):
            power = power * power
        store(x, at, load(x, at) + value / (one + power))


@kernel
def _interpolated(steps: np.ndarray, taps: np.ndarray, n_frames: int) -> np.ndarray:
    """Join the steps by straight lines, and filter, repeating the edge frames."""
    reach, last = len(taps) // 2, (n_frames - 1) // 2
    out = np.empty((len(steps), n_frames), float32)
    joined, smooth = aligned_zeros(1, n_frames + 2 * reach + LANES), aligned_zeros(1, n_frames)
    for channel in range(len(steps)):
        for place in range(n_frames + 2 * reach):
            frame = min(max(place - reach, 0), n_frames - 1)
            before, after = steps[channel, frame >> 1], steps[channel, min((frame + 1) >> 1, last)]
            joined[0, place] = (before + after) * float32(0.5)
        for frame in range(0, n_frames, LANES):
            total = splat(float32(0))
            for tap in range(len(taps)):
                total = total + splat(taps[tap]) * load(joined, frame + tap)
            store(smooth, frame, total)
        for frame in range(n_frames):
            out[channel, frame] = smooth[0, frame]
    return out
