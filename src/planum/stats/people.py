"""Scores with the person as the unit: each subject is judged once, by their mean score."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from planum.core.replicates import Replicates
from planum.core.targets import Classes
from planum.core.vote import decide, pool
from planum.report.wording import control_first
from planum.stats.resampling import Resampling
from planum.stats.statistics import ResampledScore


def subject_metrics(
    scores: np.ndarray, tested: np.ndarray, resampling: Resampling, replicates: Replicates
) -> dict[str, Any] | None:
    """A system's ``subject``; None where people have no one class, or all have one mean rating.

    ``tested`` is what the statistics use: the ``scores``, which for a rating are centred.
    """
    study = resampling.study
    target, subjects = study.target, study.codes("subject")
    if study.is_time_series or (target.classes and not study.one_label_per("subject")):
        return None
    n = subjects.max() + 1
    means = pool(tested, subjects, n)
    score = ResampledScore.of(decide(means), subjects, resampling, replicates)
    if not target.classes:
        labels = pool(replicates.labels[..., None], subjects, n)[..., 0]
        if np.ptp(labels[0]) < 1e-9:
            return None
        own = score.replicates
        score = replace(score, replicates=Replicates(labels, own.counts, own.n_permutations))

    scored = score.scored
    predicted = decide(pool(scores[:1].astype(np.float64), subjects, n))[0]
    columns = {"label": score.replicates.labels[0], "predicted": predicted}
    rows = pd.DataFrame({name: target.decode(values[scored]) for name, values in columns.items()})
    found = target.metrics(rows) | {"interval": score.interval()}
    if not isinstance(target, Classes):
        return found | {"r_centred": score.observed, "p_value": score.p_value()}
    if rows["label"].nunique() < 2:
        return found
    area = replace(score, predicted=means, measure=target.auc, chance=0.5)
    found |= {"auc": area.observed, "auc_interval": area.interval(), "p_value": area.p_value()}
    return found | _rates(target, np.array(found["confusion"]), score)


def _rates(target: Classes, confusion: np.ndarray, score: ResampledScore) -> dict[str, Any]:
    """Sensitivity and specificity. With several classes, all but the control are positive."""
    control = target.classes.index(control_first(target.classes)[0])
    is_case = np.arange(target.n_outputs) != control
    found: dict[str, Any] = {"control": target.classes[control]}
    for name, side in (("sensitivity", is_case), ("specificity", ~is_case)):
        n = int(confusion[side].sum())
        rate, ends = float(confusion[side][:, side].sum() / n) if n else None, None
        if rate is not None and score.replicates.n_bootstraps:
            ends = target.interval(rate, rate * (1 - rate) / n, n, 1.96)
        found |= {name: rate, f"{name}_interval": ends}
    return found
