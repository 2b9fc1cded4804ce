"""`LogMel` for inference on the CPU. As in `compiled`, vectors run along time."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy import float32, int32, uintp

from planum.functional.tdec.lanes import SINGLE_WIDTH as LANES
from planum.functional.tdec.lanes import kernel, load, splat, store
from planum.functional.threads import on_threads
from planum.inversion.compiled import aligned_zeros

_JOB_FRAMES = 768
_HOP, _WINDOW = 160, 512
_HALF = _WINDOW // 2
_QUARTER = _HALF // 4
#: The first 64 numbers, with their three digits in base 4 reversed.
_REVERSED = np.arange(_QUARTER).reshape(4, 4, 4).T.ravel()
_COSINES = np.cos(np.pi * np.arange(_WINDOW) / _HALF).astype(float32)
_SINES = -np.sin(np.pi * np.arange(_WINDOW) / _HALF).astype(float32)

#: Real and imaginary parts, a vector each.
Complex = tuple[Any, Any]


def band_power(waveform: np.ndarray, window: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """(band, frame): weighted sums of the power spectra of 512 samples, centred on each hop."""
    out = np.empty((len(bands), len(waveform) // _HOP), float32)
    job = partial(_band_power, out, np.ascontiguousarray(waveform), window, bands)
    on_threads(job, range(0, out.shape[1], _JOB_FRAMES))
    return out


def normalise(recordings: Sequence[np.ndarray], floor_share: float, gain: float) -> None:
    """Turn each (band, frame) of powers into logarithms about the bands' means, in place."""
    n_frames = sum(each.shape[1] for each in recordings)
    level = sum(map(total, recordings)) / n_frames / len(recordings[0])
    sums = np.zeros(len(recordings[0]))
    for each in recordings:
        _take_logs(each, float32(floor_share * level + 1e-20), float32(gain), sums)
    for each in recordings:
        each -= (sums / n_frames).astype(float32)[:, None]


@kernel
def total(values: np.ndarray) -> float:
    """The sum of a contiguous array, in float64."""
    flat, found = values.ravel(), 0.0
    for index in range(len(flat)):
        found += flat[index]
    return found


@kernel
def _take_logs(power: np.ndarray, floor: float32, gain: float32, sums: np.ndarray) -> None:
    for band in range(len(power)):
        row = power[band]
        for frame in range(len(row)):
            row[frame] = gain * _log(row[frame] + floor)
        sums[band] += total(row)


@kernel
def _log(value: float32) -> float32:
    """Unlike the library's, this vectorises: a power of two, and a series for the rest."""
    bits = float32(value).view(int32)
    exponent = (bits - 0x3F3504F3) >> 23  # It leaves a rest between the roots of a half and of two.
    rest = int32(bits - (exponent << 23)).view(float32)
    ratio = (rest - float32(1)) / (rest + float32(1))
    series = float32(0)
    for order in range(9, 0, -2):
        series = series * ratio * ratio + float32(2 / order)
    return float32(int32(exponent)) * float32(np.log(2)) + ratio * series


@kernel
def _band_power(
    out: np.ndarray, waveform: np.ndarray, window: np.ndarray, bands: np.ndarray, first: int
) -> None:
    stop = min(first + _JOB_FRAMES, out.shape[1])
    lows, highs = _supports(bands)
    hops, sums = aligned_zeros(_HOP, LANES + 3), aligned_zeros(1, LANES)
    spectrum = aligned_zeros(2 * _HALF + 2, LANES)
    for frame in range(first, stop, LANES):
        _read_hops(hops, waveform, frame * _HOP - _HALF)
        _transform(spectrum, hops, window)
        _real_power(spectrum)
        for band in range(len(bands)):
            power = splat(float32(0))
            for index in range(lows[band], highs[band]):
                power = power + splat(bands[band, uintp(index)]) * load(spectrum, 2 * index * LANES)
            if frame + LANES <= stop:
                store(out, band * out.shape[1] + frame, power)
            else:
                store(sums, 0, power)
                for lane in range(stop - frame):
                    out[band, frame + lane] = sums[0, lane]


@kernel
def _supports(bands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each row's weights start, and where they stop. Both rise from row to row."""
    lows, highs = np.zeros(len(bands), np.intp), np.zeros(len(bands), np.intp)
    low = 0
    for band in range(len(bands)):
        while low < bands.shape[1] and bands[band, low] == 0:
            low += 1
        high = low
        while high < bands.shape[1] and bands[band, high] > 0:
            high += 1
        lows[band], highs[band] = low, high
    return lows, highs


@kernel
def _read_hops(hops: np.ndarray, waveform: np.ndarray, start: int) -> None:
    """Set consecutive hops side by side, as (sample, hop), with zeros beyond the waveform."""
    size = (LANES + 3) * _HOP
    if start >= 0 and start + size <= len(waveform):
        samples = waveform[start : start + size]
    else:
        samples, inside = np.zeros(size, float32), waveform[max(start, 0) : start + size]
        for index in range(len(inside)):
            samples[max(-start, 0) + index] = inside[index]
    for sample in range(_HOP):
        for hop in range(LANES + 3):
            hops[sample, hop] = samples[hop * _HOP + sample]


@kernel
def _transform(spectrum: np.ndarray, hops: np.ndarray, window: np.ndarray) -> None:
    """The radix-4 Fourier transform of each lane's frame, as 256 complex numbers."""
    for index in range(_QUARTER):
        a, b = _pair(hops, window, index), _pair(hops, window, index + _QUARTER)
        c, d = _pair(hops, window, index + 2 * _QUARTER), _pair(hops, window, index + 3 * _QUARTER)
        _butterfly(spectrum, 4 * _REVERSED[index], 1, a, b, c, d)
    for gap in (4, 16, 64):
        for start in range(0, _HALF, 4 * gap):
            for offset in range(gap):
                at, angle = start + offset, offset * (_HALF // 2 // gap)
                b = _turned(_bin(spectrum, at + gap), angle)
                c = _turned(_bin(spectrum, at + 2 * gap), 2 * angle)
                d = _turned(_bin(spectrum, at + 3 * gap), 3 * angle)
                _butterfly(spectrum, at, gap, _bin(spectrum, at), b, c, d)


@kernel
def _pair(hops: np.ndarray, window: np.ndarray, index: int) -> Complex:
    """An even sample as the real part, and the next as the imaginary."""
    sample = uintp(2 * index)
    at = np.intp(sample % uintp(_HOP)) * hops.shape[1] + np.intp(sample // uintp(_HOP))
    even, odd = load(hops, at), load(hops, at + hops.shape[1])
    return even * splat(window[sample]), odd * splat(window[sample + uintp(1)])


@kernel
def _bin(spectrum: np.ndarray, index: int) -> Complex:
    return load(spectrum, 2 * index * LANES), load(spectrum, (2 * index + 1) * LANES)


@kernel
def _turned(value: Complex, angle: int) -> Complex:
    """Turned clockwise by ``angle`` 512ths of a circle."""
    cosine, sine = splat(_COSINES[uintp(angle)]), splat(_SINES[uintp(angle)])
    return value[0] * cosine - value[1] * sine, value[0] * sine + value[1] * cosine


@kernel
def _butterfly(
    spectrum: np.ndarray, index: int, gap: int, a: Complex, b: Complex, c: Complex, d: Complex
) -> None:
    """Write the transform of four numbers into the bins from ``index`` on, ``gap`` apart."""
    p, q = (a[0] + c[0], a[1] + c[1]), (a[0] - c[0], a[1] - c[1])
    r, s = (b[0] + d[0], b[1] + d[1]), (b[0] - d[0], b[1] - d[1])
    at, step = 2 * index * LANES, 2 * gap * LANES
    store(spectrum, at, p[0] + r[0])
    store(spectrum, at + LANES, p[1] + r[1])
    store(spectrum, at + step, q[0] + s[1])
    store(spectrum, at + step + LANES, q[1] - s[0])
    store(spectrum, at + 2 * step, p[0] - r[0])
    store(spectrum, at + 2 * step + LANES, p[1] - r[1])
    store(spectrum, at + 3 * step, q[0] - s[1])
    store(spectrum, at + 3 * step + LANES, q[1] + s[0])


@kernel
def _real_power(spectrum: np.ndarray) -> None:
    """Part the even samples' transform from the odd ones', and join them as the whole signal's.

    Its power at each of the 257 frequencies takes the place of that bin's real part.
    """
    quarter = splat(float32(0.25))
    for index in range(_HALF // 2 + 1):
        (a, b), (c, d) = _bin(spectrum, index), _bin(spectrum, (_HALF - index) % _HALF)
        even, odd = (a + c, b - d), _turned((b + d, c - a), index)
        x, y = even[0] + odd[0], even[1] + odd[1]
        store(spectrum, 2 * index * LANES, (x * x + y * y) * quarter)
        x, y = even[0] - odd[0], even[1] - odd[1]
        store(spectrum, 2 * (_HALF - index) * LANES, (x * x + y * y) * quarter)
