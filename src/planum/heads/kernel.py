"""The heads that ship: support vector machines, logistic regression and ridge regression."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from planum.core.errors import PlanumError
from planum.core.spec import Storable
from planum.core.targets import Rating, Target, target_of
from planum.core.vote import decide
from planum.heads.base import Head, n_problems
from planum.heads.pairs import class_scores, pair_problems
from planum.heads.penalised import least_squares, logistic, penalised
from planum.heads.smo import count_steps, solve_duals

Outputs = tuple[np.ndarray, np.ndarray, np.ndarray | None, float | None]
_TILE = 400  # Rows and columns of a part of the kernel that stays in the processor's cache.
_MOST_COUNTED_ROWS = 1000  # With more, refitting is beyond the usual budget anyway.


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
        coef = self.coef.reshape(self.bias.size, self.coef.shape[-1])
        if self.support is None:
            flat = coef @ basis.T
        else:
            flat = np.zeros((len(coef), len(basis)))
            for supports, rows, tile in _tiles(self.support, basis, self.gamma):
                flat[:, rows] += coef[:, supports] @ tile
        scores = flat.reshape(*self.bias.shape, len(basis)).swapaxes(1, 2) + self.bias[:, None]
        if self.paired_classes:
            return class_scores(scores, self.paired_classes)
        return np.concatenate([-scores, scores], axis=-1) if self.mirrored else scores


def kernel_matrix(features: np.ndarray, gamma: float | None) -> np.ndarray:
    """The RBF kernel between all rows, or without ``gamma`` their dot products."""
    kernel = np.empty((len(features), len(features)), dtype=np.float32)
    for rows, columns, tile in _tiles(features, features, gamma, upper=True):
        kernel[rows, columns] = tile
        if rows != columns:
            kernel[columns, rows] = tile.T
    return kernel


def _tiles(
    a: np.ndarray, b: np.ndarray, gamma: float | None, *, upper: bool = False
) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """The kernel between two sets of rows, in parts; with ``upper``, none below the diagonal.

    Distances are taken in float64, and the kernel is kept in float32, as LIBSVM keeps it.
    """
    if gamma is not None:  # Two more columns turn one product into -gamma * |a - b|^2.
        a = np.column_stack([2 * gamma * a, -gamma * (a * a).sum(axis=1), np.ones(len(a))])
        b = np.column_stack([b, np.ones(len(b)), -gamma * (b * b).sum(axis=1)])
    for i in range(0, len(a), _TILE):
        for j in range(i if upper else 0, len(b), _TILE):
            rows, columns = slice(i, i + _TILE), slice(j, j + _TILE)
            tile = (a[rows] @ b[columns].T).astype(np.float32)
            if gamma is not None:
                np.exp(tile.clip(min=-60, out=tile), out=tile)  # Denormal results would be slow.
            yield rows, columns, tile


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
        wanted, weights, centre, spread = self._problems(labels, weights, target)
        shape = wanted.shape[:2]
        scaled = features - mean
        scaled /= scale
        coef, bias, support, gamma = self.fit_outputs(
            scaled,
            np.ascontiguousarray(wanted.reshape(-1, len(features))),
            weights.reshape(-1, len(features)).astype(np.float64, copy=False),
            isinstance(target, Rating),
        )
        # A linear head is kept as plain weights where those are the smaller.
        if support is not None and not gamma and min(len(coef), support.shape[1]) <= len(support):
            coef, support = coef @ support, None
        coef = coef.reshape(*shape, coef.shape[1]) * spread[..., None]
        bias = bias.reshape(shape) * spread + centre
        mirrored, paired = target.n_outputs == 2, self._paired(target)
        return FittedKernelHead(mean, scale, coef, bias, support, gamma, mirrored, paired)

    def _paired(self, target: Target) -> int:
        return 0 if self.one_versus_all or target.n_outputs < 3 else target.n_outputs

    def _problems(
        self, labels: np.ndarray, weights: np.ndarray, target: Target
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """``(replicate, output, row)`` wanted scores and weights; a rating's centre and spread."""
        if paired := self._paired(target):
            wanted, weights = pair_problems(labels, weights, paired)
        else:
            wanted = target.ideal_scores(labels).swapaxes(1, 2)[:, int(target.n_outputs == 2) :]
            weights = np.repeat(weights[:, None], wanted.shape[1], axis=1)
        centre, spread = np.zeros((len(labels), 1)), np.ones((len(labels), 1))
        if isinstance(target, Rating):
            centre, spread = wanted.mean(axis=2), wanted.std(axis=2).clip(1e-12)
            wanted = (wanted - centre[..., None]) / spread[..., None]
        return wanted, weights, centre, spread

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
        kernel = kernel_matrix(features, gamma)
        coef, bias = solve_duals(kernel, wanted, *self._bounds(wanted, weights, regression))
        used = coef.any(axis=0)
        return coef[:, used], bias, features[used], gamma

    def _bounds(
        self, wanted: np.ndarray, weights: np.ndarray, regression: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        bound = self.C * weights
        return -bound * (regression | (wanted < 0)), bound * (regression | (wanted > 0))

    def nominal_seconds(self, n_rows: int, n_features: int) -> float:
        # A linear margin takes many more steps where the classes cannot be separated.
        extra = self.C * n_features
        if n_features > n_rows:
            extra = min(extra, 15)
        steps_per_row = 1 + extra if self.kernel == "linear" else 1
        return steps_per_row * n_rows * _smo_step_seconds(n_rows)

    def hardness(self, features: np.ndarray, labels: np.ndarray, target: Target) -> float:
        """A linear margin's steps are counted. Smoothing or centring can multiply them by 100."""
        n_rows, n_features = features.shape
        if self.kernel != "linear" or n_rows > _MOST_COUNTED_ROWS:
            return 1.0
        mean, scale = self.scaler(features)
        scaled = (features - mean) / scale
        wanted, weights, _, _ = self._problems(labels, np.ones(labels.shape), target)
        wanted, weights = wanted.reshape(-1, n_rows), weights.reshape(-1, n_rows)
        bounds = self._bounds(wanted, weights, isinstance(target, Rating))
        steps = count_steps(kernel_matrix(scaled, None), wanted, *bounds, 500 * n_rows)
        steps_per_fit = n_rows + steps / len(labels) / n_problems(target)
        return steps_per_fit * _smo_step_seconds(n_rows) / self.nominal_seconds(n_rows, n_features)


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
        return *penalised(logistic, features, wanted, weights, 1 / self.C), None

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
        alpha = self.alpha or features.shape[1]
        return *penalised(least_squares, features, wanted, weights, alpha), None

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


def _smo_step_seconds(n_rows: int) -> float:
    return 1e-9 * (n_rows + 150)


def _step_seconds(n_rows: int, n_features: int) -> float:
    size = min(n_rows, n_features) + 1
    return 1e-9 * n_rows * (20 + 2 * size + size**2 / 15)
