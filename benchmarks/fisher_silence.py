"""Fisher vectors on EmoDB: centred on each speaker, and with silence around each utterance.

Five folds of two speakers, and a linear SVM with C = 0.01.
"""

import numpy as np
import pandas as pd
import soundfile
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.class_weight import compute_sample_weight

from benchmarks.data import DATA
from planum.core.centring import Centring
from planum.functional.fisher import fisher_vectors, fit_mixture
from planum.heads.kernel import SVM
from planum.views.fisher import FisherView

MANIFEST = pd.read_csv(DATA / "emodb" / "manifest.csv")


def report(title: str, utterances: list[np.ndarray]) -> None:
    labels, speakers = pd.factorize(MANIFEST["label"])[0], pd.factorize(MANIFEST["subject"])[0]
    rows, predicted = np.arange(len(labels)), np.zeros((2, len(labels)))
    for fold in range(5):
        train = speakers % 5 != fold
        frames = np.concatenate([utterances[row][::2] for row in rows[train]])
        mean, spread = frames.mean(axis=0), frames.std(axis=0)
        mixture = fit_mixture(((frames - mean) / spread).astype(np.float32), 4)
        plain = fisher_vectors([(own - mean) / spread for own in utterances], mixture)
        centred = np.stack(list(map(Centring(speakers).fitted(rows, plain), rows, plain)))
        weights = compute_sample_weight("balanced", labels[train])
        for found, vectors in zip(predicted, (plain, centred), strict=True):
            head = SVM(kernel="linear", C=0.01).fit(vectors[train], labels[train], weights)
            found[~train] = head.predict(vectors[~train])
    scores = [balanced_accuracy_score(labels, found) for found in predicted]
    print("{}: UAR {:.3f}, and centred {:.3f}".format(title, *scores), flush=True)


def padded(waveform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With about a second of faint noise at each end, as many acted corpora have."""
    before, after = (
        rng.normal(0, 10 ** rng.uniform(-4.7, -3.7), rng.integers(11_000, 19_000)) for _ in range(2)
    )
    return np.concatenate([before, waveform, after]).astype(np.float32)


def main() -> None:
    rng = np.random.default_rng(0)
    sounds = [soundfile.read(DATA / "emodb" / f, dtype="float32")[0] for f in MANIFEST["audio"]]
    versions = {"As recorded": sounds, "With silence": [padded(sound, rng) for sound in sounds]}
    for title, waveforms in versions.items():
        for trim in (True, False):
            report(f"{title}, trim={trim}", list(map(FisherView(trim=trim).measure, waveforms)))


if __name__ == "__main__":
    main()
