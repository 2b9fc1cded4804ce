"""Scores of pooled predictions. A fold may hold one class, so none is scored alone."""

from typing import Any

import numpy as np
import pandas as pd


def headline(
    predicted: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_classes: int
) -> np.ndarray:
    """UAR, or r for a rating, of each ``(replicate, row)``. A NaN prediction counts for nothing."""
    weights = weights * np.isfinite(predicted)
    predicted = np.nan_to_num(predicted)

    def mean(values: np.ndarray) -> np.ndarray:
        return (weights * values).sum(axis=-1, keepdims=True) / weights.sum(axis=-1, keepdims=True)

    with np.errstate(invalid="ignore"):
        if not n_classes:
            a, b = predicted - mean(predicted), targets - mean(targets)
            return np.nan_to_num(mean(a * b) / np.sqrt(mean(a * a) * mean(b * b) + 1e-24))[..., 0]
        right = predicted == targets
        recalls = np.stack(
            [mean(right & (targets == k)) / mean(targets == k) for k in range(n_classes)]
        )
        return (np.nansum(recalls, axis=0) / np.isfinite(recalls).sum(axis=0))[..., 0]


def describe(rows: pd.DataFrame, classes: tuple[str, ...]) -> dict[str, Any]:
    """All the scores of rows with a ``label`` and a ``predicted`` column."""
    if not classes:
        return _rating_scores(rows["predicted"].to_numpy(float), rows["label"].to_numpy(float))
    label, predicted = (
        pd.Index(classes).get_indexer(rows[name]) for name in ("label", "predicted")
    )
    confusion = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(confusion, (label, predicted), 1)
    hits, true, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    scores = {
        "n": len(rows),
        "uar": float(headline(predicted, label, np.ones(len(rows)), len(classes))),
        "accuracy": float(hits.sum() / len(rows)),
        "recall": {c: float(hits[k] / true[k]) for k, c in enumerate(classes) if true[k]},
        "f1": {c: float(2 * hits[k] / max(true[k] + called[k], 1)) for k, c in enumerate(classes)},
        "confusion": confusion.tolist(),
    }
    if "fold" in rows:  # What the first paper reports.
        by_fold = pd.Series(label == predicted).groupby(rows["fold"].to_numpy())
        scores["fold_mean_accuracy"] = float(by_fold.mean().mean())
    return scores


def _rating_scores(predicted: np.ndarray, label: np.ndarray) -> dict[str, Any]:
    r = float(headline(predicted, label, np.ones(len(label)), 0))
    spread = predicted.var() + label.var() + (predicted.mean() - label.mean()) ** 2
    return {
        "n": len(label),
        "mae": float(np.abs(predicted - label).mean()),
        "rmse": float(np.sqrt(np.mean((predicted - label) ** 2))),
        "r": r,
        "ccc": float(2 * r * predicted.std() * label.std() / max(spread, 1e-24)),
    }
