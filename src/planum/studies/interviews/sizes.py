"""The size of a sample, fitted to how long the recordings are. It reads no label."""

from collections.abc import Sequence
from dataclasses import dataclass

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


def fit_size(pools: Sequence[Sequence[Recording]], most: int) -> Size:
    """The longest windows that nearly everyone fills, and as many as they fill, up to ``most``."""
    pools = [pool for pool in pools if any(each.has(c) for each in pool for c in each.files)]
    subjects = [pool[0].subject for pool in pools]
    for window_s, fewest in _WINDOWS if pools else ():
        counts = pd.Series([len(lead_windows(pool, window_s)) for pool in pools])
        by_person = np.quantile(counts.groupby(subjects).max(), 1 - _PEOPLE, method="lower")
        filled = int(min(by_person, np.quantile(counts, 1 - _POOLS, method="lower"), most))
        if filled >= fewest:
            return Size(window_s, filled)
    return Size(*_WINDOWS[-1]) if pools else USUAL


def lead_windows(recordings: Sequence[Recording], window_s: float) -> np.ndarray:
    """``(window, 2)``: a recording's place and a start, for the signal that fills the most."""
    best = np.empty((0, 2))
    for column in dict.fromkeys(column for each in recordings for column in each.files):
        starts = [spans.cut(each.usable(column), window_s)[:, 0] for each in recordings]
        places = np.repeat(np.arange(len(starts)), [len(own) for own in starts])
        if len(places) > len(best):
            best = np.c_[places, np.concatenate(starts)]
    return best
