"""Targets for speech that nobody measured."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from planum.core.rates import RATE_HZ
from planum.functional.glottis import GLOTTAL_VARIABLES, glottal_variables
from planum.inversion.corpus import Corpus
from planum.inversion.inverter import SpeechInverter
from planum.io.cache import Arrays
from planum.io.ema.sensors import read_sound
from planum.io.workspace import Workspace


def with_teachers_tracks(corpus: Corpus, teacher: SpeechInverter, workspace: Workspace) -> Corpus:
    """Give each utterance the teacher's tracks, then the glottal variables of its own sound."""
    kept = [index for index, name in enumerate(teacher.channels) if name not in GLOTTAL_VARIABLES]
    job = partial(workspace.cache.arrays, _teachers_tracks, teacher.to(workspace.device), kept)
    entries = workspace.workers.map(job, list(map(Path, corpus.table["audio"])), "Teaching")
    return replace(
        corpus,
        targets=[entry["tracks"] for entry in entries],
        channels=(*(teacher.channels[index] for index in kept), *GLOTTAL_VARIABLES),
        units=teacher.notes.get("units", "the teacher's units"),
    )


def _teachers_tracks(teacher: SpeechInverter, kept: list[int], audio: Path) -> Arrays:
    speech = read_sound(audio, RATE_HZ)
    tract = teacher.invert(speech, RATE_HZ)[kept].numpy(force=True)
    glottal = glottal_variables(speech, RATE_HZ)
    return {"tracks": np.vstack([tract[:, : glottal.shape[1]], glottal]).astype(np.float32)}
