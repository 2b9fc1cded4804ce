"""A study of labelled utterances: one sound file is one sample."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from planum.core.errors import PlanumError, Problems
from planum.core.study import Study
from planum.io.iemocap import read_iemocap
from planum.io.manifest import Manifest
from planum.io.notes import summary
from planum.io.workspace import Workspace
from planum.studies.simulated.emotion import simulated_utterances
from planum.studies.source import Source
from planum.studies.speech.files import Sound
from planum.studies.speech.utterances import survey_sounds, whole_recording, with_utterances

_CLIPPED = 0.01  # The share of samples at full scale that earns a note.
_LONG_S = 180


@dataclass(frozen=True, kw_only=True)
class Utterances(Source):
    """Reads a manifest with an ``audio`` column, or the folder of IEMOCAP.

    Parameters
    ----------
    min_duration_s
        A file with less sound than this, digital silence aside, is left out.
    window_s
        The length of the windows that views of tracks cut. None fits it to the utterances, and a
        model keeps the choice.
    """

    min_duration_s: float = 0.2
    window_s: float | None = None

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
        cells = rows.reindex(columns=["audio", "channel", "visit"], fill_value="")
        files = {manifest.place(row): (c["audio"], c["channel"]) for row, c in cells.iterrows()}
        sounds = survey_sounds(files, workspace, problems)
        problems.raise_any()
        qc = pd.DataFrame([self._qc_row(sound) for sound in sounds], rows.index)
        qc = rows[["id", "subject"]].join(qc).join(rows[["label"] if self.target else []])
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
        study = Study(
            table=kept[columns].assign(observer="", item=kept["id"]),
            covariates=kept,
            confounds=qc.loc[used, ["duration_s"]].reset_index(drop=True),
            qc=pd.concat([qc, unlabelled], ignore_index=True),
            notes=(*manifest.notes, *_notes(qc[used]), *summary(qc)),
            simulated=self.manifest is None,
        )
        recordings = [
            whole_recording(row, rows["id"][row], rows["subject"][row], cells["visit"][row], sound)
            for row, sound in zip(rows.index, sounds, strict=True)
            if sound and used[row]
        ]
        speech = with_utterances(study, recordings, self.window_s)
        return replace(speech, source=replace(self, window_s=speech.window_s))

    @property
    def sampling(self) -> list[str]:
        """How samples were cut, for the methods paragraph."""
        return [
            f"Each file was one sample. Views of tracks took windows of {self.window_s:g} s that "
            "overlapped by about half, and averaged their log spectra."
        ]

    def list_corpus(self, folder: Path, problems: Problems) -> pd.DataFrame:
        """A folder's files as a manifest. Override it to read another corpus than IEMOCAP."""
        return read_iemocap(folder, problems)

    def _manifest(self, workspace: Workspace, problems: Problems) -> Manifest:
        if self.manifest is None:
            return self._read(simulated_utterances(workspace), problems)
        path = Path(self.manifest).expanduser().absolute()
        if not path.is_dir():
            return self._read(path, problems)
        with tempfile.TemporaryDirectory() as scratch:
            listing = Path(scratch) / f"{path.name}'s labels.csv"
            self.list_corpus(path, problems).to_csv(listing, index=False)
            return replace(self._read(listing, problems), path=path)

    def _read(self, path: Path, problems: Problems) -> Manifest:
        manifest = self.read_manifest(path, problems)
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

    def _qc_row(self, sound: Sound | None) -> dict[str, object]:
        if sound is None:
            return {"status": "left out", "samples": 0, "reason": "no audio is named"}
        total, silent, clipped = sound.counts.sum(axis=0)
        sound_s, reason = sound.duration_s * (1 - silent / total), ""
        if silent == total:
            reason = "the audio is silent"
        elif sound_s < self.min_duration_s:
            reason = (
                f"the sound lasts {sound_s:.2f} s; data.min_duration_s is {self.min_duration_s}"
            )
        return {
            "status": "left out" if reason else "used",
            "samples": 0 if reason else 1,
            "reason": reason,
            "duration_s": sound.duration_s,
            "rate_hz": sound.rate_hz,
            "silent_share": silent / total,
            "clipped_share": clipped / total,
            "notes": "; ".join(f"audio: {remark}" for remark in sound.notes),
        }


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
