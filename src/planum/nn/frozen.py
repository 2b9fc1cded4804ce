"""Faster layers for a transformer whose weights no longer change, on the CPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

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


class _GeluInPlace(nn.Module):
    """Fresh memory for a block's widest layer would cost more than the function does."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.aten.gelu_(x)


def freeze_whisper(network: Any, dtype: torch.dtype) -> None:
    """Make Whisper's encoder faster, for use without gradients. bfloat16 needs autocast."""
    attend_within_clips(network, bfloat16=dtype == torch.bfloat16)
    network.conv1.to(dtype)
    network.conv2.to(dtype)
    if network.config.activation_function == "gelu":
        for block in network.layers:
            block.activation_fn = _GeluInPlace()
    if torch.backends.mkldnn.is_available():
        for module in list(network.modules()):
            for name, child in module.named_children():
                if isinstance(child, nn.Linear):
                    setattr(module, name, FrozenLinear(child, dtype))


def attend_within_clips(network: Any, *, bfloat16: bool = False) -> None:
    """Let a Hugging Face encoder's blocks take several clips' frames, end to end in one row.

    Each block is then given the clips' lengths in place of a mask. ``bfloat16`` chooses the
    products that are fastest in that precision on the CPU.
    """
    name = "planum_bfloat16" if bfloat16 else "planum"
    attend = _attend_in_bfloat16 if bfloat16 else scaled_dot_product_attention
    interface = require("transformers", "encoders").AttentionInterface
    interface.register(name, partial(_attention, attend))
    network.config._attn_implementation = name


def _attention(
    attend: Callable[..., Tensor],
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    lengths: list[int],
    *,
    scaling: float,
    **unused: Any,
) -> tuple[Tensor, None]:
    """From ``(1, head, frame, feature)`` to ``(1, frame, head, feature)``, a clip at a time."""
    clips = zip(*(each.split(lengths, 2) for each in (query, key, value)), strict=True)
    return torch.cat([attend(*clip, scale=scaling).transpose(1, 2) for clip in clips], 1), None


def _attend_in_bfloat16(query: Tensor, key: Tensor, value: Tensor, *, scale: float) -> Tensor:
    """On long clips, plain products take under half the time of torch's fused kernel.

    A few heads at a time use one array for their scores, which stays in the processor's cache.
    The two ways round differently, so moving `_FEWEST_FRAMES` would move stored models' scores.
    """
    if query.shape[2] < _FEWEST_FRAMES:
        return scaled_dot_product_attention(query, key, value, scale=scale)
    parts = (each.split(_HEADS_AT_ONCE, 1) for each in (query * scale, key, value))
    shared, mixed = query.new_empty(1, _HEADS_AT_ONCE, query.shape[2], key.shape[2]), []
    for q, k, v in zip(*parts, strict=True):
        scores = torch.matmul(q, k.mT, out=shared[:, : q.shape[1]])
        mixed.append(torch.softmax(scores, -1, out=scores) @ v)
    return torch.cat(mixed, 1)
