"""What a view hands to an encoder: an array per row, read from the cache when it is needed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from planum.core.spec import Storable


@dataclass(frozen=True, kw_only=True, eq=False)
class Layout(Storable):
    """What a view's arrays mean. A model keeps it, and refuses data that cannot be made alike.

    Attributes
    ----------
    shape
        Of one row's array, with -1 for an axis whose length varies.
    channels
        Names of the channels or features, where they have any.
    """

    shape: tuple[int, ...]
    channels: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class TrackLayout(Layout):
    """Arrays made from windows of a multichannel track.

    Attributes
    ----------
    form
        "spectra" is ``(scale, rank)``; "matrices" is ``(scale, row, row)``, with a channel's
        copies adjacent; "lags" is ``(channel, channel, lag)``, at lags of 0, 1, ... frames;
        "windows" is ``(window, channel, time)``.
    delays_frames
        The delay between copies at each scale.
    bands
        The view's own ranges of normalised rank.
    """

    form: str
    rate_hz: float
    delays_frames: tuple[int, ...]
    n_delays: int
    bands: tuple[tuple[float, float], ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class VolumeLayout(Layout):
    """Arrays of ``(frame, voxel)``, holding ``volume[mask]`` on the grid that ``affine`` places."""

    mask: np.ndarray
    affine: np.ndarray


class Stored(NamedTuple):
    """An array inside a cache entry."""

    path: Path
    member: str


@dataclass(frozen=True, eq=False)
class Inputs:
    """One item per row of the study: an array, its place in the cache, or None if it is missing."""

    items: Sequence[np.ndarray | Stored | None]
    layout: Layout

    @cached_property
    def present(self) -> np.ndarray:
        return np.array([item is not None for item in self.items], dtype=bool)

    def read(self, rows: Iterable[int]) -> Iterator[np.ndarray]:
        """Yield the arrays of rows that are present, opening each run of one entry once."""
        items = (self.items[row] for row in rows)
        for path, run in groupby(items, lambda item: getattr(item, "path", None)):
            if path is None:
                yield from run  # type: ignore[misc]
            else:
                with np.load(path) as entry:
                    yield from (entry[item.member] for item in run)  # type: ignore[union-attr]
