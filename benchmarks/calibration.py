"""Do the p-values and the intervals keep their promises? All studies here are simulated.

python -m benchmarks.calibration [N_STUDIES]
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.toy_studies import Columns, experiment, fold_loop, people, runs
from planum.core.workers import Workers
from planum.evaluation.protocols import Protocol
from planum.evaluation.results import result_of
from planum.heads.kernel import Ridge

PERMUTATIONS, BOOTSTRAPS = 99, 50
LISTENERS = {
    "views": {"a": Columns(shared=True), "b": Columns()},
    "protocol": Protocol(n_folds=5, n_inner=2),
}
DESIGNS = {
    "between, 12 subjects": (lambda seed: people("between", 12, 0, seed), {}),
    "between, 10 subjects in 5 folds": (
        lambda seed: people("between", 10, 0, seed),
        {"protocol": Protocol(n_folds=5)},
    ),
    "between, 40 subjects": (lambda seed: people("between", 40, 0, seed), {}),
    "mixed, 16 subjects": (lambda seed: people("mixed", 16, 0, seed, 2), {}),
    "repeated visits, 24 subjects": (lambda seed: people("visits", 24, 0, seed, 2), {}),
    "ratings, 24 subjects": (lambda seed: people("rating", 24, 0, seed, 2), {"head": Ridge()}),
    "time series, 4 runs": (lambda seed: runs(4, 0, seed, n_blocks=8), {}),
    "time series, 1 run": (lambda seed: runs(1, 0, seed, n_blocks=24), {}),
    "stimuli, 2 listeners": (
        lambda seed: runs(2, 0, seed, 2, 48, 1, stimuli=True, step_s=8),
        LISTENERS,
    ),
}
EFFECTS = [(12, 0.0), (12, 1.0), (12, 2.0), (40, 0.0), (40, 1.0)]


def both_tests(table, seed, permutations, bootstraps, **settings):
    """The fused system's metrics with refitting and without, from one pass over the folds."""
    run = experiment(table, seed=seed, **settings)
    plan = run.plan()
    replicates = plan.resampling.replicates(permutations, bootstraps, seed)
    loop = fold_loop(run, replace(plan.stacker, replicates=replicates))
    refitted = [loop.fit(part) for part in plan.parts]
    fixed = [replace(o, scores={name: s[:1] for name, s in o.scores.items()}) for o in refitted]
    return [
        result_of(plan, results, replicates, run.views, run.settings).metrics["systems"]["fused"]
        for results in (refitted, fixed)
    ]


def null_study(job):
    design, seed = job
    make, settings = DESIGNS[design]
    refitted, fixed = both_tests(make(seed), seed, PERMUTATIONS, 0, **settings)
    score = refitted["sample"].get("uar", refitted["sample"].get("r"))
    return design, score, refitted["p_value"] <= 0.05, fixed["p_value"] <= 0.05


def covered_study(job):
    n_subjects, effect, seed = job
    table = people("between", n_subjects, effect, seed)
    intervals = [system["interval"] for system in both_tests(table, seed, 0, BOOTSTRAPS)]
    return n_subjects, effect, uar_on_new_subjects(table, effect, seed), *np.ravel(intervals)


def uar_on_new_subjects(table, effect, seed):
    """Train on the whole study, and score 200 people drawn afresh."""
    new = people("between", 200, effect, seed + 10**6)
    new[["id", "subject", "item"]] = "z" + new[["id", "subject", "item"]]
    run = experiment(pd.concat([table, new], ignore_index=True), seed=seed)
    plan = run.plan()
    rows = np.arange(len(plan.study))
    fold = replace(plan.folds[0], train=rows[: len(table)], test=rows[len(table) :])
    scores = fold_loop(run, plan.stacker).fit(fold).scores["fused"][0]
    right = scores.argmax(axis=1) == (new["label"] == "B")
    return right.groupby(new["label"]).mean().mean()


def tests(n_studies, workers):
    jobs = [(design, seed) for design in DESIGNS for seed in range(n_studies)]
    nulls = workers.map(null_study, jobs, "Null studies", processes=True)
    nulls = pd.DataFrame(
        nulls, columns=["design", "mean score", "p <= 0.05, refitted", "p <= 0.05, cheaper"]
    )
    print(nulls.groupby("design", sort=False).mean().round(3).to_string(), flush=True)


def intervals(n_studies, workers):
    jobs = [(*setting, seed) for setting in EFFECTS for seed in range(n_studies)]
    rows = workers.map(covered_study, jobs, "Intervals", processes=True)
    table = pd.DataFrame(
        rows, columns=["subjects", "effect", "uar", "low", "high", "low_c", "high_c"]
    )
    truth = table.groupby(["subjects", "effect"])["uar"].transform("mean")
    for name, low, high in (("refitted", "low", "high"), ("cheaper", "low_c", "high_c")):
        table[f"covered, {name}"] = truth.between(table[low], table[high])
        table[f"width, {name}"] = table.pop(high) - table.pop(low)
    print(table.groupby(["subjects", "effect"]).mean().round(3).to_string(), flush=True)


if __name__ == "__main__":
    for benchmark in (intervals, tests):
        benchmark(int(sys.argv[1]) if len(sys.argv) > 1 else 200, Workers())
