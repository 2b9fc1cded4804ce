"""Several classes, fitted one versus one.

No line parts a class from two others that lie on either side of it, so one versus all never
predicts it. Each pair of classes can be parted.
"""

import numpy as np


def pair_problems(
    labels: np.ndarray, weights: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """From ``(replicate, row)`` to ``(replicate, pair, row)`` wanted scores and weights.

    A pair's later class wants +1. Rows of other classes weigh nothing.
    """
    first, second = (labels[:, None] == k[:, None] for k in np.triu_indices(n_classes, 1))
    return np.where(second, 1.0, -1.0), weights[:, None] * (first | second)


def class_scores(margins: np.ndarray, n_classes: int) -> np.ndarray:
    """From ``(..., pair)`` to ``(..., class)``: 1, less how far a class's margins fall short of 1.

    This is decoding by the squared hinge loss (Allwein et al., 2000). Unlike a vote it has no ties
    and can be averaged and fused.
    """
    loss = np.zeros((*margins.shape[:-1], n_classes))
    for pair, (first, second) in enumerate(zip(*np.triu_indices(n_classes, 1), strict=True)):
        loss[..., first] += (1 + margins[..., pair]).clip(0) ** 2
        loss[..., second] += (1 - margins[..., pair]).clip(0) ** 2
    return 1 - np.sqrt(loss)
