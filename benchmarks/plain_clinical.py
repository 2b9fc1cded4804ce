"""``experiment=clinical`` as a careful researcher would script it, to time planum against.

    python -m benchmarks.plain_clinical MANIFEST RESULT.json

It makes planum's own calls to parselmouth, one after another, and borrows its inverter. Whisper
runs in float32 on all cores, on batches of like length that are not padded to 30 s. The rest is
NumPy and scikit-learn. It does less than planum: no voice detection, quality control, statistics
or report, and one Gaussian mixture serves a fold's inner folds.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import torch
from skimage.feature import fisher_vector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.nn.functional import gelu
from transformers import WhisperFeatureExtractor, WhisperModel

from planum.core.rates import RATE_HZ
from planum.functional.activity import trimmed
from planum.functional.descriptors import descriptors
from planum.functional.measures import speech_measures
from planum.inversion.inverter import SpeechInverter
from planum.nn.speech_encoder import find_model


def samples(row, folder):
    """A clip is one sample. An interview gives one for every four windows of 5 s."""
    sound = soundfile.read(folder / row.audio, dtype="float32")[0]
    if not hasattr(row, "turns"):
        return [[trimmed(sound, RATE_HZ)]]
    turns = pd.read_csv(folder / row.turns, sep=" ", header=None)
    windows = [
        sound[int((start + 5 * number) * RATE_HZ) :][: 5 * RATE_HZ]
        for start, length in turns.loc[turns[7] == row.speaker, [3, 4]].to_numpy()
        for number in range(int(length // 5))
    ]
    return [windows[k : k + 4] for k in range(0, len(windows) - 3, 4)]


@torch.inference_mode()
def whisper_means(waveforms, batch_s=40):
    folder = find_model("openai/whisper-small")
    extractor = WhisperFeatureExtractor.from_pretrained(folder)
    encoder, means = WhisperModel.from_pretrained(folder).encoder, {}
    order = np.argsort([len(each) for each in waveforms])
    for batch in np.array_split(order, sum(map(len, waveforms)) // (batch_s * RATE_HZ)):
        own = [waveforms[number] for number in batch]
        mels = extractor(own, sampling_rate=RATE_HZ, padding="longest", return_tensors="pt")
        x = gelu(encoder.conv2(gelu(encoder.conv1(mels.input_features)))).mT.contiguous()
        layers = [x + encoder.embed_positions.weight[: x.shape[1]]]
        for block in encoder.layers:
            layers.append(block(layers[-1], None))
        layers[-1] = encoder.layer_norm(layers[-1])
        means.update(zip(batch, torch.cat([each.mean(1) for each in layers], 1), strict=True))
    return np.stack([means[number].numpy() for number in range(len(waveforms))])


def log_spectra(tracks, copies=8):
    """Of one sample's windows, at three delays."""
    spectra = []
    for delay in (1, 3, 7):
        stacks = []
        for track in tracks:
            span = track.shape[1] - (copies - 1) * delay
            stack = np.stack([row[d * delay :][:span] for row in track for d in range(copies)])
            stacks.append(stack - stack.mean(axis=1, keepdims=True))
        spectra.append(np.linalg.eigvalsh(np.corrcoef(np.hstack(stacks))))
    return np.log(np.concatenate(spectra).clip(1e-8))


def movement(tracks):
    speeds = [np.abs(np.diff(track[:6])).mean(1) for track in tracks]
    ranges = [np.ptp(np.quantile(track[:6], [0.05, 0.95], axis=1), axis=0) for track in tracks]
    return np.r_[np.mean(speeds, 0), np.mean(ranges, 0)]


def fisher_vectors(frames, train):
    seen = np.concatenate([frames[row] for row in train])
    centre, scale = seen.mean(0), seen.std(0)
    mixture = GaussianMixture(4, covariance_type="diag", reg_covar=1e-3, random_state=0)
    mixture.fit((seen - centre) / scale)
    return np.stack([fisher_vector((x - centre) / scale, mixture, improved=True) for x in frames])


def ridge(x):
    head = RidgeClassifier(x.shape[1], class_weight="balanced")
    gaps = [SimpleImputer()] if np.isnan(x).any() else []
    return make_pipeline(*gaps, StandardScaler(), head)


def main(manifest, result):
    table, folder = pd.read_csv(manifest), Path(manifest).parent
    rows, spans = zip(
        *((row, own) for row in table.itertuples() for own in samples(row, folder)), strict=True
    )
    y, groups = np.array([row.label for row in rows]), np.array([row.subject for row in rows])
    waveforms, inverter = [np.concatenate(own) for own in spans], SpeechInverter.pretrained()
    padded = [[np.pad(x, (0, max(RATE_HZ - len(x), 0))) for x in own] for own in spans]
    tracks = [[x.double().numpy() for x in inverter.invert_together(p, RATE_HZ)] for p in padded]
    frames = [descriptors(waveform) for waveform in waveforms]
    fixed = [
        np.c_[[speech_measures(own) for own in spans], [movement(own) for own in tracks]],
        whisper_means(waveforms),
        np.stack([log_spectra(own) for own in tracks]),
    ]
    predicted = y.copy()
    for train, test in StratifiedGroupKFold(10).split(y, y, groups):
        inner = list(StratifiedGroupKFold(5).split(train, y[train], groups[train]))
        views = [*fixed, fisher_vectors(frames, train)]
        seen = [
            cross_val_predict(ridge(x), x[train], y[train], cv=inner, method="decision_function")
            for x in views
        ]
        new = [ridge(x).fit(x[train], y[train]).decision_function(x[test]) for x in views]
        fuser = LogisticRegression(class_weight="balanced").fit(np.column_stack(seen), y[train])
        predicted[test] = fuser.predict(np.column_stack(new))
    Path(result).write_text(json.dumps({"uar": balanced_accuracy_score(y, predicted)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
