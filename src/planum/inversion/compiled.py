"""`LogMel` and `TractNetwork` for inference on the CPU, each as one compiled call.

In torch a short clip costs some hundred small operations. Here arrays are ``(row, time)`` in
float32 and vectors run along time, so a delay is an offset, and the weights are read as they lie.
"""

from functools import partial

import numpy as np
import torch
from numpy import float32

from planum.functional.tdec.lanes import SINGLE_WIDTH as LANES
from planum.functional.tdec.lanes import if_greater, kernel, load, splat, store
from planum.functional.threads import on_threads

_TILE = 2 * LANES
_JOB_FRAMES = 768
_HOP, _WINDOW = 160, 512
_HALF = _WINDOW // 2
_REVERSED = np.array([int(f"{index:08b}"[::-1], 2) for index in range(_HALF)])
_COSINES = np.cos(np.pi * np.arange(_HALF + 1) / _HALF).astype(float32)
_SINES = -np.sin(np.pi * np.arange(_HALF + 1) / _HALF).astype(float32)


def serves(x: torch.Tensor) -> bool:
    """Whether this input can take the compiled path."""
    is_plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return is_plain and not torch.is_grad_enabled() and x.numel() > 0


def band_power(waveform: np.ndarray, window: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """(band, frame): weighted sums of the power spectra of 512 samples, centred on each hop."""
    out = np.empty((len(bands), len(waveform) // _HOP), float32)
    job = partial(_band_power, out, np.ascontiguousarray(waveform), window, bands)
    on_threads(job, range(0, out.shape[1], _JOB_FRAMES))
    return out


@kernel
def _band_power(
    out: np.ndarray, waveform: np.ndarray, window: np.ndarray, bands: np.ndarray, first: int
) -> None:
    stop = min(first + _JOB_FRAMES, out.shape[1])
    lows, highs = _supports(bands)
    hops, sums = _zeros(_HOP, LANES + 3), _zeros(1, LANES)
    real, imaginary, power = _zeros(_HALF, LANES), _zeros(_HALF, LANES), _zeros(_HALF + 1, LANES)
    for frame in range(first, stop, LANES):
        for hop in range(LANES + 3):
            start = (frame + hop) * _HOP - _HALF
            for sample in range(_HOP):
                inside = 0 <= start + sample < len(waveform)
                hops[sample, hop] = waveform[np.uintp(start + sample)] if inside else 0
        # Even samples are the real part, and odd ones the imaginary, of a transform half as long.
        for sample in range(_WINDOW):
            values = load(hops, sample % _HOP * hops.shape[1] + sample // _HOP)
            at = _REVERSED[sample // 2] * LANES
            store(imaginary if sample % 2 else real, at, values * splat(window[sample]))
        _transform(real, imaginary)
        _real_power(real, imaginary, power)
        for band in range(len(bands)):
            total = splat(float32(0))
            for index in range(lows[band], highs[band]):
                total = total + splat(bands[band, index]) * load(power, index * LANES)
            store(sums, 0, total)
            for lane in range(min(LANES, stop - frame)):
                out[band, frame + lane] = sums[0, lane]


@kernel
def _supports(bands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each row's weights start, and where they stop."""
    lows, highs = np.zeros(len(bands), np.intp), np.zeros(len(bands), np.intp)
    for band in range(len(bands)):
        for index in range(bands.shape[1]):
            if bands[band, index] > 0:
                highs[band] = index + 1
            elif highs[band] == 0:
                lows[band] = index + 1
    return lows, highs


@kernel
def _transform(real: np.ndarray, imaginary: np.ndarray) -> None:
    """The radix-2 Fourier transform of each lane, in place, from rows in bit-reversed order."""
    gap = 1
    while gap < _HALF:
        for offset in range(gap):
            angle = offset * _HALF // gap
            cosine, sine = splat(_COSINES[angle]), splat(_SINES[angle])
            for low in range(offset * LANES, _HALF * LANES, 2 * gap * LANES):
                high = low + gap * LANES
                x, y = load(real, high), load(imaginary, high)
                x, y = x * cosine - y * sine, x * sine + y * cosine
                a, b = load(real, low), load(imaginary, low)
                store(real, low, a + x)
                store(imaginary, low, b + y)
                store(real, high, a - x)
                store(imaginary, high, b - y)
        gap *= 2


@kernel
def _real_power(real: np.ndarray, imaginary: np.ndarray, power: np.ndarray) -> None:
    """Part the even samples' transform from the odd ones', and join them as the whole signal's."""
    for index in range(_HALF + 1):
        at, mirror = index % _HALF * LANES, (_HALF - index) % _HALF * LANES
        a, b = load(real, at), load(imaginary, at)
        c, d = load(real, mirror), load(imaginary, mirror)
        cosine, sine = splat(_COSINES[index]), splat(_SINES[index])
        x = a + c + (b + d) * cosine - (c - a) * sine
        y = b - d + (b + d) * sine + (c - a) * cosine
        store(power, index * LANES, (x * x + y * y) * splat(float32(0.25)))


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
    x, branch = _zeros(width, n_columns), _zeros(width, n_columns)
    normed = _zeros(width, n_columns + 2 * margin)
    _stem(x, features, weights[0], biases[0], n_columns)
    rows = np.arange(width) * normed.shape[1] + margin
    for layer, dilation in enumerate(dilations):
        _layer_norm(normed, margin, x, norms[layer], n_steps)
        starts = np.concatenate((rows - dilation, rows, rows + dilation))
        _affine(branch, weights[layer + 1], biases[layer + 1], normed, starts, n_columns)
        _add_silu(x, branch)
    steps = _zeros(len(biases[-1]), n_columns)
    _affine(steps, weights[-1], biases[-1], x, np.arange(width) * x.shape[1], n_columns)
    return _interpolated(steps, taps, n_frames)


@kernel
def _zeros(n_rows: int, n_columns: int) -> np.ndarray:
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
    parted = _zeros(2 * n_features, n_columns + reach + 1)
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
    (width, stride), scales = x.shape, _zeros(1, LANES)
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
    joined, smooth = _zeros(1, n_frames + 2 * reach + LANES), _zeros(1, n_frames)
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
