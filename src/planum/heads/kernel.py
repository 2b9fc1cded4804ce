"""The heads that ship: support vector machines, logistic regression and ridge regression."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator

from planum.core.errors import PlanumError
from planum.core.spec import Storable
from planum.core.targets import Rating, Target, target_of
from planum.core.vote import decide
from planum.heads.base import Head
from planum.heads.pairs import class_scores, pair_problems
from planum.heads.smo import solve_duals

Outputs = tuple[np.ndarray, np.ndarray, np.ndarray | None, float | None]


@dataclass(frozen=True, eq=False)
class FittedKernelHead(Storable):
    """``coef @ basis(features) + bias``, for each replicate of the labels.

    Attributes
    ----------
    mean, scale
        The scaler.
    coef, bias
        ``(replicate, output, basis)`` and ``(replicate, output)``. Two classes share one output.
    support, gamma
        The basis is the RBF kernel to ``support``, or without ``gamma`` the dot product with
        it, or without either the features themselves.
    paired_classes
        Their number, if there is an output for each pair of classes.
    """

    mean: np.ndarray
    scale: np.ndarray
    coef: np.ndarray
    bias: np.ndarray
    support: np.ndarray | None = None
    gamma: float | None = None
    mirrored: bool = False
    paired_classes: int = 0

    def scores(self, features: np.ndarray) -> np.ndarray:
        """``(replicate, row, class)`` decision scores, or ``(replicate, row, 1)`` values."""
        basis = (features - self.mean) / self.scale
        if self.support is not None:
            basis = kernel_matrix(basis, self.support, self.gamma).astype(np.float64)
        flat = self.coef.reshape(self.bias.size, basis.shape[1]) @ basis.T
        scores = flat.reshape(*self.bias.shape, len(basis)).swapaxes(1, 2) + self.bias[:, None]
        if self.paired_classes:
            return class_scores(scores, self.paired_classes)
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
class KernelHead(Head, BaseEstimator):
    """Shares its scaler and its kernel among all permutations, which makes them cheap.

    It also follows scikit-learn's protocol, where a float ``y`` is a rating.

    Parameters
    ----------
    one_versus_all
        Fit each of several classes against the rest, rather than against each other class.
    """

    quick = True

    one_versus_all: bool = False

    @abstractmethod
    def fit_outputs(
        self, features: np.ndarray, wanted: np.ndarray, weights: np.ndarray, regression: bool
    ) -> Outputs:
        """Fit ``(problem, row)`` wanted scores, which are +1 and -1 or standardised ratings.

        Returns a `FittedKernelHead`'s ``coef``, ``bias``, ``support`` and ``gamma``, with one
        leading axis of problems.
        """

    def solve(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        target: Target,
        scale_on: np.ndarray | None = None,
    ) -> FittedKernelHead:
        mean, scale = self.scaler(features if scale_on is None else scale_on)
        mirrored, regression = target.n_outputs == 2, isinstance(target, Rating)
        paired = 0 if self.one_versus_all or target.n_outputs < 3 else target.n_outputs
        if paired:
            wanted, weights = pair_problems(labels, weights, paired)
        else:
            wanted = target.ideal_scores(labels).swapaxes(1, 2)[:, int(mirrored) :]
            weights = np.repeat(weights[:, None], wanted.shape[1], axis=1)
        centre, spread = np.zeros((len(labels), 1)), np.ones((len(labels), 1))
        if regression:
            centre, spread = wanted.mean(axis=2), wanted.std(axis=2).clip(1e-12)
            wanted = (wanted - centre[..., None]) / spread[..., None]
        shape = wanted.shape[:2]
        coef, bias, support, gamma = self.fit_outputs(
            (features - mean) / scale,
            np.ascontiguousarray(wanted.reshape(-1, len(features))),
            weights.reshape(-1, len(features)).astype(np.float64, copy=False),
            regression,
        )
        # A linear head is kept as plain weights where those are the smaller.
        if support is not None and not gamma and min(len(coef), support.shape[1]) <= len(support):
            coef, support = coef @ support, None
        coef = coef.reshape(*shape, coef.shape[1]) * spread[..., None]
        bias = bias.reshape(shape) * spread + centre
        return FittedKernelHead(mean, scale, coef, bias, support, gamma, mirrored, paired)

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.target_ = target_of(np.asarray(y))
        self.classes_, labels = np.array(self.target_.classes), self.target_.encode(np.asarray(y))
        weights = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight)
        self.fitted_ = self.solve(np.asarray(X, float), labels[None], weights[None], self.target_)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        scores = self.fitted_.scores(np.asarray(X))[0]
        return scores if scores.shape[1] > 2 else scores[:, -1]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.target_.decode(decide(self.fitted_.scores(np.asarray(X))[0]))


@dataclass(kw_only=True, eq=False)
class SVM(KernelHead):
    """scikit-learn's ``SVC``, or for regression its ``SVR(epsilon=0)`` on a standardised target.

    Parameters
    ----------
    kernel
        "rbf" or "linear".
    gamma
        Of the RBF kernel. The default is ``gamma_factor`` over the number of features.
    gamma_factor
        Scales the default ``gamma``. Higher gives a less smooth boundary.
    C
        The cost of a training error. Lower gives a simpler model.
    max_rows
        The most samples to learn from, drawn evenly over subjects. None is no limit.
    """

    phrase = "a support vector machine"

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
        self, features: np.ndarray, wanted: np.ndarray, weights: np.ndarray, regression: bool
    ) -> Outputs:
        gamma = None
        if self.kernel == "rbf":
            gamma = self.gamma or self.gamma_factor / features.shape[1]
        kernel = kernel_matrix(features, features, gamma)
        bound = self.C * weights
        lower, upper = -bound * (regression | (wanted < 0)), bound * (regression | (wanted > 0))
        coef, bias = solve_duals(kernel, wanted, lower, upper)
        used = coef.any(axis=0)
        return coef[:, used], bias, features[used], gamma

    def nominal_seconds(self, n_rows: int, n_features: int) -> float:
        # A linear margin takes many more steps where the classes cannot be separated.
        steps = 1 + (4 if n_features > n_rows else self.C * n_features) * (self.kernel == "linear")
        return 1e-9 * steps * n_rows * (n_rows + 150)


@dataclass(kw_only=True, eq=False)
class Logistic(KernelHead):
    """scikit-learn's ``LogisticRegression``.

    Parameters
    ----------
    C
        The inverse of the penalty on the weights. Lower gives a simpler model.
    """

    phrase = "logistic regression"

    C: float = 1.0

    def fit_outputs(
        self, features: np.ndarray, wanted: np.ndarray, weights: np.ndarray, regression: bool
    ) -> Outputs:
        if regression:
            raise PlanumError("head=logistic needs classes. For a rating, use head=ridge.")
        return _penalised(features, wanted, weights, 1 / self.C, logistic=True)

    def nominal_seconds(self, n_rows: int, n_features: int) -> float:
        return 8 * _step_seconds(n_rows, n_features)


@dataclass(kw_only=True, eq=False)
class Ridge(KernelHead):
    """scikit-learn's ``Ridge``, for classes as for ratings.

    Parameters
    ----------
    alpha
        The penalty on the weights. The default is the number of features.
    """

    phrase = "ridge regression"

    alpha: float | None = None

    def fit_outputs(
        self, features: np.ndarray, wanted: np.ndarray, weights: np.ndarray, regression: bool
    ) -> Outputs:
        return _penalised(
            features, wanted, weights, self.alpha or features.shape[1], logistic=False
        )

    def nominal_seconds(self, n_rows: int, n_features: int) -> float:
        return _step_seconds(n_rows, n_features)


def svm_grid(
    C: Sequence[float] | float,
    kernel: str = "rbf",
    gamma_factor: Sequence[float] | float = 1.0,
    one_versus_all: bool = False,
) -> list[Head]:
    """SVMs at every pair of settings, for inner folds to choose among.

    Parameters
    ----------
    C, gamma_factor
        The values to try of these settings of `SVM`.
    kernel, one_versus_all
        As in `SVM`, and the same for all.
    """
    settings = product(np.ravel(C).tolist(), np.ravel(gamma_factor).tolist())
    return [
        SVM(kernel=kernel, C=c, gamma_factor=factor, one_versus_all=one_versus_all)
        for c, factor in settings
    ]


def _penalised(
    features: np.ndarray, wanted: np.ndarray, weights: np.ndarray, penalty: float, logistic: bool
) -> Outputs:
    """Newton's method on all problems at once. Squared error needs one step."""
    support = None
    if features.shape[1] > len(features):  # The solution lies in the span of the rows.
        values, vectors = np.linalg.eigh(features @ features.T)
        root = np.sqrt(values.clip(1e-10 * max(values[-1], 1.0)))
        support, features = (vectors / root).T @ features, vectors * root
    design = np.column_stack([features, np.ones(len(features))])
    ridge = np.append(np.full(features.shape[1], float(penalty)), 1e-8)
    coef = np.zeros((len(wanted), design.shape[1]))
    n_blocks = min(len(wanted), 1 + len(wanted) * design.size // 2**20)
    for block in np.array_split(np.arange(len(wanted)), n_blocks):
        ideal, weight = wanted[block], weights[block]
        for _ in range(30 if logistic else 1):
            residual, curvature = ideal, weight
            if logistic:
                chance = expit(coef[block] @ design.T)
                residual, curvature = (ideal > 0) - chance, weight * chance * (1 - chance)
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
