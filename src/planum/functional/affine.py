"""A dense layer that is as fast for inference on AMD processors as on Intel's."""

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

# oneDNN compiles a kernel for each new shape, so lengths are rounded up to a few.
ROW_MULTIPLE = 8
_HAS_ONEDNN = torch.backends.mkldnn.is_available()


def affine(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear` for (..., row, feature).

    Without gradients on the CPU it goes to oneDNN, as torch's own BLAS runs at half speed on AMD.
    The operator is private, so pyproject.toml bounds torch's version.
    """
    is_plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if torch.is_grad_enabled() or not (_HAS_ONEDNN and is_plain and x.numel()):
        return linear(x, weight, bias)
    n_rows = x.shape[-2]
    padded = pad(x, (0, 0, 0, -n_rows % ROW_MULTIPLE)) if n_rows % ROW_MULTIPLE else x
    return torch.ops.mkldnn._linear_pointwise(padded, weight, bias, "none", [], "")[..., :n_rows, :]
