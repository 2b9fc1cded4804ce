"""From scores to the probability of each class."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from planum.core.errors import PlanumError
from planum.core.spec import Storable

#: The mean of an exponential prior, for the log odds per SD of the score.
_TYPICAL_SLOPE = 1.0
#: Each label has also trained the other folds, so held-out scores say half as much as new ones.
_LABEL_WEIGHT = 0.5
#: Those that the posterior is taken over.
_SLOPES = np.arange(0.025, 12, 0.05)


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

        A small study fixes the slope only loosely, and the best-fitting one is too sure of new
        people. So the slope is its posterior mean. Scores that are no better than chance
        give the prevalence.
        """
        n, n_classes = scores.shape
        prevalence = np.bincount(labels, minlength=n_classes).clip(0.5)
        prevalence = prevalence / prevalence.sum()
        mean, base = scores.mean(axis=0), np.log(prevalence)
        contrasts = scores - mean - (scores - mean).mean(axis=1, keepdims=True)
        spread = max(2 * np.sqrt((contrasts**2).mean()), 1e-9)
        if contrasts[np.arange(n), labels].mean() <= 1e-9 * spread:
            return cls(0.0, np.zeros(n_classes), prevalence)

        def loss(slope: float, offsets: np.ndarray) -> float:
            logs = log_softmax(slope * contrasts / spread + offsets + base, axis=1)
            prior = slope / _TYPICAL_SLOPE + 0.025 * (offsets**2).sum()
            return prior - _LABEL_WEIGHT * logs[np.arange(n), labels].sum()

        bounds = [(0, _SLOPES[-1])] + [(None, None)] * n_classes
        best = minimize(lambda x: loss(x[0], x[1:]), np.r_[1, np.zeros(n_classes)], bounds=bounds).x
        chances = softmax([-loss(slope, best[1:]) for slope in _SLOPES])
        slope = float(chances @ _SLOPES / spread)
        return cls(slope, best[1:] - slope * mean, prevalence)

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
