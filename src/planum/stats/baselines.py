"""Systems that see no signal: one per confound or rival, and the mean rating."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from planum.core.inputs import Inputs, Layout
from planum.core.targets import Rating, Target
from planum.encoders.base import Flatten
from planum.heads.base import FittedHead, Head
from planum.heads.kernel import SVM, Ridge
from planum.stats.conditional import curve
from planum.stats.confounds import Alternative
from planum.stats.resampling import Resampling
from planum.training.system import ViewSystem

MEAN = "baseline/mean"

_HINT_P = 0.2


def baselines(resampling: Resampling, others: Sequence[Alternative]) -> dict[str, ViewSystem]:
    """``confound/NAME`` for each confound and rival, and for a rating ``baseline/mean``."""
    study, systems = resampling.study, {}
    is_rating = isinstance(study.target, Rating)
    n_units = np.mean(
        [len(set(resampling.units[study.column("observer") == name])) for name in study.observers]
    )
    head = Baseline(head=Ridge() if is_rating else SVM(), n_units=float(n_units), max_rows=2000)
    if is_rating:
        head.max_rows = None  # Its mean must be that of baseline/mean.
    for other in others:
        if other.kind != "column" and not other.marks_gaps:
            values = other.values
            if is_rating:
                values = np.where(np.isnan(values), np.nanmean(values, axis=0), values)
            systems[f"confound/{other.name}"] = _system(values, head)
    if is_rating:
        systems[MEAN] = _system(np.zeros((len(study), 1)), Ridge())
    return systems


@dataclass(frozen=True, eq=False)
class FittedBaseline:
    """A head's scores, or ``constant`` ones in the replicates where it does not ``speak``."""

    head: FittedHead
    speaks: np.ndarray
    constant: np.ndarray

    def scores(self, features: np.ndarray) -> np.ndarray:
        speaks, constant = self.speaks[:, None, None], self.constant[:, None]
        return np.where(speaks, self.head.scores(features), constant)


@dataclass(kw_only=True, eq=False)
class Baseline(Head):
    """A head that gives everyone one answer unless its training rows hint at a link to the label.

    Where groups are matched for sex, holding out a woman leaves her group short of women. A head
    that followed so faint a lead would get every person wrong.
    """

    head: Head
    n_units: float

    def solve(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        target: Target,
        scale_on: np.ndarray | None = None,
    ) -> FittedBaseline:
        terms = curve(features[:, 0])[:, :1] if features.shape[1] == 1 else features
        if features.shape[1] == 1 and self.n_units >= 24:
            terms = np.column_stack([terms, terms**2])
        design = np.column_stack([np.ones(len(terms)), terms])
        speaks, means = [], []
        for ideal, own in zip(target.ideal_scores(labels), weights, strict=True):
            means.append(np.average(ideal, axis=0, weights=own + 1e-12))
            root = np.sqrt(own)[:, None]
            wanted = root * (ideal - means[-1])
            slopes, _, rank, _ = np.linalg.lstsq(root * design, wanted)
            share = ((root * design @ slopes) ** 2).sum() / max((wanted**2).sum(), 1e-24)
            n_contrasts = max(target.n_outputs - 1, 1)
            needed = chdtri(max(rank - 1, 1) * n_contrasts, _HINT_P)
            speaks.append(self.n_units * n_contrasts * share > needed)
        constant = np.array(means) if isinstance(target, Rating) else np.zeros_like(means)
        fitted = self.head.solve(features, labels, weights, target)
        return FittedBaseline(fitted, np.array(speaks), constant)


def _system(values: np.ndarray, head: Head) -> ViewSystem:
    items = [row if np.isfinite(row).all() else None for row in values]
    return ViewSystem(Inputs(items, Layout(shape=values.shape[1:])), [Flatten], [head])
