"""The tables that go with a run: its BIDS events and its confounds."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError
from planum.io.cells import column_name, listing, numbers, seconds
from planum.io.files import read_text, reading
from planum.io.manifest import locate
from planum.io.tables import read_table

#: Regressed out where a table has them, unless others are named.
USUAL_CONFOUNDS = ("trans_?", "rot_?", "csf", "white_matter")


@dataclass(frozen=True, eq=False)
class Confounds:
    """``regressors`` is ``(scan, column)``, and ``motion_mm`` each scan's framewise displacement.

    ``unsteady`` counts the scans at the start whose signal had not yet settled.
    """

    regressors: np.ndarray
    motion_mm: np.ndarray | None = None
    unsteady: int = 0


def read_events(path: str | Path, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Events in order of onset, as `read_table` gives them, plus ``onset_s`` and ``duration_s``.

    An empty duration is zero, and an empty onset is NaN. ``columns`` maps our names to theirs.
    """
    aliases = {"onset": ["onset_s"], "duration": ["duration_s"], "trial_type": [], "stim_file": []}
    aliases |= {ours: [theirs] for ours, theirs in (columns or {}).items() if ours in aliases}
    table = read_table(path, ("onset", "duration"), aliases)
    onset_s, duration_s = seconds(table, "onset", path), seconds(table, "duration", path)
    if (duration_s < 0).any():
        row = table.index[np.argmax(duration_s < 0)]
        raise PlanumError(f"{path}, row {row}: the duration is negative. Expected 0 or more.")
    table = table.assign(onset_s=onset_s, duration_s=np.nan_to_num(duration_s))
    return table.sort_values("onset_s", kind="stable")


def find_stimulus(name: str, events_folder: Path, manifest_folder: Path) -> Path | None:
    """A ``stim_file``: beside the events or the manifest, or in BIDS's ``stimuli`` folder."""
    above = (events_folder, *events_folder.parents[:3], manifest_folder)
    stimuli = [folder / "stimuli" for folder in above]
    for folder in filter(Path.is_dir, (events_folder, *stimuli, manifest_folder)):
        with suppress(PlanumError):
            if (found := locate(name, folder)).is_file():
                return found
    return None


def read_confounds(path: Path, n_scans: int, names: Sequence[str] | None = None) -> Confounds:
    """Read fMRIPrep's table, or the bare motion parameters of SPM, FSL or AFNI.

    ``names`` are columns, in which ``*`` and ``?`` are wildcards. An ``n/a``, as in the first
    row of a derivative, takes its column's mean.
    """
    if path.suffix.lower() in (".txt", ".par", ".1d"):
        with reading(path, "motion parameters"):
            values = np.loadtxt(read_text(path).splitlines(), ndmin=2)
        found = Confounds(values if names is None or len(names) else values[:, :0])
    else:
        found = _read_named(path, n_scans, names)
    if len(found.regressors) != n_scans:
        raise PlanumError(
            f"{path} has {len(found.regressors)} rows of confounds, and its run has {n_scans} "
            "scans. Expected one row per scan."
        )
    filled = np.ma.masked_invalid(found.regressors)
    regressors = (filled - filled.mean(axis=0)).filled(0) if filled.size else filled.data
    return Confounds(regressors, found.motion_mm, found.unsteady)


def _read_named(path: Path, n_scans: int, names: Sequence[str] | None) -> Confounds:
    table = read_table(path)
    if 0 < len(table) < n_scans:  # A row that is all n/a is still a scan.
        stop = table.index[-1] + 1
        start = max(2, min(table.index[0], stop - n_scans))
        table = table.reindex(range(start, stop), fill_value="")

    def matching(pattern: str) -> list[str]:
        pattern = pattern.lower() if set(pattern) & set("*?") else column_name(pattern)
        return [column for column in table if fnmatchcase(column, pattern)]

    def values(columns: Sequence[str]) -> np.ndarray:
        read = [numbers(table, column, path) for column in dict.fromkeys(columns)]
        return np.array(read).reshape(len(read), len(table)).T

    chosen = {name: matching(name) for name in (USUAL_CONFOUNDS if names is None else names)}
    absent = [name for name, found in chosen.items() if not found]
    if absent and (names is not None or len(absent) == len(chosen)):
        raise PlanumError(
            f"{path} has no column {listing(absent)}. It has: {listing(table.columns)}. "
            "Choose among them with data.confounds, or take all with ['*']."
        )
    motion = values(matching("framewise_displacement"))
    unsteady = (values(matching("non_steady_state_outlier*")) > 0).any(axis=1)
    return Confounds(
        values([column for found in chosen.values() for column in found]),
        np.nan_to_num(motion[:, 0]) if motion.size else None,
        int(np.logical_and.accumulate(unsteady).sum()),  # Only those before the first steady scan.
    )
