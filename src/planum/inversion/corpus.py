"""Corpora for training an inverter: speech, with or without measured articulation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError, Problems
from planum.core.rates import RATE_HZ
from planum.functional.geometry import TRACT_VARIABLES, VELUM, tract_variables
from planum.io.ema.folders import list_corpus
from planum.io.ema.sensors import SensorTracks, read_palate, read_sensors, read_sound
from planum.io.files import locate
from planum.io.manifest import read_manifest
from planum.io.query import select
from planum.io.workspace import Workspace
from planum.studies.simulated.articulation import write_corpus
from planum.studies.simulated.folder import written_once

LEAST_FRAMES = 50
_COLUMNS = ["id", "subject", "text", "audio", "ema", "palate", "place"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Corpus:
    """Utterances, and what an inverter should make of them.

    Attributes
    ----------
    table
        ``id``, ``subject``, ``text``, ``audio`` and its ``digest``, in rows numbered from 0.
    targets
        (channel, frame) at 100 Hz for each row, NaN where missing. Empty until there is a teacher.
    units
        Of the targets, in words.
    """

    table: pd.DataFrame
    qc: pd.DataFrame
    simulated: bool = False
    targets: Sequence[np.ndarray] = ()
    channels: tuple[str, ...] = ()
    units: str = "mm about the speaker's mean"


@dataclass(frozen=True, kw_only=True)
class ParallelSpeech:
    """The ``data`` settings of the inversion experiments.

    Parameters
    ----------
    manifest
        A manifest, or a corpus's folder. Without one, a small corpus is simulated.
    more
        Further manifests or folders to pool with it.
    measured
        Whether to read the ``ema`` column. If not, a teacher gives the targets.
    sensors
        Our names for the sensors, mapped to a file's own names or channel numbers.
    max_mismatch_s
        An utterance is left out if its sound and its sensors differ by more in length.
    query
        Selects rows of the manifest, as a pandas query.
    columns
        planum's column names, mapped to the manifest's own.
    """

    manifest: str | Path | None = None
    more: Sequence[str | Path] = ()
    query: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    measured: bool = True
    sensors: Mapping[str, str | int | None] = field(default_factory=dict)
    max_mismatch_s: float = 0.5

    def load(self, workspace: Workspace) -> Corpus:
        """Read every file, or raise one `PlanumError` that lists every problem found."""
        first = self.manifest
        if first is None:
            first = written_once(workspace.cache, "articulation", write_corpus) / "manifest.csv"
        problems = Problems()
        tables = [self._rows(Path(each).expanduser(), problems) for each in (first, *self.more)]
        table = pd.concat(tables, ignore_index=True)
        reasons = {}
        targets: dict[int, np.ndarray] = {}
        for _, own in table.groupby("subject", sort=False):
            emas, lengths = {}, {}
            for row, cells in own.iterrows():
                with problems.at(cells["place"]):
                    reasons[row], lengths[row], ema = self._read(cells)
                    if ema and not reasons[row]:
                        emas[row] = ema
            if emas:
                with problems.at(own["place"].iloc[0]):
                    targets |= _targets(own, emas, lengths)
        problems.raise_any()
        for row, tracks in targets.items():
            if np.isfinite(tracks[: len(TRACT_VARIABLES)]).sum(1).max() < LEAST_FRAMES:
                reasons[row] = "its sensors were tracked for under half a second"
        qc = table[["id", "subject"]].assign(reason=pd.Series(reasons, dtype=str))
        used = qc["reason"] == ""
        qc.insert(2, "status", np.where(used, "used", "left out"))
        if not used.any():
            raise PlanumError(f"{first} has no usable utterance: {qc['reason'].iloc[0]}.")
        table = table[used].assign(digest=table["audio"][used].map(workspace.cache.digest))
        _check_apart(table)
        kept = [targets[row] for row in table.index if row in targets]
        channels = (*TRACT_VARIABLES, *[VELUM] * any(np.isfinite(t[-1]).any() for t in kept))
        if kept:
            qc["missing_share"] = pd.Series(
                {r: np.isnan(t[:-1]).mean() for r, t in targets.items()}
            )
        return Corpus(
            table=table.reset_index(drop=True),
            qc=qc,
            simulated=self.manifest is None,
            targets=[tracks[: len(channels)] for tracks in kept],
            channels=channels,
        )

    def _rows(self, path: Path, problems: Problems) -> pd.DataFrame:
        if path.is_dir():
            table = list_corpus(path.resolve()).assign(place=path.name)
            table = table[select(table, self.query, path)] if self.query else table
            if table.empty:
                raise PlanumError(f"data.query {self.query!r} selects nothing in {path}.")
            return table
        manifest = read_manifest(
            path, target=None, query=self.query, columns=self.columns, problems=problems
        )
        table = manifest.table
        if (needed := "ema" if self.measured else "audio") not in table:
            other = " Speech alone suits experiment=inversion_distill." * self.measured
            raise PlanumError(f"{path} has no {needed} column.{other}")
        table = table.assign(place=table.index.map(manifest.place)).reindex(columns=_COLUMNS)
        table = table.astype(object).fillna("").astype(str)
        inside = (table["audio"] == "") & table["ema"].str.lower().str.endswith(".mat")
        table.loc[inside, "audio"] = table["ema"]
        for row, name in table["palate"].items():
            with problems.at(manifest.place(row)):
                table.loc[row, "palate"] = name and str(locate(name, manifest.path.parent))
        return table

    def _read(self, cells: pd.Series) -> tuple[str, int, SensorTracks | None]:
        """Why an utterance cannot be used, if so; its number of frames; and its sensors."""
        for column in ("audio", *["ema"] * self.measured):
            if not cells[column]:
                return f"it has no {column} file", 0, None
        speech = read_sound(cells["audio"], RATE_HZ)
        n_frames = len(speech) * 100 // RATE_HZ
        if n_frames < LEAST_FRAMES or not np.ptp(speech):
            return "its sound is silent or under half a second long", 0, None
        if not self.measured:
            return "", n_frames, None
        ema = read_sensors(cells["ema"], self.sensors)
        if abs(ema.times_s[-1] - n_frames / 100) > self.max_mismatch_s:
            lengths = f"{n_frames / 100:.2f} s, and its sensors {ema.times_s[-1]:.2f} s"
            return f"its sound lasts {lengths} (see data.max_mismatch_s)", 0, None
        return "", n_frames, ema


def _targets(
    own: pd.DataFrame, emas: Mapping[int, SensorTracks], lengths: Mapping[int, int]
) -> dict:
    """One speaker's variables at 100 Hz, about their means, with the velum's last."""
    traces = own[own["palate"] != ""]
    if traces["palate"].nunique() > 1:
        raise PlanumError(f"subject {own['subject'].iloc[0]} has several palate files. Give one.")
    palate = read_palate(*traces[["palate", "ema"]].iloc[0]) if len(traces) else None
    variables = tract_variables([ema.sensors for ema in emas.values()], palate)
    targets = {}
    for (row, ema), found in zip(emas.items(), variables, strict=True):
        times_s, absent = np.arange(lengths[row]) / 100, np.full(len(ema.times_s), np.nan)
        tracks = [found.get(name, absent) for name in (*TRACT_VARIABLES, VELUM)]
        targets[row] = np.array(
            [np.interp(times_s, ema.times_s, t, np.nan, np.nan) for t in tracks]
        )
        # Rows that a table lacks are missing, and not a straight line.
        steps_s = np.diff(ema.times_s, prepend=ema.times_s[0], append=ema.times_s[-1])
        targets[row][:, steps_s[np.searchsorted(ema.times_s, times_s)] > 0.06] = np.nan
    mean = pd.DataFrame(np.hstack(list(targets.values())).T).mean().to_numpy()[:, None]
    return {row: (tracks - mean).astype(np.float32) for row, tracks in targets.items()}


def _check_apart(table: pd.DataFrame) -> None:
    """Folders and pooled manifests have not been through a manifest's own checks."""
    clash = table.groupby("digest")["subject"].transform("nunique") > 1
    for rows, what in ((table["id"].duplicated(keep=False), "id"), (clash, "digest")):
        if rows.any():
            first, second = table[rows].sort_values(what)["audio"].iloc[:2]
            shared = "an id" if what == "id" else "their sound, under two subjects"
            raise PlanumError(f"{first} and {second} share {shared}. List each recording once.")
