"""Baselines that see no signal: a study's nuisances, its covariates, and the mean rating."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from planum.core.covariates import Coding
from planum.core.inputs import Inputs, Layout
from planum.core.study import Study
from planum.encoders.base import Flatten
from planum.heads.base import Head
from planum.heads.kernel import SVM, Ridge
from planum.views.base import Branch

USUAL_COVARIATES = ("age", "sex", "site", "medication")


def baselines(
    study: Study, covariates: Sequence[str] | None, target: str | None
) -> dict[str, Branch]:
    """A branch for each quantity that varies. Without ``covariates``, the usual ones are sought."""
    if covariates is None:
        covariates = [c for c in USUAL_COVARIATES if c in study.covariates and c != target]
    head = SVM(max_rows=2000) if study.classes else Ridge()
    branches = {}
    for table, columns in (
        (study.nuisances, study.nuisances.columns),
        (study.covariates, covariates),
    ):
        for column in columns:
            values = Coding.of(table, [column]).matrix(table)
            known = values[np.isfinite(values).all(axis=1)]
            if len(known) and not np.allclose(known, known[0], rtol=1e-3, atol=0):
                branches[f"confound/{column}"] = _branch(values, head)
    if not study.classes:
        branches["baseline/mean"] = _branch(np.zeros((len(study), 1)), head)
    return branches


def _branch(values: np.ndarray, head: Head) -> Branch:
    items = [row if np.isfinite(row).all() else None for row in values]
    return Branch(Inputs(items, Layout(shape=values.shape[1:])), [partial(Flatten)], [head])
