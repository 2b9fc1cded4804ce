"""A table's frames on an even grid, with lost ones marked and short gaps filled."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import binary_erosion, median_filter

from planum.core import limits
from planum.io.tracks import Track
from planum.studies.speech import spans
from planum.studies.speech.bridges import bridge

#: Fewer frames than this between two gaps do not part them.
SHORTEST_RUN = 3
#: A step of more frames than this is a gap.
DROPPED = 1.75
#: A camera may slow down by up to this factor, as in dim light, and leave no gaps.
_MOST_SLOWING = 3


@dataclass(frozen=True, eq=False)
class Frames:
    """``values`` is ``(channel, frame)``, and means nothing where ``known`` is false."""

    values: np.ndarray
    known: np.ndarray
    start_s: float
    rate_hz: float

    def seconds(self, indices: np.ndarray) -> np.ndarray:
        return self.start_s + indices / self.rate_hz

    def unbroken(self, max_gap_s: float) -> np.ndarray:
        """The spans that hold no gap too long to bridge."""
        return self.seconds(spans.join(spans.runs(self.known), self._longest(max_gap_s) + 1))

    def bridged(self, speech: np.ndarray, max_gap_s: float) -> "Frames":
        """Fill the gaps from the frames within ``speech``. No other frame has any effect."""
        middles_s = self.seconds(np.arange(len(self.known)) + 0.5)
        spoken = spans.holder(speech, middles_s) >= 0
        known = self.known & spoken
        wanted = ~known & (spans.holder(self.unbroken(max_gap_s), middles_s) >= 0) & spoken
        return replace(self, values=bridge(self.values, known, wanted))

    def window(self, start_s: float, n_frames: int) -> np.ndarray:
        return take(self.values, round((start_s - self.start_s) * self.rate_hz), n_frames)

    def _longest(self, max_gap_s: float) -> int:
        return round(max_gap_s * self.rate_hz)


def take(values: np.ndarray, first: int, n_frames: int) -> np.ndarray:
    """Frames from ``first`` on. A window that overruns the end moves back, then is mirrored."""
    first = max(min(first, values.shape[1] - n_frames), 0)
    window = values[:, first : first + n_frames]
    lacking = n_frames - window.shape[1]
    return np.pad(window, [(0, 0), (0, lacking)], "symmetric") if lacking else window


def on_grid(track: Track, margin: int, path: str) -> tuple[Frames, bool]:
    """Place frames by their timestamps, and say whether that took interpolation.

    ``margin`` frames on each side of a lost one are lost too. A dropped frame leaves a gap.
    """
    times_s = track.times_s - track.times_s[0]
    valid = track.valid
    if margin:
        valid = binary_erosion(valid, iterations=margin, border_value=1)
    steps = np.diff(times_s) * track.rate_hz
    gaps = steps > DROPPED * median_filter(steps, 15, mode="reflect").clip(1, _MOST_SLOWING)
    # Each run of frames starts at its own timestamp, so that rounding at gaps never adds up.
    firsts = np.r_[0, np.flatnonzero(gaps) + 1]
    counts = np.diff(firsts, append=len(times_s))
    running_s = (times_s[firsts + counts - 1] - times_s[firsts]).sum()
    rate_hz = (counts - 1).sum() / running_s if running_s else track.rate_hz
    places = np.repeat(times_s[firsts] * rate_hz - firsts, counts) + np.arange(len(times_s))
    uneven = bool(np.abs(times_s * rate_hz - places).max() > 0.75 and valid.sum() > 1)
    slots = np.floor(places + 0.5001).astype(int)
    n_frames = round(times_s[-1] * rate_hz) + 1 if uneven else slots.max() + 1
    limits.TABLE_CELLS.check(n_frames * len(track.channels), f"{path}, with its gaps filled,")
    if uneven:
        grid_s = np.arange(n_frames) / rate_hz
        before = (np.searchsorted(times_s, grid_s, "right") - 1).clip(0, len(times_s) - 2)
        known = valid[before] & valid[before + 1] & ~gaps[before]
        values = CubicSpline(times_s[valid], track.values[:, valid], axis=1)(grid_s)
    else:
        known, values = np.zeros(n_frames, bool), np.zeros((len(track.values), n_frames))
        known[slots[valid]], values[:, slots[valid]] = True, track.values[:, valid]
    for start, stop in spans.runs(known):
        known[start:stop] = stop - start >= SHORTEST_RUN
    return Frames(values, known, float(track.times_s[0]), float(rate_hz)), uneven
