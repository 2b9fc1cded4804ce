"""Which of the recordings that a model is given were in its training study.

Files are known by their content, since names and ids change, and two labs may use the same ones.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError, Problems
from planum.core.inputs import Layout, VolumeLayout
from planum.core.predictions import IN_TRAINING
from planum.core.spec import Storable, fingerprint
from planum.core.study import Study
from planum.io.cache import Cache
from planum.io.cells import column_name
from planum.io.images import open_image
from planum.io.manifest import read_manifest
from planum.io.repeats import RECORDINGS
from planum.report.wording import count
from planum.studies.source import Source
from planum.studies.speech.samples import SpeechStudy

UNCHECKED = (
    "Overlap with the training study could not be checked, as this model holds no fingerprints of "
    "its recordings. The scores count only if these are other people."
)

_N_DIGITS = 16
_IMAGES = ("image", "bold")
#: The files that hold one recording. An image may have several.
_Files = tuple[Path, ...]


@dataclass(frozen=True, eq=False)
class Overlap:
    """The rows of a study that cannot test a model.

    Attributes
    ----------
    by_recording
        Marks the rows of the people with a training recording. A model of one listener is meant
        for that listener's new runs, so there it marks only the training runs.
    by_stimulus
        Marks the other rows whose stimulus the model heard in training.
    """

    by_recording: np.ndarray
    by_stimulus: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        return self.by_recording | self.by_stimulus

    def column(self, study: Study, predictions: pd.DataFrame) -> np.ndarray:
        """For each row of ``predictions.csv``. A vote is marked if any of its listeners is."""
        marked = study.table.loc[self.rows, ["id", "observer"]]
        keys = pd.MultiIndex.from_frame(pd.concat([marked, marked.assign(observer="")]))
        return pd.MultiIndex.from_frame(predictions[["id", "observer"]]).isin(keys)

    def warning(self, study: Study) -> str:
        """Some sentences on the marked rows; empty if there are none."""
        if not self.rows.any():
            return ""
        found, n_samples = [], count(len(study), "sample")
        if self.by_recording.any():
            names = study.table[_owner_column(study)]
            noun = "run" if study.has_listeners else "subject"
            some = f"{names[self.by_recording].nunique():,} of {count(names.nunique(), noun)}"
            found.append(some if study.has_listeners else f"recordings of {some}")
        if self.by_stimulus.any():
            found.append(f"the stimuli of {self.by_stimulus.sum():,} of {n_samples}")
        outcome = "The metrics leave them out."
        if self.rows.all():
            outcome = "Nothing is left to judge, so there are no metrics and no verdict."
        return (
            f"The model was trained on {', and on '.join(found)}. Their scores are no test of it, "
            f"and the {IN_TRAINING} column of predictions.csv marks them. {outcome}"
        )


@dataclass(frozen=True, eq=False)
class TrainingFiles(Storable):
    """Short hashes of the content of a model's training files, in sorted order.

    Attributes
    ----------
    recordings
        Of the people who were recorded or scanned.
    stimuli
        Of the sounds that listeners heard, if the model reads more than their brains.
    """

    recordings: Sequence[str] = ()
    stimuli: Sequence[str] = ()

    @classmethod
    def of(cls, study: Study, layouts: Iterable[Layout], cache: Cache) -> "TrainingFiles | None":
        """None for a study that names no files. ``layouts`` are those of the model's views."""
        recordings = {_fingerprint(files, cache) for _, files in _recordings(study)}
        stimuli = set()
        if not all(isinstance(layout, VolumeLayout) for layout in layouts):
            stimuli = set(_stimuli(study, cache)) - {""}
        return cls(sorted(recordings), sorted(stimuli)) if recordings else None

    def overlap(self, study: Study, source: Source, cache: Cache) -> Overlap:
        """``source`` is what read the study."""
        known, owned = set(self.recordings), list(_recordings(study))
        if not study.has_listeners:
            owned += _unselected(source, set(study.column("subject")))
        owners = {owner for owner, files in set(owned) if _fingerprint(files, cache) in known}
        by_recording = study.table[_owner_column(study)].isin(owners).to_numpy()
        heard = _stimuli(study, cache).isin(self.stimuli).to_numpy()
        return Overlap(by_recording, heard & ~by_recording)


def _owner_column(study: Study) -> str:
    return "recording" if study.has_listeners and "recording" in study.table else "subject"


def _recordings(study: Study) -> Iterator[tuple[str, _Files]]:
    """Each recording's files, with the subject or the run that they belong to."""
    if isinstance(study, SpeechStudy) and not study.has_listeners:
        for recording in study.recordings:
            # An unusable file, such as a silent placeholder, may stand in for many people.
            for column in filter(recording.has, recording.files):
                yield recording.subject, (recording.files[column].path,)
    else:
        columns = [name for name in RECORDINGS if not (study.has_listeners and name == "audio")]
        yield from _listed(study.table, _owner_column(study), columns)


def _unselected(source: Source, subjects: set[str]) -> Iterator[tuple[str, _Files]]:
    """All of some subjects' files, since ``data.query`` may pass over their training ones."""
    if source.query and source.manifest and Path(source.manifest).expanduser().is_file():
        needed = ("subject", *RECORDINGS)
        columns = {k: v for k, v in source.columns.items() if column_name(k) in needed}
        with suppress(PlanumError):  # The rows that are in use have been checked already.
            manifest = read_manifest(
                source.manifest, target=None, columns=columns, problems=Problems()
            )
            own = manifest.table[manifest.table["subject"].isin(subjects)]
            yield from _listed(own, "subject", RECORDINGS)


def _listed(
    table: pd.DataFrame, owner: str, columns: Iterable[str]
) -> Iterator[tuple[str, _Files]]:
    for column in table.columns.intersection(list(columns)):
        for name, cell in table[[owner, column]].dropna().drop_duplicates().to_numpy():
            if column in _IMAGES and cell:
                with suppress(PlanumError):
                    yield name, open_image(cell).files
            elif Path(cell).is_file():
                yield name, (Path(cell),)


def _stimuli(study: Study, cache: Cache) -> pd.Series:
    """Each row's fingerprint; empty where it has no stimulus with a sound file."""
    if not study.has_listeners or "audio" not in study.table:
        return pd.Series("", study.table.index)
    paths = study.table["audio"]
    return paths.map({p: _fingerprint((Path(p),), cache) if p else "" for p in paths.unique()})


def _fingerprint(files: _Files, cache: Cache) -> str:
    return fingerprint([cache.digest(file) for file in files])[:_N_DIGITS]
