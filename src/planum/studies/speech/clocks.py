"""Frame rates: one clock for a study, and what hides the camera where rates differ."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct, idct

from planum.core.spec import Storable
from planum.studies.speech import spans
from planum.studies.speech.frames import Frames

#: The rates that mixed studies are brought to: those of Siriwardena et al. (2021).
COMMON_HZ = {"face": 28.0, "tract": 100.0}
#: Facial movement reaches 6 Hz, and a slower camera's three-frame average erases some of that.
SLOWEST_CAMERA_HZ = 20.0
#: The top of the kept band, as a share of the slowest rate. The average has its null at a third.
BAND = 0.3
#: The added noise floor, relative to a channel's standard deviation in a window.
DITHER = 0.2
#: The power of rounding to two decimals, as OpenFace does.
_ROUNDING = 0.01**2 / 12


@dataclass(frozen=True, kw_only=True)
class Clock(Storable):
    """How the tables of one manifest column become windows.

    Attributes
    ----------
    rate_hz
        Of the windows.
    slowest_hz
        A slower recording is left out.
    equalised
        Whether bandwidth and noise floor are made those of a recording at ``slowest_hz``.
        Otherwise frames are used as they are.
    """

    rate_hz: float
    slowest_hz: float
    equalised: bool

    @classmethod
    def choose(
        cls, column: str, rates_hz: Sequence[float], uneven: Sequence[bool], equalise: bool | None
    ) -> "Clock":
        """The clock that keeps at least half of the recordings, equalised only if they differ."""
        rates = np.array(rates_hz)
        median = float(np.sort(rates)[len(rates) // 2])
        if equalise is False:
            return cls(rate_hz=round(median, 2), slowest_hz=0, equalised=False)
        wanted = SLOWEST_CAMERA_HZ if column == "face" else max(rates.min(), median / 2)
        slowest = round(float(min(wanted, median)), 2)
        kept = ~cls(rate_hz=median, slowest_hz=slowest, equalised=False).too_slow(rates)
        plain = cls(rate_hz=round(median, 2), slowest_hz=slowest, equalised=False)
        if not (equalise or np.array(uneven)[kept].any()) and plain.keeps_time(rates[kept]).all():
            return plain
        return cls(rate_hz=COMMON_HZ.get(column, plain.rate_hz), slowest_hz=slowest, equalised=True)

    @property
    def band_hz(self) -> float:
        return BAND * min(self.slowest_hz, self.rate_hz)

    def too_slow(self, rate_hz: float | np.ndarray) -> np.ndarray:
        return np.less(rate_hz, 0.99 * self.slowest_hz)

    def keeps_time(self, rate_hz: float | np.ndarray) -> np.ndarray:
        """Whether a rate is this one, as 29.97 is 30."""
        return np.isclose(rate_hz, self.rate_hz, rtol=0.01)

    def accepts(self, rate_hz: float, uneven: bool) -> bool:
        """Whether a table can be compared with those that this clock was chosen for."""
        takes_any = self.equalised or self.slowest_hz == 0
        return bool(takes_any or (self.keeps_time(rate_hz) and not uneven))

    def windows(
        self, frames: Frames, windows_s: np.ndarray, window_s: float | None, smoothed: bool = True
    ) -> list:
        """``(channel, time)`` for each window. ``window_s`` is their length, if they share one.

        ``smoothed`` is whether the tracker may have averaged successive frames.
        """
        seconds = spans.lengths(windows_s) if window_s is None else [window_s] * len(windows_s)
        as_is = not self.equalised and self.keeps_time(frames.rate_hz)
        rate_hz = self.rate_hz if as_is else frames.rate_hz
        windows = [
            frames.window(start_s, round(length_s * rate_hz))
            for start_s, length_s in zip(windows_s[:, 0], seconds, strict=True)
        ]
        if not self.equalised:
            return windows
        averaged = smoothed and is_averaged(windows)
        return [
            self._equalise(window, rate_hz, averaged, round(length_s * self.rate_hz))
            for window, length_s in zip(windows, seconds, strict=True)
        ]

    def _equalise(
        self, window: np.ndarray, rate_hz: float, averaged: bool, n_frames: int
    ) -> np.ndarray:
        rng = np.random.default_rng(zlib.crc32(window.astype(np.float32).tobytes()))
        window = window - window[:, :1]
        frequency_hz = np.arange(window.shape[1]) * rate_hz / (2 * window.shape[1])
        kept = frequency_hz < self.band_hz
        parts = dct(window, norm="forward")[:, kept]
        if averaged:
            parts /= (1 + 2 * np.cos(2 * np.pi * frequency_hz[kept] / rate_hz)) / 3
        # A faster camera spreads the same noise per frame over more hertz, so less of it is in
        # the band. Its own noise, with random signs, makes up the difference.
        signs = rng.choice([-1.0, 1.0], window.shape[1])
        lacking = np.sqrt(max(rate_hz / self.slowest_hz - 1, 0))
        parts += dct(_noise(window, averaged) * signs * lacking, norm="forward")[:, kept]
        parts *= np.sin(np.pi / 2 * (2 - 2 * frequency_hz[kept] / self.band_hz).clip(0, 1)) ** 2
        smooth = idct(parts, n=n_frames, norm="forward")
        return smooth + DITHER * smooth.std(1, keepdims=True) * rng.standard_normal(smooth.shape)


def is_averaged(windows: Sequence[np.ndarray]) -> bool:
    """Whether frames were averaged in threes, which leaves a notch at a third of their rate.

    OpenFace does that, so it is assumed unless there is noise at the notch to say otherwise.
    """
    # Clipping at zero fills the notch, so shorter pieces that never touch it get a look too.
    notches = []
    for size, least_raised in ((48, 0.25), (24, 1), (12, 1)):
        notch, above = _log_powers(windows, size, least_raised)
        if len(notch) > 20:
            depths = above - notch
            if depths.mean() > 0.05 + 2 * depths.std() / np.sqrt(len(depths)):
                return True
            notches.append(np.median(notch))
    return bool(min(notches, default=-np.inf) < np.log(_ROUNDING))


def _log_powers(
    windows: Sequence[np.ndarray], size: int, least_raised: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each piece that moves, the log power at a third of the rate, and above that."""
    long = [each for each in windows[:: len(windows) // 50 + 1] if each.shape[1] >= size]
    if not long:
        return np.empty(0), np.empty(0)
    pieces = np.concatenate([sliding_window_view(w, size, 1)[:, :: size // 2] for w in long], 1)
    raised = (pieces > pieces.min((1, 2), keepdims=True)).mean(2)
    pieces = pieces[(raised >= least_raised) & (np.ptp(pieces, axis=2) > 0)]
    # Differenced, so that the far larger slow movement does not leak in.
    cycles = np.array([1 / 3, 0.41, 0.44])[:, None] * np.arange(size - 3)
    waves = np.hanning(size - 1)[1:-1] * np.exp(2j * np.pi * cycles)
    filters = np.diff(np.pad(waves, [(0, 0), (3, 3)]), 3)
    filters /= np.linalg.norm(filters, axis=1, keepdims=True)
    levels = np.log(np.abs(pieces @ filters.T) ** 2 + 1e-30)
    return levels[:, 0], levels[:, 1:].mean(1)


def _noise(window: np.ndarray, averaged: bool) -> np.ndarray:
    """The fastest part of a window, scaled to the size that white noise had before averaging."""
    order = 8
    difference = np.array([(-1) ** k * comb(order, k) for k in range(order + 1)], float)
    gain = np.linalg.norm(np.convolve(difference, np.full(3, 1 / 3)) if averaged else difference)
    return np.pad(np.diff(window, order) / gain, [(0, 0), (order // 2, order // 2)], "symmetric")
