"""Whether probabilities keep their word."""

from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from planum.core.predictions import Predictions


def calibration_slope(probabilities: np.ndarray, labels: np.ndarray) -> float | None:
    """Of the logistic regression of what happened on its log odds. Under 1 is overconfident.

    Several classes are pooled. None where the classes do not overlap, so that it is infinite.
    """
    happened = labels[:, None] == np.arange(probabilities.shape[1])
    columns = slice(1, None) if probabilities.shape[1] == 2 else slice(None)
    odds = logit(probabilities[:, columns].clip(1e-9, 1 - 1e-9)).reshape(-1, 1)
    happened = happened[:, columns].ravel()
    highest_miss = odds[~happened].max(initial=-np.inf)
    if highest_miss <= odds[happened].min(initial=np.inf):
        return None
    return float(LogisticRegression(C=1e6).fit(odds, happened).coef_[0, 0])


def calibration_metrics(predictions: Predictions, system: str) -> dict[str, Any] | None:
    """``metrics.json``'s ``calibration``, for a model that has scored labelled people."""
    if system not in predictions.calibrations:
        return None
    probabilities, labels = predictions.probabilities(system)
    happened = labels[:, None] == np.arange(probabilities.shape[1])
    shares = {
        "assumed_prevalence": predictions.calibrations[system].prevalence,
        "found_prevalence": happened.mean(axis=0),
    }
    return {
        "n": len(labels),
        "slope": calibration_slope(probabilities, labels),
        "brier": float(((probabilities - happened) ** 2).sum(axis=1).mean() / 2),
        **{k: dict(zip(predictions.classes, v.tolist(), strict=True)) for k, v in shares.items()},
    }
