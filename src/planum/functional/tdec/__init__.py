"""Time-delay embedded correlation (TDEC): the matrix and its eigenvalues.

`compiled` serves eigenvalues on the CPU, and `portable` everything else.
"""

import torch
from torch import Tensor

from planum.functional.tdec import compiled, portable
from planum.functional.tdec.embedding import Embedding

__all__ = ["Embedding", "correlation", "eigenspectrum"]


def correlation(x: Tensor, embedding: Embedding, lengths: Tensor | None = None) -> Tensor:
    """Correlate all delayed copies: ``(batch, row, row)``, with a channel's copies adjacent."""
    windows, lengths = embedding.check(x, lengths)
    return portable.correlation(windows, lengths, embedding).to(_result_type(x))


def eigenspectrum(x: Tensor, embedding: Embedding, lengths: Tensor | None = None) -> Tensor:
    """The eigenvalues of `correlation`, descending: ``(batch, rank)``."""
    windows, lengths = embedding.check(x, lengths)
    path = compiled if x.device.type == "cpu" else portable
    return path.eigenspectrum(windows, lengths, embedding).to(_result_type(x))


def _result_type(x: Tensor) -> torch.dtype:
    return torch.promote_types(x.dtype, torch.float32)
