"""What arithmetic a device does fast."""

from functools import cache

import torch


@cache
def has_bfloat16(device: str) -> bool:
    """Whether bfloat16 is native. Emulated, it is several times slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
