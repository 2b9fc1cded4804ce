"""Channels over time, such as tract variables or action units, on their file's own clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.number_tables import read_numbers

TIME_ALIASES = {"time": ("timestamp", "time_s", "time_sec", "time_seconds", "seconds")}
_COUNTERS = ("frame", "index", "unnamed_0")
_RATES_HZ = (5, 5000)
_MOST_CONTESTED = 0.1


@dataclass(frozen=True, eq=False)
class Track:
    """A table of frames.

    Attributes
    ----------
    times_s
        (time,), strictly increasing. Frames that the file lacks leave gaps.
    values
        (channel, time), finite float32. Where a frame is not valid they mean nothing.
    valid
        (time,), false where the tracker lost its target.
    rate_hz
        The usual rate of frames, gaps aside.
    notes
        What was unusual about the file, for ``qc.csv``.
    sizes
        The usual sizes of the picture and of the face, where the file has them.
    """

    times_s: np.ndarray
    values: np.ndarray
    channels: tuple[str, ...]
    valid: np.ndarray
    rate_hz: float
    notes: tuple[str, ...] = ()
    sizes: Mapping[str, float] = field(default_factory=dict)


def read_track(path: str | Path) -> Track:
    """Read a table with ``time`` in seconds and a column per variable, named in capitals.

    A frame with an empty cell is not valid.
    """
    frame = read_numbers(path, lambda name: name not in _COUNTERS, ["time"], TIME_ALIASES)
    times_s = frame.pop("time").to_numpy()
    if not _RATES_HZ[0] <= (rate_hz := frame_rate(times_s, path)) <= _RATES_HZ[1]:
        raise PlanumError(
            f"{path}: its times imply {rate_hz:g} frames a second, where {_RATES_HZ[0]} to "
            f"{_RATES_HZ[1]} were expected. Give time in seconds."
        )
    frame = frame.dropna(axis="columns", how="all")
    if frame.columns.empty:
        raise PlanumError(f"{path} has times and no variables. Add a column for each.")
    return assemble(frame.rename(columns=str.upper), times_s, np.ones(len(frame), bool), path)


def frame_rate(times_s: np.ndarray, path: str | Path) -> float:
    """The mean rate over the ordinary steps, which rounded timestamps and gaps do not bias."""
    if len(times_s) < 2:
        raise PlanumError(f"{path} has fewer than two frames.")
    steps = np.diff(np.unique(times_s[np.abs(times_s) < 1e15]))
    if not steps.size:
        return 0.0
    usual = np.quantile(steps, 0.5, method="lower")
    return round(1 / max(float(steps[np.abs(steps - usual) <= 0.6 * usual].mean()), 1e-9), 2)


def assemble(
    frame: pd.DataFrame,
    times_s: np.ndarray,
    valid: np.ndarray,
    path: str | Path,
) -> Track:
    """Put rows in order of time, keep one per instant, and note what was irregular."""
    if (untimed := ~np.isfinite(times_s)).any():
        raise PlanumError(f"{path}, row {frame.index[untimed.argmax()]}: the frame has no time.")
    farthest = np.abs(times_s).argmax()
    place = f"{path}, row {frame.index[farthest]}: the time"
    limits.RECORDING_HOURS.check(abs(times_s[farthest]) / 3600, place)
    with np.errstate(over="ignore"):
        values = np.array(frame.to_numpy(np.float32).T, order="C")
    absent = ~np.isfinite(values)
    values[absent] = 0
    times_s, first, instant = np.unique(times_s, return_index=True, return_inverse=True)

    repeats = np.flatnonzero(first[instant] != np.arange(len(instant)))
    clashes = repeats[(values[:, repeats] != values[:, first[instant[repeats]]]).any(axis=0)]
    contested = np.unique(instant[clashes])
    if len(contested) > _MOST_CONTESTED * len(times_s):
        raise PlanumError(
            f"{path}, row {frame.index[clashes[0]]}: it has the time of row "
            f"{frame.index[first[instant[clashes[0]]]]} and other values, as {len(contested)} "
            "frames do. Keep one person and one recording in a file, and do not round its times."
        )
    valid = (valid & ~absent.any(axis=0))[first]
    valid[contested] = False

    rate_hz = frame_rate(times_s, path)
    steps = np.diff(times_s) * rate_hz
    counts = {
        "repeated frames dropped": len(repeats),
        "frames lost for having two sets of values": len(contested),
        "gaps where frames are missing": int((steps > 1.75).sum()),
    }
    notes = tuple(f"{what}: {count}" for what, count in counts.items() if count)
    if np.mean(np.abs(steps - 1) > 0.2) > 0.1:
        notes += ("the frame rate varies",)
    return Track(times_s, values.take(first, axis=1), tuple(frame.columns), valid, rate_hz, notes)
