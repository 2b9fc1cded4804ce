"""From scores to the probability of each class."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from planum.core.errors import PlanumError
from planum.core.spec import Storable

#: A normal prior's spread, for the log odds per SD of the score.
_SLOPE_SD = 2.5


@dataclass(frozen=True, eq=False)
class Calibration(Storable):
    """The softmax of ``slope * scores + offsets + log(prevalence)``.

    Attributes
    ----------
    prevalence
        The share of each class among the people to whom the probabilities apply.
    """

    slope: float
    offsets: np.ndarray
    prevalence: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray) -> "Calibration":
        """From held-out ``(person, class)`` scores. The prevalence is that of the ``labels``.

        The slope is never negative, so scores that are worse than chance give the prevalence.
        """
        n, n_classes = scores.shape
        prevalence = np.bincount(labels, minlength=n_classes).clip(0.5)
        prevalence = prevalence / prevalence.sum()
        mean = scores.mean(axis=0)
        contrasts = scores - mean - (scores - mean).mean(axis=1, keepdims=True)
        spread = max(2 * np.sqrt((contrasts**2).mean()), 1e-9)

        def loss(values: np.ndarray) -> float:
            logs = log_softmax(values[0] * contrasts / spread + values[1:], axis=1)
            prior = (values[0] / _SLOPE_SD) ** 2 + 0.1 * ((values[1:] - start[1:]) ** 2).sum()
            return prior / 2 - logs[np.arange(n), labels].sum()

        start = np.r_[1, np.log(prevalence)]
        found = minimize(loss, start, bounds=[(0, None)] + [(None, None)] * n_classes).x
        slope = float(found[0] / spread)
        return cls(slope, found[1:] - start[1:] - slope * mean, prevalence)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self.slope * scores + self.offsets + np.log(self.prevalence), axis=-1)

    def assuming(self, shares: Mapping[str, float], classes: tuple[str, ...]) -> "Calibration":
        """For another population. Classes that are not named divide the rest as they did."""
        given = {str(k): v for k, v in shares.items()} if isinstance(shares, Mapping) else {}
        named = np.isin(classes, list(given))
        if 0 < named.sum() == len(given) and all(isinstance(s, float) for s in given.values()):
            rest = (1 - sum(given.values())) / (self.prevalence[~named].sum() or 1)
            prevalence = self.prevalence * rest
            prevalence[named] = [given[name] for name in classes if name in given]
            if (prevalence > 0).all() and abs(prevalence.sum() - 1) < 0.02:
                return replace(self, prevalence=prevalence / prevalence.sum())
        raise PlanumError(
            f"prevalence is {shares}. Expected shares above 0 that add up to 1, for some of "
            f"{', '.join(classes)}, as in prevalence='{{{classes[-1]}: 0.1}}'."
        )
