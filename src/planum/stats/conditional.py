"""Whether held-out scores still follow the label once something else is known.

The test is of a partial correlation, among the units that bear labels. It refits nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, stdtr
from scipy.stats import rankdata

from planum.core.vote import pool
from planum.stats.resampling import Resampling

_TINY = 1e-9


@dataclass(frozen=True)
class Partial:
    """A partial correlation over ``n`` units, and its one-sided p-value."""

    r: float
    p_value: float
    n: int


@dataclass(frozen=True)
class Association:
    """How far something alone predicts the label.

    Attributes
    ----------
    share
        Of the label's variance, adjusted for the number of terms. Among several classes, it is
        that of the class that is best told from the rest.
    best
        The number of that class.
    """

    share: float
    p_value: float
    best: int


@dataclass(frozen=True, eq=False)
class Units:
    """The things that each bear one label: subjects, or else visits, recordings or blocks.

    Attributes
    ----------
    codes
        Each row's unit.
    labels
        ``(unit, output)``: the scores of a perfect system.
    clusters
        Each unit's subject or block. Units of one cluster are not independent.
    classes
        The outputs' names. A rating has none.
    """

    codes: np.ndarray
    labels: np.ndarray
    clusters: np.ndarray
    classes: tuple[str, ...] = ()

    @classmethod
    def of(cls, resampling: Resampling, codes: np.ndarray | None = None) -> "Units":
        study = resampling.study
        codes = resampling.units if codes is None else codes
        first = np.unique(codes, return_index=True)[1]
        labels = pool(study.target.ideal_scores(study.labels)[None], codes, len(first))[0]
        return cls(codes, labels, resampling.draws[first], study.target.classes)

    def __len__(self) -> int:
        return len(self.labels)

    def means(self, values: np.ndarray) -> np.ndarray:
        """``(row, column)`` to ``(unit, column)``; NaN where none of a unit's rows has a value."""
        return pool(values[None].astype(float), self.codes, len(self))[0]

    def association(
        self, terms: np.ndarray, given: Sequence[np.ndarray] = ()
    ) -> Association | None:
        """An F test of ``(unit, term)`` against the label; None where there is nothing to test.

        It is of what the ``given`` terms, which have no gaps, leave of both.
        """
        known = np.isfinite(terms).all(axis=1)
        if known.sum() < 3:
            return None
        removed = _span(np.column_stack([np.empty((len(self), 0)), *given])[known])
        labels, terms = (_residuals(each[known], removed) for each in (self.labels, terms))
        span, totals = _span(terms), (labels**2).sum(axis=0)
        n, n_terms = len(labels) - removed.shape[1], span.shape[1]
        n_contrasts = max((totals > _TINY).sum() - 1, 1)
        if not n_terms or n - n_terms < 2 or totals.max() < _TINY:
            return None
        fitted = span @ (span.T @ labels)
        explained = (fitted**2).sum(axis=0)
        shares = explained / totals.clip(_TINY)

        # Units of one cluster that say the same thing count as fewer.
        products = _centred((fitted * labels).sum(axis=1))
        by_cluster = np.bincount(self.clusters[known], products)
        repeats = max((by_cluster**2).sum() / max((products**2).sum(), _TINY), 1)
        if np.allclose(fitted, self._cluster_means(fitted, known)):
            repeats = len(labels) / len(np.unique(self.clusters[known]))
        freedom = max(n / repeats - n_terms - 1, 1)
        left = max(totals.sum() - explained.sum(), _TINY * totals.sum())
        ratio = explained.sum() / n_terms / (left / freedom)
        return Association(
            share=float(np.clip(1 - (1 - shares.max()) * (n - 1) / (n - n_terms - 1), 0, 1)),
            p_value=float(fdtrc(n_terms * n_contrasts, freedom * n_contrasts, ratio)),
            best=int(shares.argmax()),
        )

    def partial(
        self, scores: np.ndarray, given: Sequence[np.ndarray] = (), *, within: bool = False
    ) -> Partial | None:
        """Of ``(unit, output)`` scores with the label, given some ``(unit, term)`` arrays.

        ``within`` also removes each cluster's mean. None means that too little is left to test.
        """
        terms = np.column_stack([np.empty((len(self), 0)), *given])
        known = np.isfinite(np.column_stack([scores, terms])).all(axis=1)
        if within:
            known &= np.bincount(self.clusters, known)[self.clusters] > 1
        if known.sum() < 4:
            return None
        scores, labels, terms = scores[known], self.labels[known], terms[known]
        if scores.shape[1] > 1:
            scores, labels = (each - each.mean(axis=1, keepdims=True) for each in (scores, labels))
        sizes = [(_centred(each) ** 2).sum() for each in (scores, labels)]
        clusters = np.unique(self.clusters[known], return_inverse=True)[1]
        n, n_clusters = len(labels), clusters.max() + 1
        if within:
            scores, labels, terms = (
                each - self._cluster_means(each, known) for each in (scores, labels, terms)
            )
        span = _span(terms)
        scores, labels = (_residuals(each, span) for each in (scores, labels))
        freedom = n - span.shape[1] - 1 - (n_clusters if within else 1)
        score_size, label_size = (scores**2).sum(), (labels**2).sum()
        if freedom < 2 or n_clusters < 2 or label_size <= _TINY * sizes[1]:
            return None
        if score_size <= _TINY * sizes[0]:
            return Partial(0.0, 1.0, n)

        # The larger of the usual variance, and one that allows for clusters and unequal spread.
        total = (scores * labels).sum()
        errors = scores - total / label_size * labels
        usual = ((errors.T @ errors) * (labels.T @ labels)).sum() / freedom
        leverage = 1 / n + (span**2).sum(axis=1) + (labels**2).sum(axis=1) / label_size
        products = (errors * labels).sum(axis=1) / np.sqrt((1 - leverage).clip(0.05))
        robust = (np.bincount(clusters, products) ** 2).sum()
        if n_clusters < n:
            robust *= n_clusters / (n_clusters - 1)
        t = total / np.sqrt(max(usual, robust, _TINY * total**2))
        return Partial(
            r=float(total / np.sqrt(score_size * label_size)),
            p_value=float(stdtr(min(freedom, n_clusters - 1), -t)),
            n=n,
        )

    def _cluster_means(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        clusters = self.clusters[known]
        if not values.shape[1]:
            return values
        return pool(values[None], clusters, clusters.max() + 1)[0][clusters]


def curve(values: np.ndarray) -> np.ndarray:
    """Terms for a smooth function of one quantity, with more bends where there are more values.

    The first term is the rank. Beside the value itself, it can follow a score that saturates.
    """
    known = np.isfinite(values)
    ranks = np.full(len(values), np.nan)
    ranks[known] = 2 * (rankdata(values[known]) - 0.5) / max(known.sum(), 1) - 1
    powers = [ranks**power for power, least in ((2, 24), (3, 60), (5, 150)) if known.sum() >= least]
    return np.column_stack([ranks, values, *powers])


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0)


def _residuals(values: np.ndarray, span: np.ndarray) -> np.ndarray:
    return _centred(values) - span @ (span.T @ values)


def _span(terms: np.ndarray) -> np.ndarray:
    """An orthonormal basis for the centred terms that vary."""
    centred = _centred(terms)
    spread = np.sqrt((centred**2).mean(axis=0))
    varies = spread > _TINY * np.abs(terms).max(axis=0).clip(1e-3)
    if not varies.any():
        return centred[:, :0]
    vectors, values, _ = np.linalg.svd(centred[:, varies] / spread[varies], full_matrices=False)
    return vectors[:, values > 1e-6 * values[0]]
