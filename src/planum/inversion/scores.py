"""How closely an inverter follows its targets: r and RMSE per utterance and variable."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torchmetrics.functional import mean_squared_error, pearson_corrcoef

from planum.functional.geometry import TRACT_VARIABLES

_LEAST_FRAMES = 20


def track_scores(
    estimated: np.ndarray, targets: np.ndarray, channels: Sequence[str]
) -> dict[str, float]:
    """``r_NAME`` and ``rmse_NAME`` over the frames that have a target, and their means.

    The means ``r`` and ``rmse`` are over the six tract variables. A flat estimate scores r = 0.
    """
    scores = {}
    for name, guess, truth in zip(channels, estimated, targets, strict=False):
        known = np.flatnonzero(np.isfinite(truth[: len(guess)]))
        if len(known) >= _LEAST_FRAMES and np.ptp(truth[known]) > 0:
            pair = torch.tensor(np.array([guess[known], truth[known]]), dtype=torch.float64)
            scores[f"r_{name}"] = float(pearson_corrcoef(*pair)) if np.ptp(guess[known]) else 0.0
            scores[f"rmse_{name}"] = float(mean_squared_error(pair[0], pair[1], squared=False))
    means = {
        metric: pd.Series(scores).reindex([f"{metric}_{name}" for name in TRACT_VARIABLES]).mean()
        for metric in ("r", "rmse")
    }
    return means | scores


def system_metrics(rows: pd.DataFrame, channels: Sequence[str]) -> dict[str, Any]:
    """One system's entry in ``metrics.json``, from its rows of ``predictions.csv``."""

    def means(part: pd.DataFrame, ending: str = "") -> dict[str, Any]:
        found = part.reindex(columns=[f"r{ending}", f"rmse{ending}"]).dropna()
        r, rmse = found.mean().tolist() if len(found) else (None, None)
        return {"n": len(found), "r": r, "rmse": rmse}

    by_channel = {name: means(rows, f"_{name}") for name in channels}
    return {
        "sample": means(rows) | {"channels": by_channel},
        "subject": means(rows.groupby("subject")[["r", "rmse"]].mean()),
        "speakers": {subject: means(own) for subject, own in rows.groupby("subject")},
    }
