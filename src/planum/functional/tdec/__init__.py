"""Time-delay embedded correlation (TDEC): the matrix and its eigenvalues.

`compiled` serves eigenvalues on the CPU, and `portable` everything else.
"""

import torch
from torch import Tensor

from planum.functional.tdec import compiled, portable
from planum.functional.tdec.delays import Delays

__all__ = ["Delays", "correlation", "eigenspectrum"]


def correlation(x: Tensor, delays: Delays, lengths: Tensor | None = None) -> Tensor:
    """Correlate all delayed copies: ``(batch, row, row)``, with a channel's copies adjacent."""
    windows, lengths = delays.check(x, lengths)
    return portable.correlation(windows, lengths, delays).to(_result_type(x))


def eigenspectrum(x: Tensor, delays: Delays, lengths: Tensor | None = None) -> Tensor:
    """The eigenvalues of `correlation`, descending: ``(batch, rank)``."""
    windows, lengths = delays.check(x, lengths)
    path = compiled if x.device.type == "cpu" else portable
    return path.eigenspectrum(windows, lengths, delays).to(_result_type(x))


def _result_type(x: Tensor) -> torch.dtype:
    return torch.promote_types(x.dtype, torch.float32)
