"""Baselines that see no signal: measured confounds, covariates, and the mean rating."""

from collections.abc import Sequence

import numpy as np

from planum.core.covariates import Regressors
from planum.core.inputs import Inputs, Layout
from planum.core.study import Study
from planum.core.targets import Rating
from planum.encoders.base import Flatten
from planum.heads.base import Head
from planum.heads.kernel import SVM, Ridge
from planum.training.system import ViewSystem

USUAL_COVARIATES = ("age", "sex", "site", "medication")


def baselines(
    study: Study, covariates: Sequence[str] | None, target: str | None
) -> dict[str, ViewSystem]:
    """A system for each quantity that varies. Without ``covariates``, the usual ones are sought."""
    if covariates is None:
        covariates = [c for c in USUAL_COVARIATES if c in study.covariates and c != target]
    is_rating = isinstance(study.target, Rating)
    head = Ridge() if is_rating else SVM(max_rows=2000)
    systems = {}
    for table, columns in (
        (study.confounds, study.confounds.columns),
        (study.covariates, covariates),
    ):
        for column in columns:
            values = Regressors.of(table, [column]).matrix(table)
            known = values[np.isfinite(values).all(axis=1)]
            if len(known) and not np.allclose(known, known[0], rtol=1e-3, atol=0):
                systems[f"confound/{column}"] = _baseline(values, head)
    if is_rating:
        systems["baseline/mean"] = _baseline(np.zeros((len(study), 1)), head)
    return systems


def _baseline(values: np.ndarray, head: Head) -> ViewSystem:
    items = [row if np.isfinite(row).all() else None for row in values]
    return ViewSystem(Inputs(items, Layout(shape=values.shape[1:])), [Flatten], [head])
