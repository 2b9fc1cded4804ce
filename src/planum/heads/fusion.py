"""Decision-level fusion of views.

Scores are ``(replicate, row, view, class)``, with NaN where a row lacks a view.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
from scipy.linalg import null_space

from planum.core.spec import Storable, in_words
from planum.core.targets import Rating, Target
from planum.heads.base import FittedHead
from planum.heads.estimator import as_heads
from planum.heads.kernel import SVM


class FittedFusion(Protocol):
    def scores(self, scores: np.ndarray) -> np.ndarray:
        """Fuse to ``(replicate, row, class)``."""


@dataclass(frozen=True, kw_only=True)
class Fusion(Storable, ABC):
    """How views' scores are combined.

    Parameters
    ----------
    out_of_fold
        Learn from scores of rows that the heads did not train on. Off, the fusion trusts
        whichever view overfits most.
    """

    out_of_fold: bool = True

    def seeded(self, seed: int) -> Self:
        """This fusion for a run with that seed. Only one that draws random numbers differs."""
        return self

    @abstractmethod
    def fit(
        self,
        scores: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        target: Target,
        n_units: int,
    ) -> FittedFusion:
        """Learn from ``(replicate, row)`` labels, given to ``n_units`` independent things."""


@dataclass(frozen=True, eq=False)
class FittedWeightedFusion(Storable):
    """``centre`` plus the weighted mean of ``(score - offset) @ filter`` over a row's views."""

    weights: np.ndarray
    offsets: np.ndarray
    filters: np.ndarray
    centre: np.ndarray

    def scores(self, scores: np.ndarray) -> np.ndarray:
        weights = self.weights[:, None, :] * np.isfinite(scores[..., 0])
        filtered = np.nan_to_num(scores - self.offsets[:, None]).swapaxes(1, 2) @ self.filters
        total = np.einsum("rnv,rvnk->rnk", weights, filtered)
        with np.errstate(invalid="ignore"):
            return total / weights.sum(axis=-1, keepdims=True) + self.centre[:, None]


@dataclass(frozen=True, kw_only=True)
class WeightedFusion(Fusion):
    """Non-negative least squares, shrunk towards equal weights. It never sees missingness.

    Each view is first centred on its class-balanced mean. Otherwise a view that leans to one
    class would tell who has that view, and who lost their video can predict the label.

    With several classes, a view gets a weight for each contrast between them. So a voice that
    knows arousal is trusted on arousal, and its guesses at valence are ignored. Least squares
    would hide a class that lies between two others, so the boundary of each pair of classes is
    then moved to halfway between them.

    Parameters
    ----------
    shrinkage
        The pull towards equal weights, which fades as the study grows.
    """

    phrase = "non-negative stacking [@stacking]"

    shrinkage: float = 4.0

    def fit(
        self,
        scores: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        target: Target,
        n_units: int,
    ) -> FittedWeightedFusion:
        n_views = scores.shape[2]
        ideal = target.ideal_scores(labels)
        centre = np.nan_to_num(_mean(ideal, weights))
        ideal = ideal - centre[:, None]
        offsets = np.stack(
            [_balanced_mean(scores[:, :, v], labels, weights, target) for v in range(n_views)],
            1,
        )
        offsets = np.where(np.isnan(offsets), centre[:, None], offsets)
        contrasts = null_space(np.ones((1, target.n_outputs)))
        if isinstance(target, Rating):
            contrasts = np.ones((1, 1))
        centred = np.nan_to_num(scores - offsets[:, None]).swapaxes(1, 2) @ contrasts
        shares = (weights / weights.sum(axis=1, keepdims=True).clip(1e-12))[:, None, :, None]

        # A view's own contrasts are where it agrees most and least with the ideal scores.
        cross = (centred * shares).mT @ (ideal @ contrasts)[:, None]
        agreements, axes = np.linalg.eigh((cross + cross.mT) / 2)
        parts, directions = _side_by_side_views(centred @ axes), _side_by_side_views(axes)
        gram = ((parts * shares[:, 0]).mT @ parts) * (directions.mT @ directions)
        variance = np.nansum(_mean(ideal**2, weights), axis=1) / contrasts.shape[1]
        pull = self.shrinkage / n_units * variance + 1e-12
        gram += pull[:, None, None] * np.eye(gram.shape[1])
        aim = agreements.reshape(len(gram), -1) + pull[:, None] / n_views
        # The floor lets a row be scored when its only view has no weight.
        mix = _non_negative(gram, aim).reshape(agreements.shape) + 1e-3

        axes, means = contrasts @ axes, mix.mean(axis=2, keepdims=True)
        fitted = FittedWeightedFusion(
            weights=means[..., 0] / means.sum(axis=1),
            offsets=offsets,
            filters=(axes * (mix / means)[:, :, None]) @ axes.mT,
            centre=centre if isinstance(target, Rating) else np.zeros_like(centre),
        )
        if target.n_outputs < 3:
            return fitted
        return replace(fitted, centre=_halfway(fitted.scores(scores), labels, weights))


@dataclass(frozen=True, kw_only=True)
class EqualFusion(WeightedFusion):
    """Equal weights: `WeightedFusion` shrunk all the way."""

    phrase = "an equal mean"

    shrinkage: float = 1e12


@dataclass(frozen=True, eq=False)
class FittedHeadFusion(Storable):
    heads: tuple[FittedHead, ...]

    def scores(self, scores: np.ndarray) -> np.ndarray:
        pairs = zip(self.heads, _side_by_side(scores), strict=True)
        fused = np.concatenate([head.scores(features) for head, features in pairs])
        return np.where(np.isnan(scores).all(axis=2), np.nan, fused)


@dataclass(frozen=True, kw_only=True)
class HeadFusion(Fusion):
    """The papers' fusion: another SVM, on the views' scores. A missing score counts as zero.

    Parameters
    ----------
    head
        What is fitted to the views' scores.
    """

    head: Any = field(default_factory=lambda: SVM(kernel="linear"))

    @property
    def phrase(self) -> str:  # type: ignore[override]
        return f"{in_words(as_heads(self.head)[0])} [@stacking]"

    def seeded(self, seed: int) -> Self:
        return replace(self, head=as_heads(self.head)[0].seeded(seed))

    def fit(
        self,
        scores: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        target: Target,
        n_units: int,
    ) -> FittedHeadFusion:
        replicates = zip(_side_by_side(scores), labels[:, None], weights[:, None], strict=True)
        head = as_heads(self.head)[0]
        return FittedHeadFusion(tuple(head.solve(*one, target) for one in replicates))


def agreement(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, target: Target
) -> np.ndarray:
    """Per replicate, the weighted correlation of ``(replicate, row, class)`` and ideal scores."""
    weights = weights * np.isfinite(scores[..., 0])
    a, b = np.nan_to_num(scores), target.ideal_scores(labels)
    a, b = a - _mean(a, weights)[:, None], b - _mean(b, weights)[:, None]
    ab, aa, bb = (_mean(product, weights).sum(axis=1) for product in (a * b, a * a, b * b))
    return np.nan_to_num(ab / np.sqrt(aa * bb + 1e-24))


def _halfway(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What to add to each class's scores, so that any two tie halfway between their means."""
    weights, scores = weights * np.isfinite(scores[..., 0]), np.nan_to_num(scores)
    means = np.stack([_mean(scores, weights * (labels == k)) for k in range(scores.shape[-1])], 1)
    leads = np.diagonal(means, axis1=1, axis2=2)[..., None] - means  # Of a class over each other.
    return np.nan_to_num(leads.mT - leads).mean(axis=2) / 2


def _non_negative(gram: np.ndarray, aim: np.ndarray) -> np.ndarray:
    """Each replicate's least squares under ``x >= 0``, by projected coordinate descent."""
    x = np.zeros_like(aim)
    for k in np.tile(np.arange(aim.shape[1]), 50):
        x[:, k] = (x[:, k] + (aim[:, k] - (gram[:, k] * x).sum(axis=1)) / gram[:, k, k]).clip(0)
    return x


def _side_by_side_views(values: np.ndarray) -> np.ndarray:
    """``(replicate, view, a, b)`` to ``(replicate, a, view * b)``."""
    return np.concatenate(list(values.swapaxes(0, 1)), axis=-1)


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return (weights[:, None] @ values)[:, 0] / weights.sum(axis=1, keepdims=True)


def _balanced_mean(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, target: Target
) -> np.ndarray:
    weights = weights * np.isfinite(scores[..., 0])
    strata = target.strata(labels)
    for stratum in range(target.n_outputs):
        total = (weights * (strata == stratum)).sum(axis=1, keepdims=True)
        weights = np.where(strata == stratum, weights / total.clip(1e-12), weights)
    return _mean(np.nan_to_num(scores), weights)


def _side_by_side(scores: np.ndarray) -> np.ndarray:
    distinct = scores[..., 1:] if scores.shape[-1] == 2 else scores
    return np.nan_to_num(distinct).reshape(*scores.shape[:2], np.prod(distinct.shape[2:]))
