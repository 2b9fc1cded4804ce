"""Decision-level fusion of views.

Scores are ``(replicate, row, view, class)``, with NaN where a row lacks a view.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from scipy.linalg import null_space

from planum.core.spec import Storable
from planum.heads.base import Head, Machine
from planum.heads.kernel import SVM


class Fuser(Protocol):
    def scores(self, scores: np.ndarray) -> np.ndarray:
        """Fuse to ``(replicate, row, class)``."""


@dataclass(frozen=True, kw_only=True)
class Fusion(Storable, ABC):
    """How views' scores are combined.

    Parameters
    ----------
    out_of_fold
        Learn from scores of rows that the heads did not train on. Off, the fuser trusts
        whichever view overfits most.
    """

    out_of_fold: bool = True

    @abstractmethod
    def fit(
        self,
        scores: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        n_classes: int,
        n_units: int,
    ) -> Fuser:
        """Learn from ``(replicate, row)`` targets, given to ``n_units`` independent things."""


@dataclass(frozen=True, eq=False)
class WeightedMean(Storable):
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
class Stack(Fusion):
    """Non-negative least squares, shrunk towards equal weights. It never sees missingness.

    Each view is first centred on its class-balanced mean. Otherwise a view that leans to one
    class would tell who has that view, and who lost their video can predict the label.

    With several classes, a view gets a weight for each contrast between them. So a voice that
    knows arousal is trusted on arousal, and its guesses at valence are ignored.

    Parameters
    ----------
    shrinkage
        The pull towards equal weights, which fades as the study grows.
    """

    shrinkage: float = 4.0

    def fit(
        self,
        scores: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        n_classes: int,
        n_units: int,
    ) -> WeightedMean:
        n_views = scores.shape[2]
        goals = goals_of(targets, n_classes)
        centre = np.nan_to_num(_mean(goals, weights))
        goals = goals - centre[:, None]
        offsets = np.stack(
            [_balanced_mean(scores[:, :, v], targets, weights, n_classes) for v in range(n_views)],
            1,
        )
        offsets = np.where(np.isnan(offsets), centre[:, None], offsets)
        contrasts = null_space(np.ones((1, n_classes))) if n_classes else np.ones((1, 1))
        centred = np.nan_to_num(scores - offsets[:, None]).swapaxes(1, 2) @ contrasts
        shares = (weights / weights.sum(axis=1, keepdims=True).clip(1e-12))[:, None, :, None]

        # A view's own contrasts are those along which it agrees most and least with the goals.
        cross = (centred * shares).mT @ (goals @ contrasts)[:, None]
        agreements, axes = np.linalg.eigh((cross + cross.mT) / 2)
        parts, directions = _side_by_side_views(centred @ axes), _side_by_side_views(axes)
        gram = ((parts * shares[:, 0]).mT @ parts) * (directions.mT @ directions)
        variance = np.nansum(_mean(goals**2, weights), axis=1) / contrasts.shape[1]
        pull = self.shrinkage / n_units * variance + 1e-12
        gram += pull[:, None, None] * np.eye(gram.shape[1])
        aim = agreements.reshape(len(gram), -1) + pull[:, None] / n_views
        # The floor lets a row be scored when its only view has no weight.
        mix = _non_negative(gram, aim).reshape(agreements.shape) + 1e-3

        axes, means = contrasts @ axes, mix.mean(axis=2, keepdims=True)
        return WeightedMean(
            weights=means[..., 0] / means.sum(axis=1),
            offsets=offsets,
            filters=(axes * (mix / means)[:, :, None]) @ axes.mT,
            centre=np.zeros_like(centre) if n_classes else centre,
        )


@dataclass(frozen=True, kw_only=True)
class Mean(Stack):
    """Equal weights: `Stack` shrunk all the way."""

    shrinkage: float = 1e12


@dataclass(frozen=True, eq=False)
class MachinePerReplicate(Storable):
    machines: tuple[Machine, ...]

    def scores(self, scores: np.ndarray) -> np.ndarray:
        pairs = zip(self.machines, _side_by_side(scores), strict=True)
        fused = np.concatenate([machine.scores(features) for machine, features in pairs])
        return np.where(np.isnan(scores).all(axis=2), np.nan, fused)


@dataclass(frozen=True, kw_only=True)
class SecondHead(Fusion):
    """The papers' fuser: another SVM, on the views' scores. A missing score counts as zero."""

    head: Head = field(default_factory=lambda: SVM(kernel="linear"))

    def fit(
        self,
        scores: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        n_classes: int,
        n_units: int,
    ) -> MachinePerReplicate:
        replicates = zip(_side_by_side(scores), targets[:, None], weights[:, None], strict=True)
        return MachinePerReplicate(tuple(self.head.solve(*one, n_classes) for one in replicates))


def goals_of(targets: np.ndarray, n_classes: int) -> np.ndarray:
    """The scores of a perfect head: +1 for the true class and -1 for the rest, or the value."""
    if not n_classes:
        return targets[..., None]
    return np.where(targets[..., None] == np.arange(n_classes), 1.0, -1.0)


def agreement(
    scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_classes: int
) -> np.ndarray:
    """Per replicate, the weighted correlation of ``(replicate, row, class)`` scores and goals."""
    weights = weights * np.isfinite(scores[..., 0])
    a, b = np.nan_to_num(scores), goals_of(targets, n_classes)
    a, b = a - _mean(a, weights)[:, None], b - _mean(b, weights)[:, None]
    ab, aa, bb = (_mean(product, weights).sum(axis=1) for product in (a * b, a * a, b * b))
    return np.nan_to_num(ab / np.sqrt(aa * bb + 1e-24))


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
    scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_classes: int
) -> np.ndarray:
    weights = weights * np.isfinite(scores[..., 0])
    for label in range(n_classes):
        total = (weights * (targets == label)).sum(axis=1, keepdims=True)
        weights = np.where(targets == label, weights / total.clip(1e-12), weights)
    return _mean(np.nan_to_num(scores), weights)


def _side_by_side(scores: np.ndarray) -> np.ndarray:
    distinct = scores[..., 1:] if scores.shape[-1] == 2 else scores
    return np.nan_to_num(distinct).reshape(*scores.shape[:2], np.prod(distinct.shape[2:]))
