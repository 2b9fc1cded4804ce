"""The interview study as a careful researcher would script it, to time planum against.

    python -m benchmarks.plain_script MANIFEST WEIGHTS

It uses the published network, pandas, the NumPy loop and scikit-learn, with planum's windows and
folds. It does no quality control, statistics or report.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from planum.inversion.inverter import SpeechInverter


def bands(windows, delay, top, tail):
    span = windows[0].shape[1] - 14 * delay
    stacks = [
        np.stack([row[d * delay : d * delay + span] for row in w for d in range(15)])
        for w in windows
    ]
    centred = np.hstack([stack - stack.mean(axis=1, keepdims=True) for stack in stacks])
    spectrum = np.linalg.eigvalsh(np.corrcoef(centred))[::-1]
    return spectrum[:top].mean(), spectrum[-tail:].mean()


def features(row, folder, inverter):
    turns = pd.read_csv(folder / row.turns, sep=" ", header=None)
    turns = turns.loc[turns[7] == row.speaker, [3, 4]].to_numpy()
    sound, rate = soundfile.read(folder / row.audio, dtype="float32")
    clips = [sound[int(start * rate) : int((start + length) * rate)] for start, length in turns]
    tracks = [track.numpy() for track in inverter.invert_together(clips, rate)]
    face = pd.read_csv(folder / row.face, skipinitialspace=True, usecols=lambda c: c.endswith("_r"))
    face = face.to_numpy().T
    voices, faces = [], []
    for (start, _), track in zip(turns, tracks, strict=True):
        for number in range(track.shape[1] // 500):
            voices.append(track[:, 500 * number :][:, :500].astype(float))
            faces.append(face[:, int((start + 5 * number) * 30) :][:, :150])
    with threadpool_limits(1, "blas"):  # The faster setting at these sizes.
        return [
            (
                row.subject,
                row.label,
                *bands(voices[k : k + 4], 7, 3, 5),
                *bands(faces[k : k + 4], 3, 6, 11),
            )
            for k in range(0, len(voices) - 3, 4)
        ]


def main(manifest, weights):
    inverter, rows = SpeechInverter.published(weights), pd.read_csv(manifest).itertuples()
    table = pd.DataFrame(
        [each for row in rows for each in features(row, Path(manifest).parent, inverter)]
    )
    groups, y, predicted = table[0].to_numpy(), table[1].to_numpy(str), table[1].to_numpy(str)
    views = table[[2, 3]].to_numpy(), table[[4, 5]].to_numpy()
    svm = make_pipeline(StandardScaler(), SVC(class_weight="balanced"))
    for train, test in StratifiedGroupKFold(10).split(y, y, groups):
        inner = list(StratifiedGroupKFold(5).split(train, y[train], groups[train]))
        seen = [
            cross_val_predict(
                svm, x[train], y[train], cv=inner, method="decision_function", n_jobs=-1
            )
            for x in views
        ]
        new = [svm.fit(x[train], y[train]).decision_function(x[test]) for x in views]
        fuser = LogisticRegression(class_weight="balanced").fit(np.column_stack(seen), y[train])
        predicted[test] = fuser.predict(np.column_stack(new))
    print(f"{len(y)} samples, UAR {balanced_accuracy_score(y, predicted):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
