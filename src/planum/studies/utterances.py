"""A study of labelled utterances: one sound file is one sample."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError, Problems
from planum.core.study import Study
from planum.io.audio import audio_info, levels, read_spans
from planum.io.iemocap import read_iemocap
from planum.io.manifest import Manifest, read_manifest
from planum.io.workspace import Workspace
from planum.studies.simulated.emotion import simulated_utterances
from planum.studies.source import Source

_BLOCK_S = 60
_CLIPPED = 0.01  # The share of samples at full scale that earns a note.
_LONG_S = 180


class _Sound(NamedTuple):
    duration_s: float
    rate_hz: float
    silent_share: float
    clipped_share: float


@dataclass(frozen=True, kw_only=True)
class Utterances(Source):
    """Reads a manifest with an ``audio`` column, or the folder of IEMOCAP.

    Parameters
    ----------
    min_duration_s
        A file with less sound than this, digital silence aside, is left out.
    """

    min_duration_s: float = 0.2

    def __post_init__(self) -> None:
        if not (isinstance(self.min_duration_s, int | float) and self.min_duration_s > 0):
            raise PlanumError(
                f"data.min_duration_s is {self.min_duration_s}. Give seconds above 0."
            )

    def load(self, workspace: Workspace, *, thorough: bool = False) -> Study:
        """Every file is decoded, thorough or not: that is how silent ones are found."""
        problems = Problems()
        manifest = self._manifest(workspace, problems)
        rows = manifest.table
        qc = self._qc(manifest, workspace, problems)
        used = qc["status"] == "used"
        if rows["label"][used].nunique(dropna=False) < (2 if self.target else 1):
            first = qc.index[~used][0]
            raise PlanumError(
                f"{manifest.path.name}: too little is left to use, as {(~used).sum()} of its "
                f"{len(qc)} rows are left out. In {qc['id'][first]}, {qc['reason'][first]}."
            )
        kept = rows[used].reset_index(drop=True)
        columns = [
            "id",
            "subject",
            "label",
            "audio",
            *kept.columns.intersection(["visit", "channel"]),
        ]
        unlabelled = manifest.left_out.assign(status="left out", samples=0)
        return Study(
            table=kept[columns].assign(observer="", item=kept["id"]),
            covariates=kept,
            nuisances=qc.loc[used, ["duration_s"]].reset_index(drop=True),
            qc=pd.concat([qc, unlabelled], ignore_index=True),
            source=self,
            notes=_notes(qc[used]),
            simulated=self.manifest is None,
        )

    def _manifest(self, workspace: Workspace, problems: Problems) -> Manifest:
        if self.manifest is None:
            return self._read(simulated_utterances(workspace), problems)
        path = Path(self.manifest).expanduser().absolute()
        if not path.is_dir():
            return self._read(path, problems)
        with tempfile.TemporaryDirectory() as scratch:
            listing = Path(scratch) / "IEMOCAP's labels.csv"
            read_iemocap(path, problems).to_csv(listing, index=False)
            return replace(self._read(listing, problems), path=path)

    def _read(self, path: Path, problems: Problems) -> Manifest:
        manifest = read_manifest(
            path,
            target=self.target,
            regression=self.regression,
            query=self.query,
            columns=self.columns,
            problems=problems,
        )
        if "audio" not in manifest.table:
            problems.add(
                f"{path.name} has no audio column. Add one with each utterance's sound file, or "
                "name yours with +data.columns.audio=COLUMN."
            )
            problems.raise_any()
        if "turns" in manifest.table and any(manifest.table["turns"]):
            problems.add(
                f"{path.name} has turns, but an utterance is a whole file of one voice. Cut the "
                "recordings into utterances, or use an interview experiment such as sz_fusion."
            )
        return manifest

    def _qc(self, manifest: Manifest, workspace: Workspace, problems: Problems) -> pd.DataFrame:
        rows = manifest.table
        files = list(zip(rows["audio"], rows.get("channel", [""] * len(rows)), strict=True))
        heard = workspace.workers.map(_listen, files, "Checking the audio")
        for row, sound in zip(rows.index, heard, strict=True):
            if isinstance(sound, PlanumError):
                problems.add(f"{manifest.place(row)}: {sound}")
        problems.raise_any()
        sounds = [sound for sound in heard if not isinstance(sound, PlanumError)]
        reasons = pd.Series([self._fault(sound) for sound in sounds], rows.index, dtype=str)
        used = reasons == ""
        measured = pd.DataFrame([sound or _Sound(*[np.nan] * 4) for sound in sounds], rows.index)
        return rows[["id", "subject"]].assign(
            status=np.where(used, "used", "left out"),
            samples=used.astype(int),
            reason=reasons,
            **measured,
        )

    def _fault(self, sound: _Sound | None) -> str:
        if sound is None:
            return "no audio is named"
        if sound.silent_share == 1:
            return "the audio is silent"
        if (sound_s := sound.duration_s * (1 - sound.silent_share)) < self.min_duration_s:
            return f"the sound lasts {sound_s:.2f} s; data.min_duration_s is {self.min_duration_s}"
        return ""


def _listen(file: tuple[str, str]) -> _Sound | PlanumError | None:
    """Measure a file at its own rate, since resampling hides clipping. A fault is returned."""
    path, channel = file
    if not path:
        return None
    try:
        rate_hz, _, duration_s = audio_info(path)
        spans = [(start, start + _BLOCK_S) for start in np.arange(0, duration_s, _BLOCK_S)]
        blocks = read_spans(path, spans, rate_hz, channel=channel)
        total, silent, clipped = np.concatenate(list(map(levels, blocks))).sum(axis=0)
    except PlanumError as error:
        return error
    return _Sound(duration_s, rate_hz, silent / total, clipped / total)


def _notes(used: pd.DataFrame) -> tuple[str, ...]:
    notes = []
    if clipped := (used["clipped_share"] > _CLIPPED).sum():
        notes.append(f"Over {_CLIPPED:.0%} of the sound is clipped in {clipped} of the utterances.")
    if long := (used["duration_s"] > _LONG_S).sum():
        notes.append(
            f"Each file is one sample, with any other voice in it. That includes the {long} of "
            f"over {_LONG_S // 60} minutes."
        )
    return tuple(notes)
