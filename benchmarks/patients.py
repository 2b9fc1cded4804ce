"""``experiment=clinical`` on four open sets, beside two usual scripts on the same folds.

    python -m benchmarks.patients [--seeds 3] [--shuffled 20] [--sets als svd] [SETTING=VALUE ...]

A score is per person: AUC, or r for fluency. The peers average each person's features, with
silence trimmed from the clips' ends. They need the opensmile and encoders extras.
"""

import argparse
import tempfile
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from hydra import compose, initialize_config_dir
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from benchmarks.data import DATA
from planum.cli.settings import build
from planum.core.resources import shipped
from planum.io.workspace import Workspace
from planum.studies.interviews import Interviews
from planum.views.opensmile import OpenSmileView
from planum.views.speech_encoder import SpeechEncoderView

SETS = {"torgo": "label", "als": "label", "svd": "label", "speechocean": "fluency"}
PENALTIES = np.logspace(0, 5, 11)


def experiment(name, settings):
    rating = SETS[name] != "label"
    overrides = [
        "experiment=clinical",
        f"data.manifest={DATA / name / 'manifest.csv'}",
        f"data.target={SETS[name]}",
        f"data.regression={rating}",
        "statistics.permutations=0",
        "statistics.bootstraps=0",
        *settings,
    ]
    with initialize_config_dir(str(shipped("conf")), version_base="1.3"):
        config = compose("config", overrides, return_hydra_config=True)
    HydraConfig.instance().set_config(config)
    return build(OmegaConf.masked_copy(config, [key for key in config if key != "hydra"]), "job")


@contextmanager
def manifest_of(name, table):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "manifest.csv"
        table.assign(audio=[DATA / name / own for own in table["audio"]]).to_csv(path, index=False)
        yield path


def by_person(result, system):
    """Each person's mean label, mean score and fold."""
    rows, classes = result.predictions.samples(system), result.predictions.classes
    label = rows["label"] == classes[1] if classes else rows["label"]
    values = rows[f"score_{classes[1]}" if classes else "predicted"]
    table = pd.DataFrame({"label": label, "score": values, "fold": rows["fold"]}, dtype=float)
    return table.groupby(rows["subject"]).mean()


def score(labels, scores):
    if labels.nunique() == 2:
        return roc_auc_score(labels, scores)
    return np.corrcoef(labels, scores)[0, 1]


@cache
def peer_features(name, cache_dir):
    """eGeMAPS, and Whisper base's last layer, of each clip, averaged per person."""
    workspace, found = Workspace.at(cache_dir), {}
    with manifest_of(name, pd.read_csv(DATA / name / "manifest.csv")[["subject", "audio"]]) as path:
        study = Interviews(manifest=path, target=None).load(workspace)
    for peer, view in {
        "eGeMAPS, RBF SVM": OpenSmileView(feature_set="eGeMAPSv02"),
        "Whisper, linear": SpeechEncoderView(model="openai/whisper-base"),
    }.items():
        inputs = view.inputs(peer, study, workspace)
        rows = np.flatnonzero(inputs.present)
        values = pd.DataFrame([np.atleast_2d(array)[-1] for array in inputs.read(rows)])
        found[peer] = values.groupby(study.column("subject")[rows]).mean()
    return found


def peer_score(peer, features, people):
    labels, folds = people["label"], PredefinedSplit(people["fold"].astype(int))
    if labels.nunique() == 2:
        models = SVC(class_weight="balanced"), RidgeClassifierCV(PENALTIES, class_weight="balanced")
        method = "decision_function"
    else:
        models, method = (SVR(), RidgeCV(PENALTIES)), "predict"
        labels = (labels - labels.mean()) / labels.std()
    pipeline = make_pipeline(StandardScaler(), models["linear" in peer])
    x = features.loc[people.index].to_numpy()
    return score(labels, cross_val_predict(pipeline, x, labels, cv=folds, method=method))


def compare(name, seed, settings, peers):
    run = experiment(name, [*settings, f"seed={seed}"])
    result = run.run()
    systems = [s for s in (*run.views, "fused") if s in result.metrics["systems"]]
    people = {system: by_person(result, system) for system in systems}
    row = {system: score(own["label"], own["score"]) for system, own in people.items()}
    main = people[result.metrics["main"]]
    for peer, features in peer_features(name, run.cache_dir).items() if peers else ():
        row[peer] = peer_score(peer, features, main)
    return row | {"people kept": len(main)}


def shuffled(name, seed, settings):
    """The main system's score where each person has another's labels."""
    table, target = pd.read_csv(DATA / name / "manifest.csv"), SETS[name]
    people = table.groupby("subject")[target].agg("first" if target == "label" else "mean")
    people[:] = np.random.default_rng(seed).permutation(people)
    with manifest_of(name, table.assign(**{target: table["subject"].map(people)})) as path:
        return compare(name, seed, [*settings, f"data.manifest={path}"], peers=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seeds", type=int, default=3, help="how many ways to deal the folds")
    parser.add_argument("--shuffled", type=int, default=0, help="instead, so many null studies")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("settings", nargs="*")
    options = parser.parse_intermixed_args()
    job = shuffled if options.shuffled else partial(compare, peers=not options.no_peers)
    runs = {
        (name, seed): job(name, seed, options.settings)
        for name in options.sets
        for seed in range(options.shuffled or options.seeds)
    }
    by_set = pd.DataFrame(runs).T.groupby(level=0, sort=False)
    print(by_set.mean().T.assign(mean=lambda table: table.mean(axis=1)).round(3))
    if options.shuffled:
        print("Standard errors", by_set.sem().T.round(3), sep="\n")


if __name__ == "__main__":
    main()
