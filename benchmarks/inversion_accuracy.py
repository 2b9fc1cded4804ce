"""The shipped inverters against real mouths, in bad rooms, and against the published network.

``python -m benchmarks.inversion_accuracy [NAME ...]``; a name may be a model's folder.
"""

import io
import sys

import numpy as np
import soundfile
import torch
from scipy.signal import correlate

from benchmarks.data import DATA
from benchmarks.timing import print_table
from planum.core.rates import RATE_HZ
from planum.evaluation.inversion import InversionExperiment
from planum.evaluation.protocols import Protocol
from planum.functional.geometry import TRACT_VARIABLES
from planum.functional.glottis import GLOTTAL_VARIABLES, glottal_variables
from planum.functional.rooms import band_limit, coloured_noise, mix, reverberate
from planum.inversion.corpus import ParallelSpeech
from planum.inversion.inverter import InverterChoice, SpeechInverter
from planum.inversion.scores import track_scores
from planum.io.audio import read_audio
from planum.io.workspace import Workspace
from planum.nn.tdec import BandMeans, TDECEigenspectrum

CHOSEN_ON = "CXYF"
BANDS = ((0.0, 0.03), (0.95, 1.0))


def mp3(speech: np.ndarray) -> np.ndarray:
    file = io.BytesIO()
    soundfile.write(
        file, speech, RATE_HZ, format="MP3", compression_level=0.85, bitrate_mode="CONSTANT"
    )
    decoded = soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0]
    delay = correlate(decoded[: 2 * RATE_HZ], speech[:RATE_HZ], "valid").argmax()  # The codec's.
    return decoded[delay : delay + len(speech)]


def room(speech: np.ndarray, direct_db: float, slope: float) -> np.ndarray:
    rng = np.random.default_rng(len(speech))
    heard = reverberate(speech, rng, 0.4, direct_db)
    return mix(heard, coloured_noise(len(speech), rng, slope), 10)


CONDITIONS = {
    "room": lambda speech: room(speech, 0, 0),
    "room, pink noise": lambda speech: room(speech, 0, 1),
    "room, far away": lambda speech: room(speech, -10, 0),
    "telephone": lambda speech: band_limit(speech, 300, 3400),
    "MP3": mp3,
}


def named(name: str) -> SpeechInverter:
    """A shipped model, or the one in a folder."""
    return InverterChoice(name, name if "/" in name else None).load()


def invert(model: SpeechInverter, sounds: list[np.ndarray]) -> list[np.ndarray]:
    return [model.invert(sound, RATE_HZ).numpy() for sound in sounds]


def agreement(first: list, second: list, channels: tuple = TRACT_VARIABLES) -> dict[str, float]:
    """Mean r per utterance: over the channels, then for each."""
    rows = [track_scores(a, b, channels) for a, b in zip(first, second, strict=True)]
    each = {name: np.nanmean([row.get(f"r_{name}", np.nan) for row in rows]) for name in channels}
    return {"r": np.mean(list(each.values())), **each}


def bands(tracks: list[np.ndarray]) -> np.ndarray:
    """(band, window) for every whole 5 s."""
    windows = [
        torch.tensor(each[:6]).unfold(1, 500, 500) for each in tracks if each.shape[1] >= 500
    ]
    spectra = TDECEigenspectrum(delay=7, n_delays=15)(
        torch.cat(windows, 1).transpose(0, 1).double()
    )
    return BandMeans(BANDS)(spectra).numpy().T


def unheard_readers(workspace: Workspace) -> list[np.ndarray]:
    """The LibriSpeech readers that the students' runs held out."""
    manifests = [DATA / name / "manifest.csv" for name in ("librispeech", "emodb")]
    table = (
        ParallelSpeech(manifest=manifests[0], more=manifests[1:], measured=False)
        .load(workspace)
        .table
    )
    test = InversionExperiment(protocol=Protocol()).splits(table)[0][1]
    return [read_audio(path, RATE_HZ) for path in table["audio"][test] if "librispeech" in path]


def main(names: list[str]) -> None:
    workspace = Workspace.at()
    models = {"published": SpeechInverter.published(next(DATA.glob("sivaraman2016/*.pkl")))}
    models |= {name: named(name) for name in names}

    corpus, rows = ParallelSpeech(manifest=DATA / "stem_e2va/manifest.csv").load(workspace), []
    sounds = [read_audio(path, RATE_HZ) for path in corpus.table["audio"]]
    chosen_on = (corpus.table["subject"] == CHOSEN_ON).to_numpy()
    for name, model in models.items():
        tracks = invert(model, sounds)
        for who, mask in (("judged on", ~chosen_on), ("chosen on", chosen_on)):
            pair = (
                [each[row] for row in np.flatnonzero(mask)] for each in (tracks, corpus.targets)
            )
            rows.append({"model": name, "speakers": who, **agreement(*pair)})
    print("Against measured articulation (stem_e2va)")
    print_table(rows, 3)

    sounds, rows, copies = unheard_readers(workspace), [], []
    clean = {name: invert(model, sounds) for name, model in models.items()}
    for condition, degrade in CONDITIONS.items():
        degraded = [degrade(sound) for sound in sounds]
        for name, model in models.items():
            tracks = invert(model, degraded)
            row = {"condition": condition, "model": name, "r": agreement(tracks, clean[name])["r"]}
            for band, new, old in zip(
                ("top", "tail"), bands(tracks), bands(clean[name]), strict=True
            ):
                row[f"{band} r"] = np.corrcoef(new, old)[0, 1]
                row[f"{band} shift, SD"] = (new - old).mean() / old.std()
            rows.append(row)
    print(f"\nAgainst its own clean output ({len(sounds)} unheard readers; bands of 5 s windows)")
    print_table(rows, 3)

    praat = [glottal_variables(sound, RATE_HZ) for sound in sounds]
    for name in names:
        glottal = agreement([each[6:] for each in clean[name]], praat, GLOTTAL_VARIABLES)
        copies.append({"model": name, **glottal, **agreement(clean[name], clean["published"])})
    print("\nAgainst the published network, and the glottal variables against Praat")
    print_table(copies, 3)


if __name__ == "__main__":
    main(sys.argv[1:] or ["default", "first", "distilled", "whisper"])
