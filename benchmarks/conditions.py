"""What the recording conditions tell apart: rooms, which they should, and voices, which not.

Each figure is an AUC between LibriSpeech readers as recorded and the same readers altered, with
readers held out for all measures together. The last rows are real patients against their controls.
Slowing needs praat-parselmouth.
"""

import numpy as np
import pandas as pd
import parselmouth
from scipy import signal
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.data import DATA
from planum.core.rates import RATE_HZ
from planum.functional import rooms
from planum.functional.conditions import measure_conditions
from planum.io.audio import read_audio


def noisy(speech, rng, snr_db):
    return rooms.mix(speech, rooms.coloured_noise(len(speech), rng, 1), snr_db)


def slowed(speech, rng):
    sound = parselmouth.Sound(speech.astype(float), RATE_HZ)
    return sound.lengthen(75, 500, 1.15).values[0].astype(np.float32)


def hoarse(speech, rng):
    """Breath noise that follows the voicing, 10 dB under it."""
    voicing = rooms.band_limit(speech, 80, 1000)
    return rooms.mix(speech, voicing * rooms.coloured_noise(len(speech), rng, 0.5), 10)


def softer(speech, rng):
    """The speech falls by 6 dB, and the pauses stay."""
    power = signal.oaconvolve(speech**2, np.hanning(480) / 240, "same").clip(1e-14)
    floor = np.minimum(np.quantile(power, 0.1) / power, 1)
    return speech * np.sqrt(0.25 + 0.75 * floor)


CHANGES = {
    "far microphone": lambda x, rng: noisy(rooms.reverberate(x, rng, 0.5, 0), rng, 20),
    "reverberation alone": lambda x, rng: rooms.reverberate(x, rng, 0.4, 3),
    "noise at 20 dB": lambda x, rng: noisy(x, rng, 20),
    "noise at 5 dB": lambda x, rng: noisy(x, rng, 5),
    "telephone": lambda x, rng: rooms.band_limit(x, 300, 3400),
    "dull microphone": lambda x, rng: signal.sosfilt(
        signal.butter(2, 3000, fs=RATE_HZ, output="sos"), x
    ),
    "10 dB less gain": lambda x, rng: x * 10**-0.5,
    "voice 15% slower": slowed,
    "voice hoarse": hoarse,
    "voice 6 dB softer": softer,
}


def measured(waveforms):
    return pd.DataFrame([measure_conditions([waveform]) for waveform in waveforms]).iloc[:, :4]


def separation(table, labels, people):
    found = {}
    for name, values in table.items():
        if len(set(labels[known := values.notna().to_numpy()])) > 1:
            auc = roc_auc_score(labels[known], values[known])
            found[name] = max(auc, 1 - auc)
    model = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), SVC())
    folds = GroupKFold(5).split(table, groups=people)
    scores = cross_val_predict(model, table, labels, cv=folds, method="decision_function")
    defined = table.notna().mean().add_prefix("has ").iloc[[1, 3]]
    return found | {"together": roc_auc_score(labels, scores), **defined}


def corpus(name):
    manifest = pd.read_csv(DATA / name / "manifest.csv")
    return manifest, (read_audio(DATA / name / path, RATE_HZ) for path in manifest["audio"])


def main(n_readers=80):
    rng, rows = np.random.default_rng(0), {}
    speech = [each for _, each in zip(range(n_readers), corpus("librispeech")[1], strict=False)]
    clean, labels = measured(speech), np.repeat([0, 1], n_readers)
    for name, change in CHANGES.items():
        both = pd.concat([clean, measured(change(each, rng) for each in speech)])
        rows[name] = separation(both, labels, np.tile(np.arange(n_readers), 2))
    for name in ("svd", "torgo", "als"):
        manifest, waveforms = corpus(name)
        labels = pd.factorize(manifest["label"])[0]
        rows[name] = separation(measured(waveforms), labels, manifest["subject"])
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
