"""How strongly the labels favour each of many candidate features."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot


def evidence(values: Tensor, targets: Tensor, weights: Tensor, n_independent: int) -> Tensor:
    """For each unit, the log-likelihood ratio that one of its features follows the targets.

    Parameters
    ----------
    values
        ``(row, unit, ...)``.
    targets
        Class indices, or floats.
    n_independent
        How many independent observations the rows amount to, such as their number of subjects.
    """
    weights = (weights / weights.sum())[:, None]
    x = values.flatten(1)
    x = x - (weights * x).sum(0)
    if targets.is_floating_point():
        design = targets[:, None] - weights.T @ targets
    else:
        design = one_hot(targets.long()).to(x)
    # The design's columns are orthogonal, so what each explains adds up.
    sizes = (weights * design.square()).sum(0).clamp_min(1e-12)
    explained = (((weights * design).T @ x).square() / sizes[:, None]).sum(0)
    share = explained / ((weights * x.square()).sum(0) + 1e-10)
    ratios = (-n_independent / 2 * torch.log1p(-share.clamp_max(0.99))).view(values.shape[1], -1)
    return ratios.logsumexp(1) - torch.tensor(ratios.shape[1]).log()
