"""Muon (Jordan et al., 2024), which trains a small network in far fewer steps than AdamW.

Torch's own takes only matrices, and Lightning steps only one optimiser by itself.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonal matrix nearest to the momentum. A vector counts as one row.

    Steps are scaled to the size of AdamW's, so ``lr`` and ``weight_decay`` mean what they do there.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for alike in by_shape.values():
                self._move(alike, group["lr"], group["weight_decay"])
        return loss

    @torch.no_grad()
    def _move(self, weights: list[Any], rate: float, decay: float) -> None:
        """Weights of one shape move as a batch. The first holds the momentum of all."""
        gradients = torch.stack([torch.atleast_2d(each.grad) for each in weights])
        momentum = self.state[weights[0]].setdefault("momentum", torch.zeros_like(gradients))
        momentum.lerp_(gradients, 1 - _MOMENTUM)
        steps = _orthogonal(gradients.lerp(momentum, _MOMENTUM))
        size = 0.2 * max(steps.shape[1:]) ** 0.5
        for weight, step in zip(weights, steps, strict=True):
            weight.mul_(1 - rate * decay).sub_(step.reshape_as(weight), alpha=rate * size)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Bring the singular values near 1, by five Newton-Schulz iterations."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    x = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-12)
    for _ in range(5 if x.shape[1] > 1 else 0):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
