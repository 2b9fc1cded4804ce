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
    Rows are dropped in whole `_blocks` of ``real_labels``, and a class keeps at least a third.
    """
    blocks = _blocks(real_labels)
    turns = np.random.default_rng(0).permutation(len(blocks))[blocks]
    order = np.argsort(turns, kind="stable")
    members = labels[:, order, None] == np.arange(labels.max() + 1)
    sizes = members.sum(axis=1, keepdims=True)
    scarcest = np.where(sizes, sizes, len(blocks)).min(axis=2, keepdims=True)
    allowed = members.cumsum(axis=1, dtype=np.int32) <= np.maximum(scarcest, (sizes + 2) // 3)
    return (members & allowed).any(axis=2)[:, np.argsort(order)]


def _blocks(labels: np.ndarray) -> np.ndarray:
    """Number the stretches of one label, cutting those that are longer than the median.

    A common class has longer stretches. Kept whole, they would bunch its rows in time, and a head
    would favour it again.
    """
    stretches = np.cumsum(np.diff(labels, prepend=labels[:1]) != 0)
    lengths = np.sort(np.bincount(stretches, minlength=1))
    places = np.arange(len(labels)) - np.searchsorted(stretches, stretches)
    return np.cumsum(places % lengths[(len(lengths) - 1) // 2] == 0) - 1
