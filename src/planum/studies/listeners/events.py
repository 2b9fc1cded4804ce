"""A row per event: the scans that it reads, and the stimulus that it shares with other rows."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import detrend

from planum.core.errors import PlanumError, Problems
from planum.io.bids import find_confounds, read_timing
from planum.io.cache import Cache
from planum.io.cells import column_name, listing, numbers
from planum.io.confounds import read_confounds
from planum.io.events import check_fit, find_stimulus, read_events
from planum.io.files import locate
from planum.io.images import Image
from planum.io.manifest import Manifest
from planum.io.notes import noting
from planum.io.query import select
from planum.studies.listeners.settings import BrainSettings

_SOUNDS = (".wav", ".flac", ".mp3", ".ogg", ".m4a", ".mp4", ".aif", ".aiff")
_FEWEST_SCANS = 8


def events_of_run(
    settings: BrainSettings, run: Mapping[str, Any], image: Image, folder: Path, query: str | None
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """One run's rows of the study, their covariates, and its row of ``qc.csv``.

    Beside a `Study`'s columns, a row has ``first_frame``, which counts scans and may fall
    between two, ``n_frames``, and what cleaning needs: ``tr_s``, ``skip`` and ``confounds``.
    """
    timing = read_timing(image, settings.tr_s, settings.slice_time, settings.removed_scans)
    given = run.get("confounds")
    table = locate(given, folder) if isinstance(given, str) and given else None
    table = table or find_confounds(image.path)
    path = Path(run["events"])
    with noting() as notes:
        confounds = table and read_confounds(table, image.n_scans, settings.confounds)
        events = read_events(path, settings.columns)
    if settings.confounds and not confounds:
        raise PlanumError(
            f"data.confounds is set, but no table of confounds lies beside {image.path.name}. "
            "Name it in a confounds column."
        )
    skip = max(settings.skip_scans, confounds.unsteady if confounds else 0)
    if image.n_scans - skip < _FEWEST_SCANS:
        raise PlanumError(
            f"{image.path} has {image.n_scans} scans, {skip} of them skipped. A run needs "
            f"{_FEWEST_SCANS} or more. A single map belongs in an image column."
        )

    notes += check_fit(events, timing, image.n_scans, path)
    events = _labelled(events, settings, run, path)
    events["event"] = np.arange(1, len(events) + 1)
    if query:
        events = events[select(events, query, path)]
    step = settings.frame_s / timing.tr_s
    first = ((events["onset_s"] + settings.hrf_delay_s - timing.start_s) / timing.tr_s).round(6)
    # Frames outside the run are dropped; an event goes only if it has none left.
    start = np.ceil((skip - first) / step - 1e-6).clip(lower=0)
    stop = np.minimum(
        np.floor(events["duration_s"] / settings.frame_s + 0.5).clip(lower=1),
        np.floor((image.n_scans - 1 - first) / step + 1e-6) + 1,
    )
    unlabelled = (events["label"].isna() | (events["label"] == "")) & bool(settings.target)
    faults = {
        f"without {settings.target}": unlabelled,
        "without an onset": first.isna(),
        "past the last scan": first > image.n_scans - 1,
        "before the first usable scan": ~(stop > start),
    }
    fault = np.select(list(faults.values()), list(faults), "")
    kept = fault == ""
    events, n_frames = events[kept], (stop - start)[kept].astype(int)
    first = (first + start * step)[kept]
    since, until = np.floor(first + 1e-6), np.ceil(first + (n_frames - 1) * step - 1e-6)
    rows = pd.DataFrame({
        "id": [f"{run['id']}_{event:03}" for event in events["event"]],
        "subject": run["subject"],
        "observer": run["subject"],
        "label": events["label"],
        "run": run["run"],
        "onset_s": timing.start_s + since * timing.tr_s,
        "offset_s": timing.start_s + until * timing.tr_s,
        "recording": run["id"],
        "bold": run["bold"],
        "events": run["events"],
        "stim_file": events.get("stim_file", ""),
        "first_frame": first,
        "n_frames": n_frames,
        "tr_s": timing.tr_s,
        "skip": skip,
        "confounds": str(table or ""),
    })  # fmt: skip
    if confounds and (motion := confounds.motion_mm) is not None:
        spans = zip(since.astype(int), until.astype(int) + 1, strict=True)
        rows["head_motion"] = [motion[a:b].mean() for a, b in spans]
    if confounds and settings.confounds is None and confounds.regressors.shape[1] >= 6:
        # Regression removes only the linear part of what the head's position does to the scans.
        position = detrend(confounds.regressors[:, :6], axis=0)
        spans = zip(since.astype(int), until.astype(int) + 1, strict=True)
        means = np.reshape([position[a:b].mean(axis=0) for a, b in spans], (-1, 6))
        rows[[f"head_position_{number}" for number in range(1, 7)]] = means
    counts = pd.Series(fault[~kept]).value_counts()
    qc = {
        "status": "used"
        if kept.all() and len(rows)
        else "partly used"
        if len(rows)
        else "left out",
        "samples": len(rows),
        "reason": "; ".join(f"{n} event{'s' * (n > 1)} {why}" for why, n in counts.items())
        or ("" if len(rows) else "it has no events to use"),
        "scans": image.n_scans,
        "skipped_scans": skip,
        "tr_s": timing.tr_s,
        "confounds": confounds.regressors.shape[1] if confounds else 0,
        "note": timing.note,
        "notes": "; ".join(notes),
    }
    return rows, events.drop(columns=["event", "onset_s", "duration_s"]), qc


def _labelled(
    events: pd.DataFrame, settings: BrainSettings, run: Mapping[str, Any], path: Path
) -> pd.DataFrame:
    """The events with the manifest's cells beside their own, and the target as ``label``."""
    cells = {
        name: (f"{cell:.15g}" if np.isfinite(cell) else "") if isinstance(cell, float) else cell
        for name, cell in run.items()
        if name not in events and name != "label"
    }
    joined = events.assign(**cells)
    if settings.target is None:
        return joined.assign(label=np.nan if settings.regression else "")
    target = column_name(settings.target)
    if target == "label":
        target = column_name(settings.columns.get("label", "trial_type"))
        target = "label" if target not in joined and "label" in events else target
    if target not in joined:
        raise PlanumError(
            f"{path} has no {target} column. It has: {listing(events.columns[:-2], 30)}. Name the "
            "one to predict with data.target."
        )
    labels = numbers(joined, target, path) if settings.regression else joined[target]
    return joined.assign(label=labels)


def identify_stimuli(
    table: pd.DataFrame, manifest: Manifest, cache: Cache, problems: Problems
) -> tuple[pd.DataFrame, list[str]]:
    """Give rows with one sound one ``id`` and ``item``, and add ``audio``; with notes."""
    # A picture that recurs in every run must not tie the runs together, so only sounds count.
    is_sound = table["stim_file"].str.lower().str.endswith(_SOUNDS)
    written = table["stim_file"].str.replace("\\", "/", regex=False).where(is_sound, "")
    keys = list(zip(written, table["events"].map(os.path.dirname), strict=True))
    found = {
        (name, folder): find_stimulus(name, Path(folder), manifest.path.parent)
        for name, folder in dict.fromkeys(keys)
        if name
    }
    # Copies of one file are one stimulus, so that no listener trains on another's test sound.
    originals: dict[str, Path] = {}
    files = {key: originals.setdefault(cache.digest(f), f) for key, f in found.items() if f}
    common = os.path.commonpath([file.parent for file in files.values()]) if files else ""
    names = {key: file.relative_to(common).as_posix() for key, file in files.items()}
    stimulus = pd.Series([names.get(key, key[0]) for key in keys], dtype=str)
    bare = stimulus.str.replace(r"\.\w+$", "", regex=True)
    stimulus = bare if bare.nunique() == stimulus.nunique() else stimulus

    audio = pd.Series([str(files.get(key, "")) for key in keys], dtype=str)
    missing, notes = table[is_sound & (audio == "")].drop_duplicates("stim_file"), []
    if audio.any():
        for events, name in zip(missing["events"], missing["stim_file"], strict=True):
            problems.add(
                f"{events}: the stim_file {name} does not exist beside it, beside the manifest, "
                "or in a stimuli folder."
            )
        table = table.assign(audio=audio)
    elif len(missing):
        notes.append(
            f"No stim_file was found, such as {missing['stim_file'].iloc[0]}, so the stimuli's "
            "sound is not used."
        )

    labels = table["label"].groupby(stimulus).unique().drop("", errors="ignore")
    if len(mixed := labels[labels.map(len) > 1]):
        clash = f"The stimulus {mixed.index[0]} has several labels ({listing(mixed.iloc[0])})"
        if audio.any():
            problems.add(f"{clash}. Give an utterance one label, or drop the stim_file column.")
        notes.append(f"{clash}, so each event is a sample of its own.")
        stimulus[:] = ""
    item = stimulus.where(stimulus != "", table["id"])
    repeat = item.groupby([table["observer"], item]).cumcount()
    sample = item.where(repeat == 0, item + "#" + (repeat + 1).astype(str))
    return table.assign(id=sample, item=item).drop(columns=["events", "stim_file"]), notes
