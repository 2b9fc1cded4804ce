"""What a study predicts: classes or a rating. Each kind owns its weights, loss and metrics.

Labels are numbers here: an index into the classes, or the rating itself. Arrays of them end in an
axis of rows, and may start with one of replicates.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from planum.core.spec import Storable


class Target(Storable, ABC):
    """A kind of label.

    Attributes
    ----------
    metric
        The name of the `headline` score.
    classes
        In sorted order. A rating has none.
    n_outputs
        How many scores a system gives each row.
    chance
        The headline score of guessing.
    """

    metric: ClassVar[str]
    classes: tuple[str, ...]
    n_outputs: int
    chance: float

    @abstractmethod
    def encode(self, labels: np.ndarray) -> np.ndarray:
        """A table's labels as numbers."""

    @abstractmethod
    def decode(self, labels: np.ndarray) -> np.ndarray:
        """Undo `encode`."""

    @abstractmethod
    def strata(self, labels: np.ndarray) -> np.ndarray:
        """Number the sets of rows that weigh alike, and that every split should have some of."""

    @abstractmethod
    def ideal_scores(self, labels: np.ndarray) -> np.ndarray:
        """``(..., row, output)`` from a perfect system."""

    @abstractmethod
    def standardise(self, labels: np.ndarray) -> np.ndarray:
        """Training labels as a network learns them."""

    @abstractmethod
    def loss(self, outputs: Any, labels: Any) -> Any:
        """Each example's loss, from a network's tensor of ``(example, output)``."""

    @abstractmethod
    def headline(self, predicted: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The `metric`, where each row counts so often. A NaN prediction does not count."""

    @abstractmethod
    def metrics(self, rows: pd.DataFrame) -> dict[str, Any]:
        """All the scores of rows with a ``label`` and a ``predicted`` column."""

    @abstractmethod
    def interval(self, score: float, variance: float, n: int, t: float) -> list[float]:
        """``t`` standard errors around a score of ``n`` labels, given its `stabilised` variance."""

    @abstractmethod
    def stabilised(self, bootstraps: np.ndarray, score: float, n: int) -> np.ndarray:
        """The bootstraps of a score, on the scale where `interval` takes their variance."""

    def weights(self, labels: np.ndarray, counts: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        """``(replicate, row)`` with mean 1: equal per stratum, and per subject within one."""
        # The strata are numbered on through the replicates, so that one count serves them all.
        strata = self.strata(labels) + self.n_outputs * np.arange(len(labels))[:, None]
        cells = strata * (subjects.max(initial=0) + 1) + subjects
        shares = counts / np.bincount(cells.ravel())[cells]
        weights = shares / np.bincount(strata.ravel(), shares.ravel()).clip(1e-12)[strata]
        return weights / weights.mean(axis=1, keepdims=True).clip(1e-12)


@dataclass(frozen=True)
class Classes(Target):
    """Two or more classes, judged by the mean of their recalls (UAR)."""

    classes: tuple[str, ...]
    metric = "uar"

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_outputs", len(self.classes))
        object.__setattr__(self, "chance", 1 / len(self.classes))

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return pd.Index(self.classes).get_indexer(labels)

    def decode(self, labels: np.ndarray) -> np.ndarray:
        return np.array(self.classes)[labels.astype(int)]

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def ideal_scores(self, labels: np.ndarray) -> np.ndarray:
        # The last row serves an unknown class, whose label is -1.
        return (2 * np.eye(self.n_outputs + 1, self.n_outputs) - 1).take(labels, axis=0)

    def standardise(self, labels: np.ndarray) -> np.ndarray:
        return labels.astype(np.int64)

    def loss(self, outputs: Any, labels: Any) -> Any:
        return -outputs.log_softmax(1).gather(1, labels.long()[:, None])[:, 0]

    def headline(self, predicted: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        counts, right = counts * np.isfinite(predicted), predicted == labels
        sizes = [counts * (labels == label) for label in range(self.n_outputs)]
        with np.errstate(invalid="ignore"):
            recalls = np.stack([(size * right).sum(axis=-1) / size.sum(axis=-1) for size in sizes])
            return np.nansum(recalls, axis=0) / np.isfinite(recalls).sum(axis=0)

    def metrics(self, rows: pd.DataFrame) -> dict[str, Any]:
        labels, predicted = self.encode(rows["label"]), self.encode(rows["predicted"])
        confusion = np.zeros((self.n_outputs, self.n_outputs), dtype=int)
        np.add.at(confusion, (labels, predicted), 1)
        hits, true, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        names = list(enumerate(self.classes))
        metrics = {
            "n": len(rows),
            "uar": float(self.headline(predicted, labels, np.ones(len(rows)))),
            "accuracy": float(hits.sum() / len(rows)),
            "recall": {name: float(hits[k] / true[k]) for k, name in names if true[k]},
            "f1": {name: float(2 * hits[k] / max(true[k] + called[k], 1)) for k, name in names},
            "confusion": confusion.tolist(),
        }
        if "fold" in rows:  # What the first paper reports.
            by_fold = pd.Series(labels == predicted).groupby(rows["fold"].to_numpy())
            metrics["fold_mean_accuracy"] = float(by_fold.mean().mean())
        return metrics

    def auc(self, scores: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Of ``(replicate, row, class)`` scores: the mean over classes, each against the rest."""
        areas = []
        for label in range(self.n_outputs == 2, self.n_outputs):
            own, is_own = scores[..., label], labels == label
            if self.n_outputs == 2:
                own = own - scores[..., 0]
            weights, wins = counts * np.isfinite(own), 0.0
            for tie_break in (is_own, ~is_own):  # A tie is won in one order, and lost in the other.
                order = np.lexsort([tie_break, own])
                hits, rest = (
                    np.take_along_axis(weights * side, order, -1) for side in (is_own, ~is_own)
                )
                wins = wins + (hits * rest.cumsum(axis=-1)).sum(axis=-1) / 2
            with np.errstate(invalid="ignore"):
                areas.append(wins / (hits.sum(axis=-1) * rest.sum(axis=-1)))
        with np.errstate(invalid="ignore"):
            return np.nansum(areas, axis=0) / np.isfinite(areas).sum(axis=0)

    def interval(self, score: float, variance: float, n: int, t: float) -> list[float]:
        """Wilson's. The added terms keep the size at n where all are right, and nothing varies."""
        size = (score * (1 - score) + 0.25 / n) / (variance + 0.25 / n**2)
        centre = (score + t**2 / (2 * size)) / (1 + t**2 / size)
        half = t * np.sqrt(score * (1 - score) / size + (t / size) ** 2 / 4) / (1 + t**2 / size)
        return [float(np.clip(centre - half, 0, score)), float(np.clip(centre + half, score, 1))]

    def stabilised(self, bootstraps: np.ndarray, score: float, n: int) -> np.ndarray:
        """Refits score lower than the study, and a share varies more the nearer it is to a half."""
        own, theirs = (p * (1 - p) + 0.25 / n for p in (score, np.nanmean(bootstraps)))
        return bootstraps * np.sqrt(own / theirs)


@dataclass(frozen=True)
class Rating(Target):
    """A number, judged by its correlation with the prediction (r)."""

    metric, classes, n_outputs, chance = "r", (), 1, 0.0

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def decode(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return np.zeros(labels.shape, dtype=int)

    def ideal_scores(self, labels: np.ndarray) -> np.ndarray:
        return labels[..., None]

    def standardise(self, labels: np.ndarray) -> np.ndarray:
        return ((labels - labels.mean()) / (labels.std() or 1)).astype(np.float32)

    def loss(self, outputs: Any, labels: Any) -> Any:
        return (outputs[:, 0] - labels).square()

    def headline(self, predicted: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        counts, predicted = counts * np.isfinite(predicted), np.nan_to_num(predicted)

        def mean(values: np.ndarray) -> np.ndarray:
            return (counts * values).sum(-1, keepdims=True) / counts.sum(-1, keepdims=True)

        with np.errstate(invalid="ignore"):
            a, b = predicted - mean(predicted), labels - mean(labels)
            return np.nan_to_num(mean(a * b) / np.sqrt(mean(a * a) * mean(b * b) + 1e-24))[..., 0]

    def metrics(self, rows: pd.DataFrame) -> dict[str, Any]:
        predicted, labels = rows["predicted"].to_numpy(float), rows["label"].to_numpy(float)
        r = float(self.headline(predicted, labels, np.ones(len(labels))))
        spread = predicted.var() + labels.var() + (predicted.mean() - labels.mean()) ** 2
        return {
            "n": len(labels),
            "mae": float(np.abs(predicted - labels).mean()),
            "rmse": float(np.sqrt(np.mean((predicted - labels) ** 2))),
            "r": r,
            "ccc": float(2 * r * predicted.std() * labels.std() / max(spread, 1e-24)),
        }

    def interval(self, score: float, variance: float, n: int, t: float) -> list[float]:
        """Fisher's."""
        z, half = _fisher_z(score), t * np.sqrt(max(variance, 1 / max(n - 3, 1)))
        return [float(min(np.tanh(z - half), score)), float(max(np.tanh(z + half), score))]

    def stabilised(self, bootstraps: np.ndarray, score: float, n: int) -> np.ndarray:
        return _fisher_z(bootstraps)


def _fisher_z(r: np.ndarray | float) -> np.ndarray:
    return np.arctanh(np.clip(r, -0.999, 0.999))


def target_of(labels: Any) -> Target:
    """A rating if the labels are floats, and else their classes."""
    return Rating() if pd.api.types.is_float_dtype(labels) else Classes(tuple(sorted(set(labels))))
