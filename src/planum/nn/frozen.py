"""Dense layers whose weights no longer change, for inference on the CPU."""

import torch
from torch import Tensor, nn


class FrozenLinear(nn.Module):
    """A `torch.nn.Linear` in ``dtype``, with its weights laid out once as oneDNN reads them.

    A clip has so few frames that converting the weights would take a third of each product's time.
    The operators are private, so pyproject.toml bounds torch's version.
    """

    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach().to(dtype))
        self.bias = None if layer.bias is None else layer.bias.detach().to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")


def freeze_linears(network: nn.Module, dtype: torch.dtype) -> None:
    """Replace each dense layer by a `FrozenLinear`, where torch has oneDNN."""
    if not torch.backends.mkldnn.is_available():
        return
    for module in list(network.modules()):
        for name, child in module.named_children():
            if isinstance(child, nn.Linear):
                setattr(module, name, FrozenLinear(child, dtype))
