"""Fisher vectors of EmoDB, against serial parselmouth, scikit-learn and scikit-image.

scikit-learn is handed our starting mixture, which spares it its k-means and lets the two results
be compared value for value. The peers are timed at their fastest: in float32, and with their best
thread setting. Their float32 sums drift, so the gaps are measured from their float64 result.
"""

import tempfile
from pathlib import Path

import numpy as np
import soundfile
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture

from benchmarks.data import DATA
from benchmarks.timing import best_seconds, print_table, race
from benchmarks.toy_studies import train
from planum.functional.descriptors import descriptors
from planum.functional.fisher import Mixture, fisher_vectors, fit_mixture
from planum.io.cache import Cache
from planum.io.workspace import Workspace
from planum.studies.utterances import Utterances
from planum.views.fisher import FisherView

MANIFEST = DATA / "emodb" / "manifest.csv"


def normalised(utterances: list[np.ndarray], neutral: np.ndarray) -> list[np.ndarray]:
    reference = np.concatenate([utterances[row] for row in np.flatnonzero(neutral)])
    centre, scale = reference.mean(0), reference.std(0)
    return [((frames - centre) / scale).astype(np.float32) for frames in utterances]


def peer_vectors(utterances: list[np.ndarray], start: Mixture) -> np.ndarray:
    frames = np.concatenate(utterances)
    weights, means, variances = (values.astype(frames.dtype) for values in start)
    mixture = GaussianMixture(
        4,
        covariance_type="diag",
        reg_covar=1e-3,
        weights_init=weights,
        means_init=means,
        precisions_init=1 / variances,
    ).fit(frames)
    # scikit-image leads with 4 weight terms, and flips the sign of the second half.
    vectors = np.stack([fisher_vector(each, mixture)[4:] for each in utterances])
    return vectors * np.repeat([1, -1], 180)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        study = Utterances(manifest=MANIFEST).load(Workspace(Cache(Path(scratch))))
        neutral, found = study.column("label") == "neutral", {}

        def praat() -> list[np.ndarray]:
            waveforms = (soundfile.read(path)[0] for path in study.column("audio"))
            return normalised([descriptors(waveform) for waveform in waveforms], neutral)

        def from_files() -> np.ndarray:
            cold = Workspace(Cache(Path(tempfile.mkdtemp(dir=scratch))))
            view = FisherView(trim=False, improved=False)
            inputs = view.inputs("fisher", study, cold)
            arrays = list(inputs.read(range(len(study))))
            encoder = view.encoders()[0](inputs.layout, study.target.n_outputs)
            return train(encoder, arrays, study.column("label")).embed(arrays)

        ready = praat()
        start = fit_mixture(np.concatenate(ready), 4, max_steps=0)
        exact = peer_vectors([frames.astype(np.float64) for frames in ready], start)
        works = {
            "GMM and Fisher vectors": (
                lambda: fisher_vectors(ready, fit_mixture(np.concatenate(ready), 4), False),
                lambda: peer_vectors(ready, start),
            ),
            "the same, from files": (from_files, lambda: peer_vectors(praat(), start)),
        }
        rows = []
        for work, (ours, peer) in works.items():
            ours_s = race({"ours": lambda job=ours: found.update(ours=job())})["ours"]
            peer_s = best_seconds(peer, repeats=1)
            gaps = np.linalg.norm(found["ours"] - exact, axis=1) / np.linalg.norm(exact, axis=1)
            rows.append(
                {
                    "work": work,
                    "planum_s": ours_s,
                    "peers_s": peer_s,
                    "ratio": peer_s / ours_s,
                    "median gap": f"{np.median(gaps):.1e}",
                    "gaps over 2%": (gaps > 0.02).sum(),
                    "largest gap": f"{gaps.max():.1e}",
                }
            )
    print(f"{len(study)} utterances, {study.confounds['duration_s'].sum() / 60:.0f} minutes")
    print_table(rows)


if __name__ == "__main__":
    main()
