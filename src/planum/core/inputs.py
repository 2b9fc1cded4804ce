"""What a view hands to an encoder: an array per row, read from the cache when it is needed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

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
    origins
        What measured them, where that can differ between studies.
    """

    shape: tuple[int, ...]
    channels: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()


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


class CachedArray(NamedTuple):
    """An array inside a cache entry."""

    path: Path
    member: str

    def read(self) -> np.ndarray:
        with np.load(self.path) as entry:
            return entry[self.member]


@dataclass(frozen=True, eq=False)
class Inputs:
    """A view's arrays for a whole study.

    Attributes
    ----------
    items
        One per row: an array, its place in the cache, or None if it is missing.
    shared
        Whether an array belongs to the sample rather than the listener, as a stimulus's sound does.
    qc
        Columns for ``qc.csv``, each mapping a recording's id to a value.
    """

    items: Sequence[np.ndarray | CachedArray | None]
    layout: Layout
    shared: bool = False
    qc: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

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
