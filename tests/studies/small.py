"""A small study of each kind, in which slow speech is one class and fast speech the other."""

import nibabel
import numpy as np
import pandas as pd
import soundfile

from planum import Experiment
from planum.core.workers import Workers
from planum.evaluation.protocols import Protocol
from planum.stats.statistics import Statistics
from planum.studies.interviews import Interviews
from planum.studies.listeners import Listeners
from planum.studies.simulated.voice import speak, wander
from planum.studies.utterances import Utterances

PACES = {"slow": 12, "fast": 2}
LABELS = list(PACES) * 4


def speech(rng, seconds, label="slow"):
    return speak(wander(rng, 6, round(100 * seconds), PACES[label]), rng, rate_hz=8000)


def _speakers(folder, lengths_s):
    rng, rows = np.random.default_rng(0), []
    for number, (label, seconds) in enumerate(zip(LABELS, lengths_s, strict=True)):
        soundfile.write(folder / f"s{number}.wav", speech(rng, seconds, label), 8000)
        rows.append({"subject": f"s{number}", "label": label, "audio": f"s{number}.wav"})
    pd.DataFrame(rows).to_csv(folder / "study.csv", index=False)
    return folder / "study.csv"


def interviews(folder):
    """Eight people, who each give one sample."""
    manifest = _speakers(folder, [3.2] * 8)
    return Interviews(manifest=manifest, window_s=1.5, windows_per_sample=2, cut_silences=False)


def utterances(folder):
    """Eight, of which the shortest lasts 1.55 s."""
    return Utterances(manifest=_speakers(folder, 1.55 + 0.1 * np.arange(8)))


def listeners(folder):
    """Two, who hear those utterances in opposite orders. The one region is a mask file."""
    heard, rng = pd.read_csv(utterances(folder).manifest), np.random.default_rng(1)
    affine = np.diag([4.0, 4, 4, 1])
    nibabel.Nifti1Image(np.ones((4, 3, 2), np.uint8), affine).to_filename(folder / "box.nii")
    for name, order in {"a": heard, "b": heard[::-1]}.items():
        bold = rng.normal(100, 1, (4, 3, 2, 130)).astype(np.float32)
        nibabel.Nifti1Image(bold, affine).to_filename(folder / f"{name}.nii")
        events = order.rename(columns={"label": "trial_type", "audio": "stim_file"})
        events = events.drop(columns="subject").assign(onset=10 + 30 * np.arange(8), duration=2)
        events.to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    (folder / "runs.csv").write_text("subject,bold,events\na,a.nii,a.tsv\nb,b.nii,b.tsv\n")
    return Listeners(manifest=folder / "runs.csv", regions=[folder / "box.nii"], tr_s=2)


KINDS = {"interviews": interviews, "utterances": utterances, "listeners": listeners}


def experiment(source, views, workspace, **settings):
    """Two folds, and no resampling."""
    return Experiment(
        data=source,
        views=views,
        protocol=Protocol(n_folds=2, n_inner=2),
        statistics=Statistics(permutations=0, bootstraps=0),
        workers=Workers(jobs=1),
        cache_dir=workspace.cache.folder,
        **settings,
    )
