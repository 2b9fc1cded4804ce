"""The tables that go with a run: its BIDS events and its confounds."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError
from planum.io.bids import Timing
from planum.io.cells import column_name, is_number, listing, numbers, seconds
from planum.io.files import read_text, reading
from planum.io.manifest import locate
from planum.io.notes import note
from planum.io.tables import read_headless, read_table

#: Regressed out where a table has them, unless others are named.
USUAL_CONFOUNDS = ("trans_?", "rot_?", "csf", "white_matter")
_LARGEST_TURN_RAD = 0.2  # Over 11 degrees, which a head coil hardly allows.
_HEAD_RADIUS_MM = 50  # Turns rotations into displacements, as in Power et al. (2012).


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
    if read_headless(Path(path), is_number) is not None:
        raise PlanumError(
            f"{path} has numbers and no header, like FSL's three-column file of one condition. "
            "Join a run's conditions in one table, with the columns onset, duration and trial_type."
        )
    table = read_table(path, ("onset", "duration"), aliases)
    onset_s, duration_s = seconds(table, "onset", path), seconds(table, "duration", path)
    if (duration_s < 0).any():
        row = table.index[np.argmax(duration_s < 0)]
        raise PlanumError(f"{path}, row {row}: the duration is negative. Expected 0 or more.")
    steps_s, lasting_s = np.diff(np.unique(onset_s[~np.isnan(onset_s)])), duration_s[duration_s > 0]
    if len(steps_s) and len(lasting_s) and np.median(lasting_s) / 5 >= max(3, steps_s.mean()):
        raise PlanumError(
            f"{path}: its usual event lasts {np.median(lasting_s):g} s, and the next begins after "
            f"{steps_s.mean():.3g} s. The durations seem to be in milliseconds: give seconds."
        )
    table = table.assign(onset_s=onset_s, duration_s=np.nan_to_num(duration_s))
    return table.sort_values("onset_s", kind="stable")


def check_fit(events: pd.DataFrame, timing: Timing, n_scans: int, path: Path) -> list[str]:
    """Refuse a TR under which the events and the scans do not end together, or remark on it.

    A run may have been stopped early, so the better the TR's source, the more is let pass.
    """
    onsets_s = events["onset_s"].dropna()
    if onsets_s.empty:
        return []
    run_s = timing.start_s + n_scans * timing.tr_s
    end_s, late = (onsets_s + events["duration_s"]).max(), (onsets_s > run_s).sum()
    allowed = {"the header": 0.05, "the sidecar": 0.2, "data.tr_s": 0.5}[timing.source]
    idle = len(onsets_s) >= 8 and end_s + 30 < 0.75 * run_s
    scans = f"{n_scans} scans last {run_s:g} s with a TR of {timing.tr_s:g} s from {timing.source}"
    if late > max(allowed * len(onsets_s), len(onsets_s) > 2):
        raise PlanumError(
            f"{path}: {late} of {len(onsets_s)} events come after the last scan. They run to "
            f"{end_s:g} s, and {scans}. Onsets must be in seconds from the run's start, not in "
            "milliseconds. Set data.tr_s to the true TR, which also confirms a run stopped early."
        )
    if idle and timing.source == "the header":
        raise PlanumError(
            f"{path}: the events end at {end_s:g} s, but {scans}. Onsets must be in seconds, not "
            "in scans. Set data.tr_s to the true TR, which also confirms a long rest at the end."
        )
    doubt = f"the events end at {end_s:g} s, and {scans}. Check the TR"
    return [doubt] if idle or late > 1 else []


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
    extension = path.suffix.lower()
    if extension in (".par", ".1d") or (extension == ".txt" and not _has_header(path)):
        with reading(path, "motion parameters"):
            values = np.loadtxt(read_text(path).splitlines(), ndmin=2)
        regressors = values if names is None or len(names) else values[:, :0]
        found = Confounds(regressors, _displacement_mm(_motion(values, path)))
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


def _has_header(path: Path) -> bool:
    return read_text(path).lstrip(' \t\n"')[:1].isalpha()


def _motion(values: np.ndarray, path: Path) -> np.ndarray:
    """Three shifts in mm and three rotations in radians, from the order of the file's program."""
    if values.shape[1] < 6:
        note("the confounds have fewer than six motion parameters, so head motion has no baseline")
        return values[:, :0]
    if path.suffix.lower() == ".1d":  # AFNI. With -dfile, a scan's number comes first.
        six = values[:, 1:7] if values.shape[1] == 9 else values[:, :6]
        return np.c_[six[:, 3:], np.radians(six[:, :3])]
    if path.suffix.lower() == ".par":  # FSL.
        return values[:, [3, 4, 5, 0, 1, 2]]
    if np.abs(values[:, 3:6]).max() > _LARGEST_TURN_RAD and not path.name.startswith("rp_"):
        note(
            "confounds 4 to 6 are too large for SPM's rotations in radians, so head motion has no "
            "baseline. End the file's name in .par if it is FSL's, or in .1D if it is AFNI's"
        )
        return values[:, :0]
    if not path.name.startswith("rp_"):
        note("the first six confounds were taken as SPM's motion parameters, in mm and radians")
    return values[:, :6]


def _displacement_mm(motion: np.ndarray) -> np.ndarray | None:
    """Framewise displacement: the summed steps of all six parameters."""
    if motion.shape[1] != 6:
        return None
    steps = np.abs(np.diff(motion, axis=0, prepend=motion[:1]))
    return np.nan_to_num(steps @ np.repeat([1, _HEAD_RADIUS_MM], 3))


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
    stated = values(matching("framewise_displacement"))
    motion = values(matching("trans_?") + matching("rot_?"))
    unsteady = (values(matching("non_steady_state_outlier*")) > 0).any(axis=1)
    return Confounds(
        values([column for found in chosen.values() for column in found]),
        np.nan_to_num(stated[:, 0]) if stated.size else _displacement_mm(motion),
        int(np.logical_and.accumulate(unsteady).sum()),  # Only those before the first steady scan.
    )
