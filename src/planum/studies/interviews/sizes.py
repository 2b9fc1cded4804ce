"""The size of a sample, fitted to how long the recordings are. It reads no label."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from planum.core.spec import Storable
from planum.studies.speech import spans
from planum.studies.speech.recordings import Recording

#: The shares of the people, and of the pools and lone recordings, that must fill a sample.
_PEOPLE, _POOLS = 0.95, 0.8
#: Lengths of windows, best first, each with the fewest of them that make a sample.
_WINDOWS = ((5.0, 4), (2.5, 4), (1.3, 1), (0.8, 1), (0.4, 1))


@dataclass(frozen=True)
class Size(Storable):
    """Every sample has this many windows of this length, so that none measures its own amount."""

    window_s: float
    n_windows: int

    def __str__(self) -> str:
        return f"{self.n_windows} window{'' if self.n_windows == 1 else 's'} of {self.window_s:g} s"


USUAL = Size(5.0, 4)


def fill_usual(pools: Sequence[Sequence[Recording]]) -> bool:
    """Whether nearly everyone has a sample of the usual size."""

    def count(pool: Sequence[Recording]) -> int:
        filled: Counter[str] = Counter()
        for each in pool:
            filled.update({c: len(spans.cut(each.usable(c), USUAL.window_s)) for c in each.files})
        return max(filled.values())

    return _filled(pools, count) >= USUAL.n_windows


def fit_size(pools: Sequence[Sequence[Recording]], most: int) -> Size:
    """The longest windows that nearly everyone fills, and as many as they fill, up to ``most``."""
    for window_s, fewest in _WINDOWS:
        filled = min(_filled(pools, partial(_count, window_s)), most)
        if filled >= fewest:
            return Size(window_s, int(filled))
    return Size(*_WINDOWS[-1])


def _count(window_s: float, pool: Sequence[Recording]) -> int:
    return len(lead_windows(pool, window_s))


def _filled(
    pools: Sequence[Sequence[Recording]], count: Callable[[Sequence[Recording]], int]
) -> float:
    """How many windows nearly all people and most pools have, of those with any usable file."""
    pools = [pool for pool in pools if any(each.has(c) for each in pool for c in each.files)]
    if not pools:
        return np.inf
    counts = pd.Series(map(count, pools))
    best = counts.groupby([pool[0].subject for pool in pools]).max()
    by_person = np.quantile(best, 1 - _PEOPLE, method="lower")
    return min(by_person, np.quantile(counts, 1 - _POOLS, method="lower"))


def lead_windows(recordings: Sequence[Recording], window_s: float) -> np.ndarray:
    """``(window, 2)``: a recording's place, and where to part its speech before that window.

    The windows are those of the signal that fills the most.
    """
    best = np.empty((0, 2))
    for column in dict.fromkeys(column for each in recordings for column in each.files):
        starts = [_partings(each.usable(column), window_s) for each in recordings]
        places = np.repeat(np.arange(len(starts)), [len(own) for own in starts])
        if len(places) > len(best):
            best = np.c_[places, np.concatenate(starts)]
    return best


def _partings(usable: np.ndarray, window_s: float) -> np.ndarray:
    """Each window's start, or for the first of a span, the span's."""
    starts_s = spans.centred(usable, window_s)[:, 0]
    holders = spans.holder(usable, starts_s)
    return np.where(np.diff(holders, prepend=-1) > 0, usable[holders, 0], starts_s)
