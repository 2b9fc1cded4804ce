"""Evening out the classes of a training set that was cut from the same run as its test set."""

import numpy as np


def divides(runs: np.ndarray, rows: np.ndarray) -> bool:
    """Whether some run has rows both among ``rows`` and outside them."""
    sizes = np.bincount(runs)
    taken = np.bincount(runs[rows], minlength=len(sizes))
    return bool(((taken > 0) & (taken < sizes)).any())


def evened(labels: np.ndarray, real_labels: np.ndarray) -> np.ndarray:
    """Marks the ``(replicate, row)`` to keep, so that no class has more rows than the scarcest.

    Holding out a stretch of a run makes its classes scarce in training. Among thousands of voxels
    a head avoids a scarce class however it is weighted, so meaningless labels score below chance.
    Rows are dropped in whole blocks of ``real_labels``, and at most half of any class.
    """
    blocks = np.cumsum(np.diff(real_labels, prepend=real_labels[:1]) != 0)
    turns = np.random.default_rng(0).permutation(len(blocks))[blocks]
    order = np.argsort(turns, kind="stable")
    members = labels[:, order, None] == np.arange(labels.max() + 1)
    sizes = members.sum(axis=1, keepdims=True)
    scarcest = np.where(sizes, sizes, len(blocks)).min(axis=2, keepdims=True)
    allowed = members.cumsum(axis=1, dtype=np.int32) <= np.maximum(scarcest, (sizes + 1) // 2)
    return (members & allowed).any(axis=2)[:, np.argsort(order)]
