"""Keeping covariates out of a head's scores.

Subtracting what they explain of each feature is not enough. A site that changes the features'
spread stays visible, and the subtraction writes the site into features that are mostly one value
(Hamdan et al., 2023). So what they still explain of held-out scores is subtracted too.
"""

from dataclasses import dataclass

import numpy as np

from planum.core.spec import Storable
from planum.heads.base import FittedHead

_OFTEN = 0.25


@dataclass(frozen=True, eq=False)
class AdjustedHead(Storable):
    """A fitted head, between the removals of what the covariates explain.

    Attributes
    ----------
    slope, remainder
        From `feature_slopes` and `score_slopes`.
    """

    head: FittedHead
    slope: np.ndarray | None = None
    remainder: np.ndarray | None = None

    def scores(self, features: np.ndarray, covariates: np.ndarray | None) -> np.ndarray:
        scores = self.head.scores(adjusted(features, covariates, self.slope))
        if self.remainder is None or covariates is None:
            return scores
        return scores - explained(covariates, self.remainder)


def adjusted(
    features: np.ndarray, covariates: np.ndarray | None, slope: np.ndarray | None
) -> np.ndarray:
    return features if slope is None or covariates is None else features - covariates @ slope


def feature_slopes(features: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """``(regressor, feature)`` by least squares. A feature that is often one value keeps it."""
    centred = covariates - covariates.mean(axis=0)
    slope = np.linalg.lstsq(centred, features - features.mean(axis=0))[0]
    ordered, run = np.sort(features, axis=0), max(2, int(_OFTEN * len(features)))
    slope[:, (ordered[run:] == ordered[:-run]).any(axis=0)] = 0
    return slope


def score_slopes(scores: np.ndarray, covariates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``(replicate, regressor + 1, output)``. The last row keeps the scores' mean where it was."""
    weights = weights * np.isfinite(scores[..., 0])
    shares = (weights / weights.sum(axis=1, keepdims=True).clip(1e-12))[:, None]
    means = shares @ covariates
    weighted = (covariates - means).mT * shares
    inverse = np.linalg.pinv(weighted @ (covariates - means), rtol=1e-12, hermitian=True)
    slopes = inverse @ weighted @ np.nan_to_num(scores)
    return np.concatenate([slopes, -means @ slopes], axis=1)


def explained(covariates: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    return covariates @ slopes[:, :-1] + slopes[:, -1:]
