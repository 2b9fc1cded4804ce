"""A run's confounds, from fMRIPrep, SPM, FSL or AFNI."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from planum.core.errors import PlanumError
from planum.io.cells import column_name, listing, numbers
from planum.io.files import read_text, reading
from planum.io.notes import note
from planum.io.tables import read_table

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
    if path.name.startswith("rp_"):  # SPM.
        return values[:, :6]
    if np.abs(values[:, 3:6]).max() > _LARGEST_TURN_RAD:
        note(
            "confounds 4 to 6 are too large for SPM's rotations in radians, so head motion has no "
            "baseline. End the file's name in .par if it is FSL's, or in .1D if it is AFNI's"
        )
        return values[:, :0]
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
