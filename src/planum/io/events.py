"""A run's BIDS events, and whether they fit its scans."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError
from planum.io.bids import Timing
from planum.io.cells import is_number, seconds
from planum.io.files import locate
from planum.io.tables import read_headless, read_table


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
