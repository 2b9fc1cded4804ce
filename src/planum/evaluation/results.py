"""The folds' results, put back together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from planum.core.errors import PlanumError
from planum.core.folds import fold_numbers
from planum.core.predictions import Predictions
from planum.core.replicates import Replicates
from planum.core.result import Method, Result
from planum.core.spec import in_words
from planum.evaluation.centring import centring_sentences
from planum.evaluation.plan import Plan
from planum.report.summary import summarise
from planum.report.wording import uncited
from planum.stats.metrics import score_systems
from planum.training.stacker import FoldResult, join_scores
from planum.views.base import View


def result_of(
    plan: Plan,
    results: Sequence[FoldResult],
    replicates: Replicates,
    views: Mapping[str, View],
    settings: Mapping[str, Any],
) -> Result:
    """From the results of the plan's parts."""
    study, stacker = plan.study, plan.stacker
    joined = join_scores(results, len(study))
    scores = {n: joined[n] for n in (*plan.systems, *stacker.fusions, *stacker.systems)}
    partial = _unscored_classes(plan, scores)
    whole = {name: own for name, own in scores.items() if name not in partial}
    predictions = Predictions.of(study, whole, study.target, fold_numbers(plan.folds))
    methods = {n: _method(plan, n, views[s.view], results) for n, s in plan.systems.items()}
    unscored = [
        f"{name} has no score of its own: too few subjects in class {label} have it."
        for name, label in partial.items()
        if name in plan.systems
    ]
    metrics = {
        "format": 1,
        "experiment": settings["name"],
        "simulated": study.simulated,
        "main": plan.main,
        "metric": study.target.metric,
        "chance": study.target.chance,
        "classes": list(study.target.classes),
        "protocol": {
            "held_out": plan.folds[0].grouping.name,
            "folds": len(plan.folds),
            "inner_folds": plan.workload.n_inner,
            "gap_s": plan.folds[0].splitter.gap_s if study.is_time_series else None,
        },
        **score_systems(
            whole, predictions, plan.resampling, replicates, stacker.fusions, plan.main, plan.others
        ),
        "notes": [*plan.notes, *unscored],
        "shortcuts": settings["shortcuts"],
    }
    for name, system in metrics["systems"].items():
        if name in results[0].weights:
            weights = np.mean([result.weights[name] for result in results], axis=0)
            system["weights"] = dict(zip(stacker.fusions[name], weights.tolist(), strict=True))
        elif name in methods and plan.systems[name].n_candidates > 1:
            choices = methods[name].choices.items()
            system["chosen"] = {uncited(" with ".join(pair)): count for pair, count in choices}
    return Result(
        study=study,
        predictions=predictions,
        metrics=metrics | {"summary": [*summarise(metrics), *centring_sentences(study)]},
        qc=plan.qc,
        settings=settings,
        inputs={name: system.inputs for name, system in plan.systems.items()},
        methods=methods,
        fusion=in_words(stacker.fusion),
        features={name: system.fixed[0] for name, system in plan.systems.items() if system.fixed},
        explanations=_mean_explanations(plan, results),
    )


def _unscored_classes(plan: Plan, scores: Mapping[str, np.ndarray]) -> dict[str, str]:
    """Systems that scored nobody in some class, whose UAR would mislead, and that class."""
    lacking, labels = {}, plan.study.column("label")
    for name, own in scores.items():
        scored = set(labels[np.isfinite(own[0, :, 0])])
        if (lost := set(plan.study.target.classes) - scored) or not scored:
            # A view that one class lacks scores nobody, so name the class that has the least of it.
            has = plan.systems[name].inputs.present if name in plan.systems else slice(None)
            lacking[name] = min(sorted(lost), key=Counter(labels[has]).__getitem__, default="")
    if plan.main in lacking:
        raise PlanumError(
            f"Too few subjects in class {lacking[plan.main]!r} have usable {plan.main} samples. "
            "Run planum check to see what was left out."
        )
    return lacking


def _method(plan: Plan, name: str, view: View, results: Sequence[FoldResult]) -> Method:
    system, n_outputs = plan.systems[name], plan.study.target.n_outputs
    encoders = [make(system.inputs.layout, n_outputs) for make in system.encoders]
    chosen = Counter(tuple(result.chosen[name]) for result in results).most_common()
    choices: Counter[tuple[str, str]] = Counter()
    for (encoder, head), count in chosen:
        phrase = encoders[encoder].phrase
        choices[in_words(system.encoders[encoder], phrase), in_words(system.heads[head])] += count
    return Method(
        view=view.in_words(),
        choices=choices,
        standardised=all(system.heads[head].standardise for (_, head), _ in chosen),
        names=encoders[0].feature_names(),
        bands=getattr(encoders[0], "bands", ()) if system.fixed and len(encoders) == 1 else (),
    )


def _mean_explanations(plan: Plan, results: Sequence[FoldResult]) -> dict[str, dict[str, Any]]:
    """Over the held-out rows."""
    means: dict[str, dict[str, Any]] = {}
    for name, system in plan.systems.items():
        for result in results:
            for kind, total in result.explanations.get(name, {}).items():
                own = means.setdefault(name, {})
                own[kind] = own.get(kind, 0) + total / system.inputs.present.sum()
    return means
