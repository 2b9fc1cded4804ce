"""Faster layers for a transformer whose weights no longer change, on the CPU."""

from typing import Any

import torch
from torch import Tensor, nn

from planum.core.errors import require

_FEWEST_FRAMES, _HEADS_AT_ONCE = 250, 3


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


def attend_in_bfloat16(network: Any) -> None:
    """Give a Hugging Face encoder that needs no masks `_attention`."""
    require("transformers", "encoders").AttentionInterface.register("planum", _attention)
    network.config._attn_implementation = "planum"


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_: Any, scaling: float, **__: Any
) -> tuple[Tensor, None]:
    """From ``(batch, head, frame, feature)`` to ``(batch, frame, head, feature)``.

    On long samples, plain products take under half the time of torch's fused kernel, if so few
    heads are taken at once that their scores stay in the processor's cache.
    """
    if query.shape[2] < _FEWEST_FRAMES:
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, scale=scaling)
    else:
        parts = (each.split(_HEADS_AT_ONCE, 1) for each in (query * scaling, key, value))
        mixed = torch.cat([(q @ k.mT).softmax(-1) @ v for q, k, v in zip(*parts, strict=True)], 1)
    return mixed.transpose(1, 2), None
