"""Ordered classes, regressing out, and probabilities for new people. All studies are simulated.

python -m benchmarks.validation [middle|regress_out|probabilities] [--studies 200] [--first-seed 0]
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.toy_studies import experiment, fold_loop
from planum.core.calibration import Calibration
from planum.core.folds import Fold
from planum.heads.kernel import SVM
from planum.stats.calibration import calibration_slope
from planum.training.stacker import join_scores


def study(labels, features, n_samples=1, **covariates):
    """``features`` has a row per sample. Its two halves are the views."""
    half = features.shape[1] // 2
    names = [f"{view}_{k}" for view in "ab" for k in range(half)]
    people = pd.DataFrame({"label": np.array(list("ABC"))[labels], **covariates})
    people["subject"] = people["item"] = [f"s{k:04}" for k in range(len(labels))]
    rows = people.loc[people.index.repeat(n_samples)].reset_index(drop=True)
    rows = rows.assign(id=rows.index.map("u{:05}".format), observer="")
    return rows.join(pd.DataFrame(features, columns=names))


def new_scores(table, n_trained, **settings):
    """Each system's scores of the later rows, trained on the first ``n_trained``."""
    run = experiment(table, covariates=[], **settings)
    plan, rows = run.plan(), np.arange(len(table))
    fold = Fold(rows[:n_trained], rows[n_trained:], plan.folds[0].splitter)
    return {name: s[0] for name, s in fold_loop(run, plan.stacker).fit(fold).scores.items()}


def middle(seeds):
    """Recall of new people in three classes on a line, trained on 60.

    "fused" combines two views' scores. "joined" is one head on the features of both.
    """
    rows = []
    for seed in seeds:
        rng, labels = np.random.default_rng(seed), np.arange(360) % 3
        x = rng.normal(size=(360, 4)) + 0.9 * labels[:, None]
        for kernel in ("linear", "rbf"):
            found = {}
            for way, head in {
                "one versus one": SVM(kernel=kernel),
                "one versus all": SVM(kernel=kernel, one_versus_all=True),
            }.items():
                scores = new_scores(study(labels, x), 60, head=head)
                found |= {(name, way): scores[name].argmax(axis=1) for name in ("a", "fused")}
                joint = head.fit(x[:60], labels[:60]).decision_function(x[60:])
                found["joined", way] = joint.argmax(axis=1)
            for name, own in (("a", x[:, :2]), ("joined", x)):
                svc = make_pipeline(StandardScaler(), SVC(kernel=kernel)).fit(own[:60], labels[:60])
                found[name, "SVC"] = svc.predict(own[60:])
            for key, predicted in found.items():
                recalls = recall_score(labels[60:], predicted, average=None)
                rows.append([kernel, *key, recalls[1], recalls.mean()])
    table = pd.DataFrame(rows, columns=["kernel", "system", "way", "middle", "uar"])
    return table.groupby(["kernel", "system", "way"]).mean()


CONFOUNDED = {
    "site shifts the features": lambda x, site, label, rng: x + site,
    "site widens them": lambda x, site, label, rng: x * (1 + site),
    "sparse noise": lambda x, site, label, rng: x * (rng.random(x.shape) < 0.1),
    "skewed noise": lambda x, site, label, rng: np.exp(1.5 * x),
    "site shifts sparse ones": lambda x, site, label, rng: (x + site - 1.3).clip(0),
    "a true effect beside it": lambda x, site, label, rng: x + site + 0.6 * label,
}


def confounded_study(name, seed):
    """80% of each class is at its own two of four coded sites."""
    rng, labels = np.random.default_rng(seed), np.arange(360) % 2
    site = np.where(rng.random(360) < 0.8, labels, 1 - labels)
    x = CONFOUNDED[name](rng.normal(size=(360, 40)), site[:, None], labels[:, None], rng)
    return study(labels, x, site=1 + site + 2 * rng.integers(2, size=360)), labels


def regress_out(seeds):
    """UAR on new people, trained on 60."""
    rows = []
    for name, seed in product(CONFOUNDED, seeds):
        table, labels = confounded_study(name, seed)
        for way, columns in (("plain", []), ("regress_out", ["site"])):
            scores = new_scores(table, 60, regress_out=columns)["fused"]
            rows.append([name, way, (scores.argmax(axis=1) == labels[60:]).mean()])
    table = pd.DataFrame(rows, columns=["features", "way", "uar"])
    return table.pivot_table("uar", "features", "way", ["mean", "std"], sort=False)


#: The classes in turn, the features per view, and the step between classes in each feature.
PEOPLE = {
    "weak": ([0, 1], 2, 0.5),
    "moderate": ([0, 1], 2, 0.9),
    "strong": ([0, 1], 2, 1.5),
    "40 features": ([0, 1], 20, 0.4),
    "one in four": ([0, 0, 0, 1], 2, 0.9),
    "three classes": ([0, 1, 2], 2, 0.9),
}


def held_out_and_new(design, seed):
    """The scores and labels of 60 people in cross-validation, and of 300 new ones."""
    (turns, width, step), rng = PEOPLE[design], np.random.default_rng(seed)
    labels = np.resize(turns, 360)
    traits = (rng.normal(size=(360, 2 * width)) + step * labels[:, None]).repeat(3, axis=0)
    table = study(labels, traits + rng.normal(size=traits.shape), n_samples=3)
    run = experiment(table[:180], covariates=[], seed=seed)
    plan = run.plan()
    results = [fold_loop(run, plan.stacker).fit(part) for part in plan.parts]
    scores = np.r_[join_scores(results, 180)["fused"][0], new_scores(table, 180)["fused"]]
    scores = scores.reshape(360, 3, -1).mean(axis=1, dtype=float)
    return scores[:60], labels[:60], scores[60:], labels[60:]


def probabilities(seeds):
    """The calibration slope for new people: of all studies pooled, and of single ones."""
    rows = {}
    for design in PEOPLE:
        stated = []
        for seed in seeds:
            scores, labels, new, truth = held_out_and_new(design, seed)
            stated.append(Calibration.fit(scores, labels).probabilities(new))
        slopes = np.array([calibration_slope(each, truth) for each in stated], dtype=float)
        rows[design] = {
            "auc": np.mean([roc_auc_score(truth == truth.max(), each[:, -1]) for each in stated]),
            "pooled": calibration_slope(np.concatenate(stated), np.tile(truth, len(seeds))),
            **dict(
                zip(["25%", "median", "75%"], np.nanpercentile(slopes, [25, 50, 75]), strict=True)
            ),
        }
    return pd.DataFrame(rows).T


BENCHMARKS = {"middle": middle, "regress_out": regress_out, "probabilities": probabilities}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", choices=BENCHMARKS)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    for name in [options.name] if options.name else BENCHMARKS:
        found = BENCHMARKS[name](range(options.first_seed, options.first_seed + options.studies))
        print(found.round(3).to_string(), flush=True)
