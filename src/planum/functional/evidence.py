"""How strongly the labels favour each of many candidate features."""

import math
from itertools import combinations

import torch
from torch import Tensor


def evidence(values: Tensor, targets: Tensor, weights: Tensor, n_independent: int) -> Tensor:
    """The log-likelihood ratio that one of a unit's features follows the targets.

    Parameters
    ----------
    values
        ``(row, unit, ...)``.
    targets
        Class indices, or floats.
    n_independent
        How many independent observations the rows amount to, such as their number of subjects.

    Returns
    -------
    Tensor
        ``(contrast, unit)``, with a contrast for every two classes, or one for floats.
    """
    contrasts = [weights]
    if not targets.is_floating_point():
        pairs = combinations(targets.unique().tolist(), 2)
        contrasts = [weights * ((targets == a) | (targets == b)) for a, b in pairs]
    ratios = []
    for contrast in contrasts:
        share = _explained_share(values.flatten(1), targets.to(values), contrast / contrast.sum())
        count = n_independent * contrast.sum() / weights.sum()
        each = (-count / 2 * torch.log1p(-share.clamp_max(0.99))).view(values.shape[1], -1)
        ratios.append(each.logsumexp(1) - math.log(each.shape[1]))
    return torch.stack(ratios)


def _explained_share(x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
    """The squared correlation of each column of ``x`` with ``y``."""
    x, y = x - weights @ x, y - weights @ y
    return ((weights * y) @ x).square() / ((weights @ x.square()) * (weights @ y.square()) + 1e-10)
