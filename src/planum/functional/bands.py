"""Ranges of a spectrum's normalised rank."""

from collections.abc import Sequence

import torch
from torch import Tensor

from planum.core.errors import PlanumError

Bands = Sequence[Sequence[float]]


def check_bands(bands: Bands) -> tuple[tuple[float, float], ...]:
    """Return the bands as pairs of floats, or refuse them."""
    try:
        pairs = tuple((float(low), float(high)) for low, high in bands)
    except (TypeError, ValueError):
        pairs = ()
    if not pairs or not all(0 <= low <= high <= 1 for low, high in pairs):
        raise PlanumError(
            f"The bands are {bands}. Expected [low, high] ranges between 0 and 1, such as "
            "[[0, 0.03], [0.95, 1]]."
        )
    return pairs


def band_weights(bands: Bands, n_ranks: int) -> Tensor:
    """``(rank, band)`` weights that average the ranks within each band, ends included.

    Rank ``k`` lies at ``k / (n_ranks - 1)``. A band between two ranks takes the nearer.
    """
    low, high = (torch.tensor(bands, dtype=torch.float64) * (n_ranks - 1)).T
    ranks = torch.arange(n_ranks)[:, None]
    inside = (ranks >= low - 1e-9) & (ranks <= high + 1e-9)
    inside |= ranks == ((low + high) / 2).round()
    return inside.double() / inside.sum(0)
