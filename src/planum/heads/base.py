"""The contract of a head: a scaler and a classifier or regressor, for many labellings at once."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from planum.core.errors import PlanumError
from planum.core.spec import Storable


@dataclass(frozen=True, eq=False)
class Machine(Storable):
    """A fitted head: ``coef @ basis(features) + bias``, for each replicate of the labels.

    Attributes
    ----------
    mean, scale
        The scaler.
    coef, bias
        ``(replicate, output, basis)`` and ``(replicate, output)``. Two classes share one output.
    support, gamma
        The basis is the RBF kernel to ``support``, or without ``gamma`` the dot product with
        it, or without either the features themselves.
    """

    mean: np.ndarray
    scale: np.ndarray
    coef: np.ndarray
    bias: np.ndarray
    support: np.ndarray | None = None
    gamma: float | None = None
    mirrored: bool = False

    def scores(self, features: np.ndarray) -> np.ndarray:
        """``(replicate, row, class)`` decision scores, or ``(replicate, row, 1)`` values."""
        basis = (features - self.mean) / self.scale
        if self.support is not None:
            basis = kernel_matrix(basis, self.support, self.gamma).astype(np.float64)
        flat = self.coef.reshape(self.bias.size, basis.shape[1]) @ basis.T
        scores = flat.reshape(*self.bias.shape, len(basis)).swapaxes(1, 2) + self.bias[:, None]
        return np.concatenate([-scores, scores], axis=-1) if self.mirrored else scores


def kernel_matrix(a: np.ndarray, b: np.ndarray, gamma: float | None) -> np.ndarray:
    """The RBF kernel between two sets of rows, or without ``gamma`` their dot products.

    Distances are taken in float64, and the kernel is kept in float32, as LIBSVM keeps it.
    """
    if gamma is not None:  # Two more columns turn one product into -gamma * |a - b|^2.
        a = np.column_stack([2 * gamma * a, -gamma * (a * a).sum(axis=1), np.ones(len(a))])
        b = np.column_stack([b, np.ones(len(b)), -gamma * (b * b).sum(axis=1)])
    kernel = np.empty((len(a), len(b)), dtype=np.float32)
    step = max(2**17 // max(len(b), 1), min(a.shape[1], 512))  # Blocks that stay in the cache.
    for start in range(0, len(a), step):
        block = kernel[start : start + step]
        block[:] = a[start : start + step] @ b.T
        if gamma is not None:
            np.exp(block.clip(min=-60, out=block), out=block)  # Denormal results would be slow.
    return kernel


@dataclass(kw_only=True, eq=False)
class Head(Storable, BaseEstimator, ABC):
    """Follows scikit-learn's protocol. Several classes are fitted one versus all.

    A float ``y`` means regression. The fold loop calls `solve`, which shares the scaler and the
    kernel among all permutations and bootstraps.

    Parameters
    ----------
    standardise
        Scale each feature to zero mean and unit variance over the training rows.
    max_rows
        The fold loop thins a larger training set to this, evenly over subjects.
    """

    standardise: bool = True
    max_rows: int | None = None

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if not isinstance(value, bool | str | None) and not value > 0:
                raise PlanumError(f"head.{setting.name} is {value}, and must be above zero.")

    @abstractmethod
    def fit_outputs(
        self, features: np.ndarray, goals: np.ndarray, weights: np.ndarray, regression: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, float | None]:
        """Fit ``(problem, row)`` goals, which are +1 and -1 or standardised values.

        Returns a `Machine`'s ``coef``, ``bias``, ``support`` and ``gamma``, with one leading
        axis of problems. Rows may have zero weight.
        """

    @abstractmethod
    def nominal_seconds(self, n_rows: int, n_features: int) -> float:
        """The rough cost of one problem, from which the number of permutations is set."""

    def solve(
        self,
        features: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        n_classes: int,
        scale_on: np.ndarray | None = None,
    ) -> Machine:
        """Fit ``(replicate, row)`` targets and weights. ``n_classes`` is 0 for regression.

        ``scale_on`` gives the scaler other rows than the training ones.
        """
        mean, scale = self._scaler(features if scale_on is None else scale_on)
        centre, spread = np.zeros((len(targets), 1)), np.ones((len(targets), 1))
        if n_classes:
            positives = np.arange(n_classes == 2, n_classes)
            goals = np.where(targets[:, None] == positives[:, None], 1.0, -1.0)
        else:
            centre = targets.mean(axis=1, keepdims=True)
            spread = targets.std(axis=1, keepdims=True).clip(1e-12)
            goals = ((targets - centre) / spread)[:, None]
        shape = goals.shape[:2]
        coef, bias, support, gamma = self.fit_outputs(
            (features - mean) / scale,
            goals.reshape(-1, len(features)),
            np.repeat(weights.astype(np.float64), shape[1], axis=0),
            regression=not n_classes,
        )
        if (
            support is not None
            and gamma is None
            and min(len(coef), support.shape[1]) <= len(support)
        ):
            coef, support = coef @ support, None
        coef = coef.reshape(*shape, coef.shape[1]) * spread[..., None]
        machine = Machine(mean, scale, coef, bias.reshape(shape) * spread + centre, support, gamma)
        return replace(machine, mirrored=n_classes == 2)

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        targets = np.asarray(y)
        self.classes_ = np.array([])
        if targets.dtype.kind != "f":
            self.classes_, targets = np.unique(targets, return_inverse=True)
        weights = np.ones(len(targets)) if sample_weight is None else np.asarray(sample_weight)
        features = np.asarray(X, dtype=np.float64)
        self.machine_ = self.solve(features, targets[None], weights[None], len(self.classes_))
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        scores = self.machine_.scores(np.asarray(X))[0]
        return scores if scores.shape[1] > 2 else scores[:, -1]

    def predict(self, X: np.ndarray) -> np.ndarray:
        scores = self.machine_.scores(np.asarray(X))[0]
        return self.classes_[scores.argmax(axis=1)] if len(self.classes_) else scores[:, 0]

    def _scaler(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.standardise:
            return np.zeros(features.shape[1]), np.ones(features.shape[1])
        mean = features.mean(axis=0, dtype=np.float64)
        spread = features.std(axis=0, dtype=np.float64)
        return mean, np.where(spread > 1e-12 * np.abs(mean), spread, 1.0)
