"""External validation: a stored model's scores of new people, against their labels."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from planum.core.covariates import levels_of
from planum.core.predictions import IN_TRAINING, UNLIKE, Predictions
from planum.core.result import Result
from planum.core.study import Study
from planum.core.targets import Target
from planum.evaluation.overlap import UNCHECKED, Overlap
from planum.io.cells import listing, name_key
from planum.report.summary import summarise
from planum.stats.calibration import calibration_metrics
from planum.stats.confounds import alternatives, usual_covariates
from planum.stats.metrics import score_systems
from planum.stats.resampling import Resampling

log = logging.getLogger(__name__)

_PERMUTATIONS, _BOOTSTRAPS = 1000, 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class _NewStudy(Study):
    """It has the model's classes, even those that nobody in it belongs to."""

    trained_on: Target

    @property
    def target(self) -> Target:
        return self.trained_on


def validate(
    study: Study,
    scores: Mapping[str, np.ndarray],
    predictions: Predictions,
    *,
    target_column: str,
    covariates: Sequence[str] | None,
    regressed_out: Sequence[str],
    overlap: Overlap | None,
    warnings: Sequence[str],
) -> Result | None:
    """Judge the rows that have a label and are new; None if there are none.

    The main system comes first in ``scores``. ``overlap`` is None where it could not be checked.
    """
    target, (main, *members) = predictions.target, scores
    labels, foreign = _labels(study.table["label"], target, target_column)
    is_new = ~overlap.rows if overlap else True
    rows = np.flatnonzero(labels.notna() & np.isfinite(scores[main][0, :, 0]) & is_new)
    if not len(rows):
        if foreign:
            log.warning(foreign)
        return None

    def kept(table: pd.DataFrame) -> pd.DataFrame:
        return table.reindex(rows).reset_index(drop=True)

    # The column that the labels came from is no covariate.
    copies = ["original_label", "trial_type"] if target_column == "label" else []
    new = _NewStudy(
        table=kept(study.table.assign(label=labels)),
        covariates=kept(study.covariates.drop(columns=copies, errors="ignore")),
        confounds=kept(study.confounds),
        simulated=study.simulated,
        trained_on=target,
    )
    if not new.is_time_series:
        new = replace(new, table=new.table.assign(item=_stretches(new.table)))
    scores = {name: own[:, rows] for name, own in scores.items()}
    table = Predictions.of(new, scores, target, np.full(len(new), "")).table
    judged = replace(predictions, table=table)
    resampling, varies = Resampling.of(new), new.table["label"].nunique() > 1
    replicates = resampling.replicates(_PERMUTATIONS if varies else 0, _BOOTSTRAPS, seed=0)
    fusions = {main: [name for name in members if name in judged.systems]} if members else {}
    named, unchecked = _confounds(new, covariates or (), target_column)
    others = alternatives(new, named, target_column, regressed_out)
    metrics: dict[str, Any] = {
        "format": 1,
        "experiment": "External validation",
        "simulated": study.simulated,
        "main": main,
        "metric": target.metric,
        "chance": target.chance,
        "classes": list(target.classes),
        "protocol": None,
        **score_systems(scores, judged, resampling, replicates, fusions, main, others),
        "calibration": calibration_metrics(judged, main),
        IN_TRAINING: int(overlap.rows.sum()) if overlap else None,
        "notes": list(study.notes),
        "shortcuts": [],
    }
    if UNLIKE in predictions.table:
        metrics[UNLIKE] = int((predictions.samples(main)[UNLIKE] != "").sum())
    summary = [*summarise(metrics), *warnings, *filter(None, [unchecked, foreign])]
    if caution := overlap.warning(study) if overlap else UNCHECKED:
        summary.insert(1 if metrics["verdict"] else 0, caution)
    metrics["summary"] = summary
    return Result(study=new, predictions=judged, metrics=metrics, qc=study.qc)


def _confounds(study: Study, named: Sequence[str], target: str) -> tuple[list[str], str]:
    """The usual ones and those ``named`` in training; and a sentence on any that are absent."""
    has = [name for name in named if name in study.covariates or name in study.confounds]
    names = list(dict.fromkeys([*has, *usual_covariates(study, target)]))
    if lacking := [name for name in named if name not in has]:
        return names, (
            f"The training run was checked for {listing(lacking)}, which this manifest lacks. "
            "The verdict does not allow for that."
        )
    return names, ""


def _stretches(table: pd.DataFrame) -> pd.Series:
    """The items, cut where the label changes, since a permutation gives each item one label.

    Read without labels, a new listener's whole run is one item.
    """
    before = table.groupby("item")["label"].shift()
    number = (table["label"] != before).groupby(table["item"]).cumsum()
    return table["item"].mask(number > 1, table["item"].astype(str) + "/" + number.astype(str))


def _labels(given: pd.Series, target: Target, column: str) -> tuple[pd.Series, str]:
    """As the model spells them, or else missing; and a sentence on those that it does not know."""
    names = levels_of(given)
    if target.classes:
        keys = levels_of(pd.Series(target.classes)).map(name_key)
        labels = names.map(name_key).map(dict(zip(keys, target.classes, strict=True)))
    else:
        labels = pd.to_numeric(given, errors="coerce").astype(float)
    foreign = given[labels.isna() & (names != "")].astype(str)
    if foreign.empty:
        return labels, ""
    return labels, (
        f"The metrics leave out {len(foreign):,} of {len(given):,} samples, whose {column} is "
        f"{listing(foreign.unique())}. The model knows {listing(target.classes) or 'numbers'}."
    )
