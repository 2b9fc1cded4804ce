"""Targets for speech that nobody measured."""

from dataclasses import replace
from functools import partial

import numpy as np

from planum.encoders.inverter import SpeechInverter
from planum.functional.glottis import GLOTTAL_VARIABLES, glottal_variables
from planum.io.ema.sensors import read_sound
from planum.io.workspace import Workspace
from planum.studies.articulation import RATE_HZ, Corpus


def taught(corpus: Corpus, teacher: SpeechInverter, workspace: Workspace) -> Corpus:
    """Give each utterance the teacher's tracks, then the glottal variables of its own sound."""
    kept = [index for index, name in enumerate(teacher.channels) if name not in GLOTTAL_VARIABLES]
    job = partial(_targets, teacher.to(workspace.device), teacher.fingerprint, kept, workspace)
    rows = corpus.table[["audio", "digest"]].to_numpy().tolist()
    return replace(
        corpus,
        targets=workspace.workers.map(job, rows, "Teaching"),
        channels=(*(teacher.channels[index] for index in kept), *GLOTTAL_VARIABLES),
        units=teacher.notes.get("units", "the teacher's units"),
    )


def _targets(
    teacher: SpeechInverter, name: str, kept: list[int], workspace: Workspace, row: list[str]
) -> np.ndarray:
    audio, digest = row

    def compute() -> dict[str, np.ndarray]:
        speech = read_sound(audio, RATE_HZ)
        tract = teacher.invert(speech, RATE_HZ)[kept].numpy(force=True)
        glottal = glottal_variables(speech, RATE_HZ)
        return {"tracks": np.vstack([tract[:, : glottal.shape[1]], glottal]).astype(np.float32)}

    return workspace.cache.arrays("taught", (name, digest), compute)["tracks"]
