"""The default inverter: a small network learns `whisper`'s tracks, then to keep the room out."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from planum.evaluation.inversion import InversionExperiment
from planum.evaluation.protocols import Protocol
from planum.functional.geometry import TRACT_VARIABLES
from planum.inversion.augmentation import Augmentation
from planum.inversion.corpus import ParallelSpeech
from planum.inversion.examples import Examples, cached_features
from planum.inversion.fitting import Schedule, fit
from planum.inversion.front_ends import LogMel
from planum.inversion.inverter import SpeechInverter
from planum.inversion.networks import TractNetwork
from planum.inversion.spectrum_loss import SpectrumLoss
from planum.inversion.teaching import with_teachers_tracks
from planum.io.workspace import Workspace
from planum.training.trainers import Trainers

# What is added to a teacher's channel, from another. The tongue rides on the jaw, so it swings back
# and down as the mouth opens, which the teacher misses. The teacher's LP also follows the tongue.
# The shares were chosen among a few on speaker CXYF of STEM-E2VA.
CORRECTIONS = {
    ("TTCD", "LA"): 0.3,
    ("TTCL", "LA"): 0.5,
    ("TBCL", "LA"): 0.3,
    ("LP", "TBCL"): -0.3,
}
NETWORK = partial(TractNetwork, width=84, dilations=(1, 2, 4, 8, 16, 1, 2, 4))
AUGMENTATION = Augmentation(
    copies=20,
    room=0.7,
    noise=0.6,
    narrow_band=0.12,
    longest_decay_s=1.3,
    furnished=0.6,
    murmur=0.15,
    microphone=0.3,
    codec=0.04,
    telephone=0.12,
)
STAGES = {
    "tracks": (
        Schedule(epochs=40, batch_size=24, stretch_s=2.56, learning_rate=0.008, optimiser="muon"),
        SpectrumLoss(),
    ),
    "rooms": (
        Schedule(epochs=16, learning_rate=0.001, optimiser="muon"),
        SpectrumLoss(weight=3, consistency=1, pairs=16),
    ),
    "long_pairs": (
        Schedule(epochs=10, learning_rate=0.0004, optimiser="muon"),
        SpectrumLoss(weight=10, consistency=2, pairs=16, pair_s=10.4),
    ),
}
# The last stage hears new copies, with pauses. It restores the response to slowed speech, and its
# lighter spectrum loss lets the tracks return towards the teacher's.
HALTING = replace(AUGMENTATION, pauses=0.5)
TEMPO_STAGE = (
    Schedule(epochs=15, learning_rate=0.0015, optimiser="muon"),
    SpectrumLoss(weight=2, consistency=0.4, tempo=0.15, pairs=12, pair_s=10.4),
)


def default(data: Path, workspace: Workspace, trainers: Trainers, folder: Path) -> SpeechInverter:
    """Train on all but the speakers whom the benchmarks hold out, resuming from ``folder``."""
    first, *more = (data / name / "manifest.csv" for name in ("librispeech", "emodb"))
    corpus = ParallelSpeech(manifest=first, more=more, measured=False).load(workspace)
    corpus = with_teachers_tracks(corpus, SpeechInverter.pretrained("whisper"), workspace)
    rows = InversionExperiment(protocol=Protocol()).splits(corpus.table)[0][0]
    mixture = np.eye(len(corpus.channels))
    for names, share in CORRECTIONS.items():
        mixture[tuple(map(corpus.channels.index, names))] = share
    n_tract, targets = len(TRACT_VARIABLES), [corpus.targets[row].copy() for row in rows]
    for each in targets:  # Pitch may be NaN, so the glottal variables stay out of the product.
        each[:n_tract] = mixture[:n_tract, :n_tract] @ each[:n_tract]
    scale = np.nanstd(np.hstack(targets), axis=1, keepdims=True)

    torch.manual_seed(0)
    inverter = SpeechInverter(partial(LogMel), NETWORK, corpus.channels)
    inverter.scale[n_tract:] = torch.tensor(scale[n_tract:])

    def copies(augmentation: Augmentation, seed: int) -> Examples:
        files = cached_features(corpus, inverter, augmentation, seed, workspace, paired=True)
        return Examples([files[row] for row in rows], [each / scale for each in targets])

    examples = copies(AUGMENTATION, 0)
    for name, (schedule, loss) in STAGES.items():
        fit(inverter, examples, schedule, loss, trainers, 0, folder / f"{name}.ckpt")
    examples = copies(HALTING, 1)
    fit(inverter, examples, *TEMPO_STAGE, trainers, 0, folder / "tempo.ckpt")
    return inverter
