"""Time-delay embedded correlation (TDEC): the matrix and its eigenvalues.

`compiled` serves eigenvalues on the CPU, and `portable` everything else.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from planum.functional.tdec import compiled, portable
from planum.functional.tdec.delays import Delays

__all__ = ["Delays", "correlation", "eigenspectra", "eigenspectrum"]


def correlation(x: Tensor, delays: Delays, lengths: Tensor | None = None) -> Tensor:
    """Correlate all delayed copies: ``(batch, row, row)``, with a channel's copies adjacent."""
    windows, lengths = delays.check(x, lengths)
    return portable.correlation(windows, lengths, delays).to(_result_type(x))


def eigenspectrum(x: Tensor, delays: Delays, lengths: Tensor | None = None) -> Tensor:
    """The eigenvalues of `correlation`, descending: ``(batch, rank)``."""
    windows, lengths = delays.check(x, lengths)
    path = compiled if x.is_cpu else portable
    return path.eigenspectrum(windows, lengths, delays).to(_result_type(x))


def eigenspectra(x: Tensor, delays: Sequence[int], n_delays: int) -> Tensor:
    """`eigenspectrum` at several delays, ``(batch, delay, rank)``, which share their products."""
    several = [Delays(delay, n_delays) for delay in delays]
    if not x.is_cpu or x.requires_grad:
        return torch.stack([eigenspectrum(x, each) for each in several], 1)
    windows, lengths = Delays(max(delays), n_delays).check(x, None)
    return compiled.eigenspectra(windows, lengths, several).to(_result_type(x))


def _result_type(x: Tensor) -> torch.dtype:
    return torch.promote_types(x.dtype, torch.float32)
