"""Measures on any scale, with outliers and gaps, as features of a like spread."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtri

from planum.core.inputs import Layout
from planum.encoders.base import Encoder
from planum.training.datamodule import StudyDataModule

_LEVELS = (np.arange(50) + 0.5) / 50


class NormalScores(Encoder):
    """Each value's place among the training rows', as the normal deviate of that quantile.

    A gap is filled by a seeded draw from those rows. A constant would show who lacks a measure,
    and who lost their video can predict the label. A measure that most rows lack is not used.
    """

    phrase = "their normal scores among the training samples"
    quantiles: torch.Tensor

    def __init__(self, layout: Layout, n_outputs: int) -> None:
        super().__init__(layout, n_outputs)
        self.register_buffer("quantiles", torch.empty(0, dtype=torch.float64))

    def fit(self, data: StudyDataModule) -> None:
        table = pd.DataFrame(np.stack(list(data.arrays())))
        table.loc[:, table.isna().mean() > 0.5] = 0.0
        self.quantiles = torch.tensor(table.quantile(_LEVELS).to_numpy().T)

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        values, quantiles = np.stack(batch), self.quantiles.numpy(force=True)
        for row, gaps in zip(values, np.isnan(values), strict=True):
            if gaps.any():
                known = row[~gaps].astype(float).tobytes()
                row[gaps] = quantiles[gaps, _drawn_levels(known, gaps.sum())]
        # Equal quantiles, as of a measure that is often zero, share the mean of their levels.
        below = (quantiles < values[..., None]).sum(-1) + (quantiles <= values[..., None]).sum(-1)
        scores = ndtri((below / 2 + 0.5) / (len(_LEVELS) + 1))
        return np.where(np.ptp(quantiles, axis=1) > 0, scores, 0)


@lru_cache(maxsize=2**14)
def _drawn_levels(known: bytes, n_gaps: int) -> np.ndarray:
    """For a row with these known values. It is remembered, since every fold asks again."""
    # Three digits seed the draw, since the last bits differ between machines.
    digits = " ".join(f"{value:.3g}" for value in np.frombuffer(known))
    return np.random.default_rng(zlib.crc32(digits.encode())).integers(len(_LEVELS), size=n_gaps)
