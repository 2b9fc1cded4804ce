"""The contract of a head: from features to scores, for many labellings at once."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np

from planum.core.errors import PlanumError
from planum.core.spec import Storable
from planum.core.targets import Target
from planum.functional.scaling import mean_and_sd


class FittedHead(Protocol):
    def scores(self, features: np.ndarray) -> np.ndarray:
        """``(row, feature)`` to ``(replicate, row, output)``: a score per class, or the rating."""


@dataclass(kw_only=True, eq=False)
class Head(Storable, ABC):
    """A scaler, and a classifier or a regressor.

    Parameters
    ----------
    standardise
        Scale each feature to zero mean and unit variance over the training rows. "together" divides
        them all by one number instead, so that their mean variance is 1.
    max_rows
        A larger training set is thinned to this, evenly over subjects. Inner folds, which only
        weigh views and choose settings, are thinned to half of it.
    """

    #: Whether it is cheap enough to be refitted to each permutation by default.
    quick: ClassVar[bool] = False

    standardise: bool | str = True
    max_rows: int | None = None

    def __post_init__(self) -> None:
        if self.standardise not in (True, False, "together"):
            raise PlanumError(
                f"head.standardise is {self.standardise!r}. Use true, false or together."
            )
        for name, value in vars(self).items():
            if type(value) in (int, float) and not value > 0:
                raise PlanumError(f"head.{name} is {value}, and must be above zero.")

    @abstractmethod
    def solve(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        target: Target,
        scale_on: np.ndarray | None = None,
    ) -> FittedHead:
        """Fit ``(replicate, row)`` labels and weights. Rows may have zero weight.

        ``scale_on`` gives the scaler other rows than the training ones.
        """

    def seeded(self, seed: int) -> Self:
        """This head for a run with that seed. Only one that draws random numbers differs."""
        return self

    def n_used(self, n_rows: int, *, inner: bool) -> int:
        """How many of a fold's training rows it learns from."""
        if self.max_rows is None:
            return n_rows
        return min(n_rows, (self.max_rows + 1) // 2 if inner else self.max_rows)

    def nominal_seconds(self, n_rows: int, n_features: int) -> float:
        """The rough cost of one fit, from which the number of permutations is set."""
        return 0.1

    def hardness(self, features: np.ndarray, labels: np.ndarray, target: Target) -> float:
        """How many times `nominal_seconds` it takes to fit these ``(replicate, row)`` labels."""
        return 1.0

    def scaler(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What to subtract from each feature, and what to divide it by."""
        if not self.standardise:
            return np.zeros(features.shape[1]), np.ones(features.shape[1])
        mean, spread = mean_and_sd(features)
        varies = spread > 1e-12 * np.abs(mean)
        if self.standardise == "together" and varies.any():
            spread[:] = np.sqrt(np.mean(spread[varies] ** 2))
        return mean, np.where(varies, spread, 1.0)


def n_problems(target: Target) -> int:
    """How many times `Head.nominal_seconds` a fit to this target takes."""
    return target.n_outputs if target.n_outputs > 2 else 1
