"""The heads that ship: support vector machines, logistic regression and ridge regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit

from planum.core.errors import PlanumError
from planum.heads.base import Head, kernel_matrix
from planum.heads.smo import solve_duals

Outputs = tuple[np.ndarray, np.ndarray, np.ndarray | None, float | None]


@dataclass(kw_only=True, eq=False)
class SVM(Head):
    """scikit-learn's ``SVC``, or for regression its ``SVR(epsilon=0)`` on a standardised target.

    Parameters
    ----------
    kernel
        "rbf" or "linear".
    gamma
        Of the RBF kernel. The default is ``gamma_factor`` over the number of features.
    """

    kernel: str = "rbf"
    C: float = 1.0
    gamma: float | None = None
    gamma_factor: float = 1.0
    max_rows: int | None = 8000  # The kernel matrix then takes 256 MB.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel not in ("rbf", "linear"):
            raise PlanumError(f"head.kernel is {self.kernel!r}. Use rbf or linear.")

    def fit_outputs(
        self, features: np.ndarray, goals: np.ndarray, weights: np.ndarray, regression: bool
    ) -> Outputs:
        gamma = None
        if self.kernel == "rbf":
            gamma = self.gamma or self.gamma_factor / features.shape[1]
        kernel = kernel_matrix(features, features, gamma)
        bound = self.C * weights
        lower, upper = -bound * (regression | (goals < 0)), bound * (regression | (goals > 0))
        coef, bias = solve_duals(kernel, goals, lower, upper)
        used = coef.any(axis=0)
        return coef[:, used], bias, features[used], gamma

    def nominal_seconds(self, n_rows: int, n_features: int) -> float:
        # A linear margin takes many more steps where the classes cannot be separated.
        steps = 1 + (4 if n_features > n_rows else self.C * n_features) * (self.kernel == "linear")
        return 1e-9 * steps * n_rows * (n_rows + 150)


@dataclass(kw_only=True, eq=False)
class Logistic(Head):
    """scikit-learn's ``LogisticRegression``, one versus all."""

    C: float = 1.0

    def fit_outputs(
        self, features: np.ndarray, goals: np.ndarray, weights: np.ndarray, regression: bool
    ) -> Outputs:
        if regression:
            raise PlanumError("head=logistic needs classes. For a rating, use head=ridge.")
        return _penalised(features, goals, weights, 1 / self.C, logistic=True)

    def nominal_seconds(self, n_rows: int, n_features: int) -> float:
        return 8 * _step_seconds(n_rows, n_features)


@dataclass(kw_only=True, eq=False)
class Ridge(Head):
    """scikit-learn's ``Ridge``. The default ``alpha`` is the number of features."""

    alpha: float | None = None

    def fit_outputs(
        self, features: np.ndarray, goals: np.ndarray, weights: np.ndarray, regression: bool
    ) -> Outputs:
        return _penalised(features, goals, weights, self.alpha or features.shape[1], logistic=False)

    def nominal_seconds(self, n_rows: int, n_features: int) -> float:
        return _step_seconds(n_rows, n_features)


def svm_grid(
    C: Sequence[float] | float, kernel: str = "rbf", gamma_factor: Sequence[float] | float = 1.0
) -> list[Head]:
    """SVMs at every pair of settings, for inner folds to choose among."""
    settings = product(np.ravel(C).tolist(), np.ravel(gamma_factor).tolist())
    return [SVM(kernel=kernel, C=c, gamma_factor=factor) for c, factor in settings]


def _penalised(
    features: np.ndarray, goals: np.ndarray, weights: np.ndarray, penalty: float, logistic: bool
) -> Outputs:
    """Newton's method on all problems at once. Squared error needs one step."""
    support = None
    if features.shape[1] > len(features):  # The solution lies in the span of the rows.
        values, vectors = np.linalg.eigh(features @ features.T)
        root = np.sqrt(values.clip(1e-10 * max(values[-1], 1.0)))
        support, features = (vectors / root).T @ features, vectors * root
    design = np.column_stack([features, np.ones(len(features))])
    ridge = np.append(np.full(features.shape[1], float(penalty)), 1e-8)
    coef = np.zeros((len(goals), design.shape[1]))
    n_blocks = min(len(goals), 1 + len(goals) * design.size // 2**20)
    for block in np.array_split(np.arange(len(goals)), n_blocks):
        goal, weight = goals[block], weights[block]
        for _ in range(30 if logistic else 1):
            residual, curvature = goal, weight
            if logistic:
                chance = expit(coef[block] @ design.T)
                residual, curvature = (goal > 0) - chance, weight * chance * (1 - chance)
            hessian = (design.T * curvature[:, None]) @ design + np.diag(ridge)
            slope = (weight * residual) @ design - ridge * coef[block]
            step = np.linalg.solve(hessian, slope[..., None])[..., 0]
            coef[block] += step
            if np.abs(step).max() < 1e-4:
                break
    return coef[:, :-1], coef[:, -1], support, None


def _step_seconds(n_rows: int, n_features: int) -> float:
    size = min(n_rows, n_features) + 1
    return 1e-9 * n_rows * (20 + 2 * size + size**2 / 15)
