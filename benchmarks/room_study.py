"""Real speech in two groups that differ only in a simulated room. The verdict must not be "effect".

python -m benchmarks.room_study

Every second LibriSpeech reader gets a far microphone.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmarks.conditions import CHANGES, RATE_HZ, corpus
from planum import Experiment
from planum.evaluation.protocols import Protocol
from planum.report.console import print_result
from planum.studies.utterances import Utterances
from planum.views.fisher import FisherView

N_READERS, LENGTH_S = 30, 6


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        for reader, speech in zip(range(N_READERS), corpus("librispeech")[1], strict=False):
            sound, path = speech[: LENGTH_S * RATE_HZ], Path(folder) / f"{reader}.wav"
            if reader % 2:
                sound = CHANGES["far microphone"](sound, rng)
            soundfile.write(path, sound, RATE_HZ, "FLOAT")
            rows.append({"subject": reader, "label": ("near", "far")[reader % 2], "audio": path})
        pd.DataFrame(rows).to_csv(manifest := Path(folder) / "manifest.csv", index=False)
        study = Experiment(
            data=Utterances(manifest=manifest),
            views={"fisher": FisherView()},
            protocol=Protocol(n_folds=5),
        )
        print_result(study.run().metrics)


if __name__ == "__main__":
    main()
