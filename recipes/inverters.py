"""Rebuild a shipped inverter: ``python -m recipes.inverters NAME``.

It needs the ``recipes`` extra, and the folder of public data. "default" and "first" learn from
"whisper".
"""

import argparse
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch

from planum.core.resources import shipped
from planum.core.workers import Workers
from planum.functional.geometry import TRACT_VARIABLES, tract_variables
from planum.functional.glottis import GLOTTAL_VARIABLES, glottal_variables
from planum.inversion.augmentation import Augmentation
from planum.inversion.encoder_front_end import EncoderLayers
from planum.inversion.inverter import SpeechInverter
from planum.inversion.networks import TractNetwork
from planum.inversion.ridge import ridge_inverter
from planum.io.audio import read_audio
from planum.io.workspace import Workspace
from planum.training.trainers import Trainers
from recipes.default import default

DATA = Path(os.environ.get("PLANUM_DATA", "data"))
PUBLISHED = DATA / "sivaraman2016" / "xrmb_si_dnn_512_512_512_withDrop_bestmodel_weights.pkl"
RATE_HZ = 16_000
# Each variable as a sum of unit-variance estimates, from real speech labelled by the published
# network and from synthetic speech. It was chosen among a few on speaker CXYF of STEM-E2VA, whose
# TTCL and TBCD the published network follows poorly. A sensor on the lower lip swings back as the
# jaw opens, which both LPs understate.
BLEND = {
    "LA": {"published LA": 1, "synthetic LA": 0.3},
    "LP": {"published LP": 0.5, "synthetic LP": 0.5, "published LA": -0.7},
    "TTCD": {"published TTCD": 1, "synthetic TTCD": 1},
    "TTCL": {"synthetic TTCL": 1},
    "TBCD": {"synthetic TBCD": 1},
    "TBCL": {"published TBCL": 1, "synthetic TBCL": 1},
}
_DISTIL = ["experiment=inversion_distill", "augmentation.copies=24"]
STUDENTS = {
    "first": [*_DISTIL, "inversion=whisper", "schedule.epochs=90"],
    "distilled": [*_DISTIL, f"inversion.path={PUBLISHED}", "schedule.epochs=60"],
}


def whisper(workspace: Workspace) -> SpeechInverter:
    """A linear head on Whisper, whose layers carry over from synthetic mouths to real ones."""
    front_end, channels = partial(EncoderLayers), (*TRACT_VARIABLES, *GLOTTAL_VARIABLES)
    linear = partial(TractNetwork, width=len(channels), dilations=(), stem_frames=1)
    inverter = SpeechInverter(front_end, linear, channels).eval()
    published = SpeechInverter.published(PUBLISHED)

    def hear(speech: np.ndarray) -> torch.Tensor:
        return inverter.features([speech], RATE_HZ)[0]

    made = workspace.workers.map(partial(_babble, workspace), range(70), "Speaking", processes=True)
    synthetic, rng = [], np.random.default_rng(0)
    other_mouths = Augmentation(stretch=0.1, room=0.3, noise=0.3, narrow_band=0)
    for utterance, variables in zip(made, tract_variables(made), strict=True):
        other, other_speed = other_mouths.stretched(utterance["speech"], rng)
        other = other_mouths.degraded(other, rng)[0]
        for speech, speed in ((utterance["speech"], 1), (other, other_speed)):
            features = hear(speech)
            now = speed * np.arange(features.shape[1])
            tracks = [np.interp(now, np.arange(len(each)), each) for each in variables.values()]
            synthetic.append((features, np.array(tracks)))
    real = []
    for path in sorted(DATA.glob("librispeech/audio/*.flac"))[::3]:
        speech = read_audio(path, RATE_HZ)
        tracks = [published.invert(speech, RATE_HZ).numpy(), glottal_variables(speech, RATE_HZ)]
        real.append((hear(speech), np.vstack([each[:, : tracks[1].shape[1]] for each in tracks])))

    inputs = torch.cat([features.T[::4] for features, _ in real])
    rows = {}
    for source, pairs, penalty in (("published", real, 1.0), ("synthetic", synthetic, 0.1)):
        names = channels[: len(pairs[0][1])]
        weights = ridge_inverter(front_end, names, pairs, penalty).network.stem.weight.detach()
        for name, row in zip(names, weights, strict=True):
            rows[f"{source} {name}"] = row / (inputs @ row).std()
    blends = [sum(rows[part] * share for part, share in BLEND[name].items()) for name in BLEND]
    glottal = ridge_inverter(front_end, channels, real, 0.1).network.stem.weight.detach()[
        len(BLEND) :
    ]
    weights = torch.stack([*(row / (inputs @ row).std() for row in blends), *glottal])
    means = np.nanmean(np.hstack([tracks[len(BLEND) :] for _, tracks in real]), axis=1)
    inverter.network.set_linear(weights, torch.tensor([0.0] * len(BLEND) + means.tolist()))
    return inverter


def _babble(workspace: Workspace, seed: int) -> dict[str, np.ndarray]:
    from recipes import babble

    return workspace.cache.arrays(babble.babble, seed)


def student(name: str, trainer: str) -> SpeechInverter:
    folder = Path("outputs", f"inverter-{name}")
    settings = [f"data.manifest={DATA}/librispeech/manifest.csv", f"output_dir={folder}"]
    settings += [f"data.more=['{DATA}/emodb/manifest.csv']", *STUDENTS[name], f"trainer={trainer}"]
    subprocess.run([sys.executable, "train.py", *settings], check=True)
    return SpeechInverter.load(folder / "model")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["whisper", "default", *STUDENTS])
    parser.add_argument("trainer", nargs="?", default="cpu", choices=["cpu", "gpu"])
    name, trainer = vars(parser.parse_args()).values()
    workspace = Workspace.at(workers=Workers())
    if name == "whisper":
        model = whisper(workspace)
    elif name == "default":
        model = default(DATA, workspace, Trainers(trainer), Path("outputs", "inverter-default"))
    else:
        model = student(name, trainer)
    model.notes = {"units": "standard deviations", "command": f"python -m recipes.inverters {name}"}
    model.save(shipped("checkpoints") / name)
