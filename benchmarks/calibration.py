"""Do the p-values and the intervals keep their promises? All studies here are simulated.

python -m benchmarks.calibration [--studies 200] [--first-seed 0] [PATTERN ...]

A pattern such as "ratings*" chooses among the designs.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from torch import nn

from benchmarks.toy_studies import Columns, experiment, fold_loop, people, runs, table_of
from planum.core.vote import decide
from planum.core.workers import Workers
from planum.evaluation.protocols import Protocol
from planum.evaluation.results import result_of
from planum.heads.kernel import Ridge
from planum.training.network import Network, Recipe

PERMUTATIONS, BOOTSTRAPS = 99, 50
ONE_VIEW = {"views": {"a": Columns()}}
RIDGE = ONE_VIEW | {"head": Ridge()}
FUSED = {"protocol": Protocol(n_folds=5, n_inner=2)}


class Perceptron(Network):
    """One hidden layer, whose outputs go to the head."""

    def __init__(self, layout, n_outputs):
        super().__init__(
            layout, n_outputs, Recipe(epochs=6, batch_size=128, learning_rate=0.1, patience=None)
        )
        self.layers = nn.Sequential(nn.Linear(2, 16), nn.GELU(), nn.Linear(16, n_outputs))

    def forward(self, examples):
        return self.layers(examples)


@dataclass(frozen=True)
class Design:
    """``make(size, effect, seed)`` draws a study of so many subjects, or runs."""

    make: Callable
    size: int
    effect: float = 0.0
    settings: dict = field(default_factory=lambda: ONE_VIEW)


def beside_noise(size, effect, seed):
    noise = people("between", size, 0, seed)
    return people("between", size, effect, seed).assign(b_0=noise["b_0"], b_1=noise["b_1"])


def many_features(size, effect, seed):
    """Two samples of each person, with 100 features, of which ten hold the effect."""
    rng, subjects = np.random.default_rng(seed), np.arange(size).repeat(2)
    features = rng.normal(size=(size, 100))[subjects] + 0.5 * rng.normal(size=(2 * size, 100))
    features[:, :10] += effect * (subjects % 2)[:, None]
    return table_of(np.array(["A", "B"])[subjects % 2], subjects, a=features)


def acted(size, effect, seed):
    """Everyone acts four classes six times, each partly in a way of their own, in 40 features."""
    rng, (subjects, turns) = np.random.default_rng(seed), np.divmod(np.arange(24 * size), 24)
    shared = effect * np.eye(4, 40) * (1 + 0.25 * rng.normal(size=(size, 1, 1)))
    features = (shared + rng.normal(size=(size, 4, 40)))[subjects, turns % 4]
    features += 0.5 * rng.normal(size=(size, 40))[subjects] + rng.normal(size=features.shape)
    return table_of(np.array(list("ABCD"))[turns % 4], subjects, a=features)


between, within = partial(people, "between"), partial(people, "within", n_samples=20)
mixed, visits, ratings = (partial(people, d, n_samples=2) for d in ("mixed", "visits", "rating"))
NETWORK = {"views": {"a": Columns(candidates=(Perceptron,))}, "protocol": Protocol(n_folds=3)}
TREE = ONE_VIEW | {"head": DecisionTreeClassifier(max_depth=4), "protocol": Protocol(n_folds=5)}
UNDERFITTED = ONE_VIEW | {"head": SVC(C=1e-3, class_weight="balanced")}
LISTENERS = {"views": {"a": Columns(shared=True)}, "protocol": Protocol(n_folds=5)}
DESIGNS = {
    "between, 12, null": Design(between, 12),
    "between, 12, weak": Design(between, 12, 1.0),
    "between, 12, strong": Design(between, 12, 2.5),
    "between, 40, null": Design(between, 40),
    "between, 40, fused": Design(between, 40, 1.0, FUSED),
    "between, 40, fused, stronger": Design(between, 40, 1.2, FUSED),
    "between, 40, fused with noise": Design(beside_noise, 40, 1.0, FUSED),
    "between, 40, many features": Design(many_features, 40, 1.2),
    "visits, 24, null": Design(visits, 24),
    "mixed, 16, null": Design(mixed, 16),
    "within, 10, null": Design(within, 10),
    "within, 10, weak": Design(within, 10, 1.0),
    "within, 10, strong": Design(within, 10, 3.0),
    "within, 10, four classes": Design(acted, 10, 3.0),
    "ratings, 12, null": Design(ratings, 12, 0, RIDGE),
    "ratings, 24, weak": Design(ratings, 24, 0.5, RIDGE),
    "time series, 4 runs, null": Design(partial(runs, n_blocks=8), 4),
    "time series, 1 run, null": Design(partial(runs, n_blocks=24), 1),
    "stimuli, 2 listeners, null": Design(
        partial(runs, n_listeners=2, n_blocks=48, block=1, stimuli=True, step_s=8), 2, 0, LISTENERS
    ),
    "decision tree, 24, null": Design(between, 24, 0, TREE),
    "underfitted SVC, 12, null": Design(between, 12, 0, UNDERFITTED),
    "network, 24, null": Design(between, 24, 0, NETWORK),
}


def fitted(run, permutations, bootstraps):
    """An experiment's plan, its folds' results and its replicates, from one pass."""
    plan = run.plan()
    # The confounds' baselines take time, and play no part in any figure here.
    kept = {n: s for n, s in plan.stacker.systems.items() if not n.startswith("confound/")}
    plan = replace(plan, stacker=replace(plan.stacker, systems=kept))
    replicates = plan.resampling.replicates(permutations, bootstraps, run.seed)
    loop = fold_loop(run, replace(plan.stacker, replicates=replicates))
    return plan, [loop.fit(part) for part in plan.parts], replicates


def on_new_subjects(design, table, seed):
    """Train on the whole study, and give the main system's scores on 100 people drawn afresh."""
    new = design.make(100, design.effect, seed + 10**6)
    new[["id", "subject", "item"]] = "z" + new[["id", "subject", "item"]]
    run = experiment(pd.concat([table, new], ignore_index=True), seed=seed, **design.settings)
    plan = run.plan()
    rows = np.arange(len(plan.study))
    fold = replace(plan.folds[0], train=rows[: len(table)], test=rows[len(table) :])
    scores = fold_loop(run, plan.stacker).fit(fold).scores
    labels, headline = plan.study.labels[fold.test], plan.study.target.headline
    found = {name: headline(decide(own[0]), labels, 1) for name, own in scores.items()}
    row = {"truth": found[plan.main], "gain": found[plan.main] - found["a"]}
    if plan.study.target.classes and plan.study.one_label_per("subject"):
        means = new.assign(score=scores[plan.main][0, :, 1]).groupby(["label", "subject"])["score"]
        means = means.mean().reset_index()
        row["true AUC"] = roc_auc_score(means["label"], means["score"])
    return row


def one_study(job):
    name, seed = job
    design = DESIGNS[name]
    table = design.make(design.size, design.effect, seed)
    run = experiment(table, seed=seed, **design.settings)
    plan, refitted, replicates = fitted(run, PERMUTATIONS, BOOTSTRAPS)
    fixed = [replace(o, scores={name: s[:1] for name, s in o.scores.items()}) for o in refitted]
    row = {} if design.effect else {"truth": plan.study.target.chance, "true AUC": 0.5}
    if design.effect and seed % 2:  # Half of the studies fix the expected score well enough.
        row |= on_new_subjects(design, table, seed)
    for test, results in (("refitted", refitted), ("cheaper", fixed)):
        metrics = result_of(plan, results, replicates, run.views, run.settings).metrics
        main = metrics["systems"][plan.main]
        if main["test"]["refitted"] == (test == "refitted"):
            row |= {f"p, {test}": main["p_value"] <= 0.05, test: main["interval"]}
            if person := main.get("subject"):
                row[f"person's p, {test}"] = person["p_value"] <= 0.05
                row[f"AUC, {test}"] = person.get("auc_interval")
            for added in metrics["contributions"]:
                row[f"{added['view']} adds, {test}"] = added["p_holm"] < 0.05
    return row | {"score": main["sample"][metrics["metric"]]}


def summary(rows):
    """One design's rates. An interval should cover the score that is expected on new people."""
    table = pd.DataFrame(rows).dropna(axis=1, how="all")
    for test in table.columns.intersection(
        ["refitted", "cheaper", "AUC, refitted", "AUC, cheaper"]
    ):
        truth = table["true AUC" if "AUC" in test else "truth"].mean()
        low, high = np.array(table.pop(test).tolist()).T
        table[f"covered, {test}"] = (low <= truth) & (truth <= high)
        table[f"width, {test}"] = high - low
    return table.astype(float).mean()


def report(description, designs, study, summarise):
    """Run the designs that the command line chooses, and print a row for each."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options, rows = parser.parse_args(), {}
    for name in designs:
        if any(fnmatch(name, pattern) for pattern in options.patterns):
            jobs = [(name, options.first_seed + k) for k in range(options.studies)]
            rows[name] = summarise(Workers(options.jobs).map(study, jobs, name, processes=True))
    print(pd.DataFrame(rows.values(), rows).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    report(__doc__, DESIGNS, one_study, summary)
