"""Pooling the rows of one sample or subject."""

import numpy as np
from scipy import sparse


def pool(scores: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """The mean of ``(replicate, row, class)`` scores per group; NaN where it has no scored row."""
    n_replicates, n_rows, n_classes = scores.shape
    members = sparse.csr_array((np.ones(n_rows), (groups, np.arange(n_rows))), (n_groups, n_rows))
    flat = scores.swapaxes(0, 1).reshape(n_rows, -1)
    with np.errstate(invalid="ignore"):
        means = (members @ np.nan_to_num(flat)) / (members @ np.isfinite(flat))
    return means.reshape(n_groups, n_replicates, n_classes).swapaxes(0, 1)


def decide(scores: np.ndarray) -> np.ndarray:
    """The class with the highest score, or the predicted value; NaN for an unscored row."""
    if scores.shape[-1] == 1:
        return scores[..., 0]
    return np.where(np.isnan(scores[..., 0]), np.nan, scores.argmax(axis=-1))


def vote(scores: np.ndarray, samples: np.ndarray, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's mean scores over its observers, and their majority decision.

    A tie goes to the tied class with the highest mean score, and then to the first by name.
    """
    means = pool(scores, samples, n_samples)
    if scores.shape[-1] == 1 or len(samples) == n_samples:
        return means, decide(means)
    ballots = decide(scores)[..., None] == np.arange(scores.shape[-1])
    shares = pool(ballots.astype(np.float32), samples, n_samples)
    beaten = shares < shares.max(axis=-1, keepdims=True)
    return means, decide(np.where(beaten, -np.inf, means))
