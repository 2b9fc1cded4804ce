"""A table's frames on an even grid, with lost ones marked and short gaps filled."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import binary_erosion

from planum.io.tracks import Track
from planum.studies.interviews import spans

#: Frames on each side of a gap that its filling is predicted from.
ANCHORS = 3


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
        known = self.known & (spans.holder(speech, middles_s) >= 0)
        have, lack = np.flatnonzero(known), np.flatnonzero(~known)
        values = self.values.copy()
        values[:, lack] = [np.interp(lack, have, channel[have]) for channel in values]
        gaps = spans.runs(~known)
        gaps = gaps[(gaps[:, 0] >= ANCHORS) & (gaps[:, 1] <= len(known) - ANCHORS)]
        sizes = spans.lengths(gaps)
        for size in np.unique(sizes[sizes <= self._longest(max_gap_s)]):
            _graft(values, known, gaps[sizes == size, 0], size)
        return replace(self, values=values)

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


def on_grid(track: Track, margin: int) -> tuple[Frames, bool]:
    """Place frames by their timestamps, and say whether that took interpolation.

    ``margin`` frames on each side of a lost one are lost too. A dropped frame leaves a gap.
    """
    times_s = track.times_s - track.times_s[0]
    valid = track.valid
    if margin:
        valid = binary_erosion(valid, iterations=margin, border_value=1)
    steps = np.round(np.diff(times_s) * track.rate_hz).clip(1).astype(int)
    slots = np.r_[0, steps.cumsum()]
    rate_hz = slots[-1] / times_s[-1] if slots[-1] else track.rate_hz
    uneven = bool(np.abs(times_s * rate_hz - slots).max() > 0.5 and valid.sum() > 1)
    if uneven:
        grid_s = np.arange(slots[-1] + 1) / rate_hz
        before = (np.searchsorted(times_s, grid_s, "right") - 1).clip(0, len(steps) - 1)
        known = valid[before] & valid[before + 1] & (np.diff(times_s)[before] * rate_hz < 1.75)
        values = CubicSpline(times_s[valid], track.values[:, valid], axis=1)(grid_s)
    else:
        known, values = np.zeros(slots[-1] + 1, bool), np.zeros((len(track.values), slots[-1] + 1))
        known[slots[valid]], values[:, slots[valid]] = True, track.values[:, valid]
    # A few frames between two gaps are too few to anchor either filling.
    for start, stop in spans.runs(known):
        known[start:stop] = stop - start >= ANCHORS
    return Frames(values, known, float(track.times_s[0]), float(rate_hz)), uneven


def _graft(values: np.ndarray, known: np.ndarray, starts: np.ndarray, size: int) -> None:
    """Fill gaps of one size with whole stretches from elsewhere, bent to meet their anchors.

    A straight line would hold no tracker noise, and the smallest eigenvalues measure noise.
    The bend is the track's own least-squares prediction of a gap from its anchors, so the
    result has the track's own spectrum.
    """
    width = size + 2 * ANCHORS
    lost = np.r_[0, np.cumsum(~known)]
    whole = np.flatnonzero(lost[width:] == lost[:-width])
    if len(whole) < 10 * ANCHORS:
        return
    stretches = np.lib.stride_tricks.sliding_window_view(values, width, axis=1)
    anchors, middle = np.r_[:ANCHORS, width - ANCHORS : width], slice(ANCHORS, -ANCHORS)
    examples = stretches[:, whole[:: len(whole) // 1000 + 1]]
    examples = examples - examples.mean((1, 2), keepdims=True)
    weights = np.linalg.pinv(examples[..., anchors], 1e-8) @ examples[..., middle]
    own = stretches[:, starts - ANCHORS]
    donors = stretches[:, whole[(np.searchsorted(whole, starts) + len(whole) // 2) % len(whole)]]
    grafts = donors[..., middle] + (own - donors)[..., anchors] @ weights
    grafts = grafts.clip(values.min(1)[:, None, None], values.max(1)[:, None, None])
    at_rest = np.ptp(own[..., anchors], axis=-1, keepdims=True) == 0
    values[:, starts[:, None] + np.arange(size)] = np.where(at_rest, own[..., middle], grafts)
