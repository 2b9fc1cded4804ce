"""What a view hands to an encoder: an array per row, read from the cache when it is needed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from planum.core.centring import Centring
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
        "windows" is ``(window, channel, time)``; "movement" is each channel's speed and range,
        ``(2, channel)``.
    delays_frames
        The delay between copies at each scale.
    bands
        The view's own ranges of normalised rank.
    dither
        The noise that was added to each window, as a share of its standard deviation.
    """

    form: str
    rate_hz: float
    delays_frames: tuple[int, ...]
    n_delays: int
    bands: tuple[tuple[float, float], ...]
    dither: float = 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class MeasureLayout(Layout):
    """A value per measure, or NaN where it is undefined. Each has a plain title and a unit."""

    titles: tuple[str, ...]
    units: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class VolumeLayout(Layout):
    """Arrays of ``(frame, voxel)``, holding ``volume[mask]`` on the grid that ``affine`` places.

    Attributes
    ----------
    parcels, parcel_names
        With an atlas: each voxel's index into the names of the atlas's regions. An empty name
        stands for the voxels outside the atlas.
    z_scored
        Whether each voxel was z-scored over the scans of its run. Means of several scans vary
        most in the voxels that respond, so standardising each voxel again would hide those.
    """

    mask: np.ndarray
    affine: np.ndarray
    parcels: np.ndarray | None = None
    parcel_names: tuple[str, ...] = ()
    z_scored: bool = False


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
    centring
        With ``data.centre``. Brain images are centred as they are read, because a network learns
        from them. For other views it is the features that are centred.
    """

    items: Sequence[np.ndarray | CachedArray | None]
    layout: Layout
    shared: bool = False
    qc: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    centring: Centring | None = None

    @cached_property
    def present(self) -> np.ndarray:
        return np.array([item is not None for item in self.items], dtype=bool)

    def vary_with(self, training_sets: Iterable[np.ndarray]) -> bool:
        """Whether a fold that trains on one of these sets of rows sees other arrays."""
        return False

    def for_training(self, rows: np.ndarray, within: np.ndarray | None = None) -> Self:
        """The arrays as a fold that trains on ``rows`` sees them.

        An inner fold lies ``within`` the outer one's training rows, and no other row shapes it.
        """
        return self

    def centred(self, people: np.ndarray) -> Self:
        """With the mean of each person, of whom ``people`` has a number per row, subtracted."""
        centring = Centring(people)
        if isinstance(self.layout, VolumeLayout):
            rows = np.flatnonzero(self.present)
            centring = centring.fitted(rows, (frames.mean(axis=0) for frames in self.stored(rows)))
        return replace(self, centring=centring)

    def read(self, rows: Iterable[int]) -> Iterator[np.ndarray]:
        """Yield the arrays of rows that are present."""
        if self.centring is None or not self.centring.means:
            return self.stored(rows)
        rows = list(rows)
        return map(self.centring, rows, self.stored(rows))

    def centre_features(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        """``(row, feature)``, centred if that is still to do. ``rows`` hold whole people."""
        if self.centring is None or self.centring.means:
            return features
        return np.stack(list(map(self.centring.fitted(rows, features), rows, features)))

    def stored(self, rows: Iterable[int]) -> Iterator[np.ndarray]:
        """The arrays before centring. Each run of one cache entry is opened once."""
        items = (self.items[row] for row in rows)
        for path, run in groupby(items, lambda item: getattr(item, "path", None)):
            if path is None:
                yield from run  # type: ignore[misc]
            else:
                with np.load(path) as entry:
                    yield from (entry[item.member] for item in run)  # type: ignore[union-attr]
