"""Any scikit-learn estimator as a head."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from planum.core.errors import PlanumError
from planum.core.spec import Storable
from planum.core.targets import Target
from planum.heads.base import Head


@dataclass(frozen=True, eq=False)
class FittedEstimatorHead(Storable):
    """A scaler, and an estimator for each replicate of the labels."""

    mean: np.ndarray
    scale: np.ndarray
    estimators: Sequence[Any]
    n_outputs: int

    def scores(self, features: np.ndarray) -> np.ndarray:
        scaled = (features - self.mean) / self.scale
        return np.stack([self._scores(estimator, scaled) for estimator in self.estimators])

    def _scores(self, estimator: Any, features: np.ndarray) -> np.ndarray:
        """On the scale of our own heads: -1 is sure of another class, and +1 of this one."""
        scores = np.full((len(features), self.n_outputs), -1.0)
        if not len(features):
            return scores
        if not is_classifier(estimator):
            return estimator.predict(features).reshape(-1, 1)
        if hasattr(estimator, "predict_proba"):
            found = 2 * estimator.predict_proba(features) - 1
        elif hasattr(estimator, "decision_function"):
            found = estimator.decision_function(features)
            found = np.column_stack([-found, found]) if found.ndim == 1 else found
        else:
            found = 2 * (estimator.predict(features)[:, None] == estimator.classes_) - 1
        scores[:, estimator.classes_] = found
        return scores


@dataclass(kw_only=True, eq=False)
class EstimatorHead(Head):
    """Fits a clone of ``estimator``. A ``random_state`` that is None becomes the run's seed.

    One that takes no ``sample_weight`` gets its rows repeated in proportion to their weights.
    """

    estimator: Any

    def seeded(self, seed: int) -> Self:
        settings = self.estimator.get_params()
        unset = [k for k, value in settings.items() if k.endswith("random_state") and value is None]
        seeds = dict.fromkeys(unset, seed % 2**32)
        return replace(self, estimator=clone(self.estimator).set_params(**seeds))

    @property
    def phrase(self) -> str:  # type: ignore[override]
        return " ".join(repr(self.estimator).split())

    def solve(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        target: Target,
        scale_on: np.ndarray | None = None,
    ) -> FittedEstimatorHead:
        if is_classifier(self.estimator) != bool(target.classes):
            needed = "classifier" if target.classes else "regressor"
            raise PlanumError(f"The head is {self.phrase}, and this target needs a {needed}.")
        mean, scale = self.scaler(features if scale_on is None else scale_on)
        scaled = (features - mean) / scale
        fitted = [self._fit(scaled, *each) for each in zip(labels, weights, strict=True)]
        return FittedEstimatorHead(mean, scale, fitted, target.n_outputs)

    def _fit(self, features: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Any:
        if is_classifier(self.estimator) and len(np.unique(labels[weights > 0])) < 2:
            return DummyClassifier().fit(features[:1], labels[[weights.argmax()]])
        estimator = clone(self.estimator)
        last, prefix = estimator, ""
        if isinstance(estimator, Pipeline):
            last, prefix = estimator[-1], f"{estimator.steps[-1][0]}__"
        rows, extra = np.flatnonzero(weights), {}
        if has_fit_parameter(last, "sample_weight"):
            extra[f"{prefix}sample_weight"] = weights[rows]
        else:
            rows = np.searchsorted(weights.cumsum(), np.arange(0.5, weights.sum()))
        try:
            return estimator.fit(features[rows], labels[rows], **extra)
        except ValueError as error:
            raise PlanumError(f"The head {self.phrase} cannot be fitted: {error}") from error


def as_heads(given: Any) -> list[Head]:
    """The candidates that a ``head`` setting gives: none, a head, an estimator, or a list."""
    if given is None or isinstance(given, Head):
        return [] if given is None else [given]
    if hasattr(given, "get_params") and hasattr(given, "predict"):
        return [EstimatorHead(estimator=given)]
    if isinstance(given, list | tuple):
        return [head for each in given for head in as_heads(each)]
    raise PlanumError(f"The head is {given!r}. Use one of planum's, or a scikit-learn estimator.")
