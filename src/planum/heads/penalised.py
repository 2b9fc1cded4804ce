"""Ridge and logistic regression of many problems that share their features.

``wanted`` and ``weights`` are ``(problem, row)``. A solver takes the design, whose last column is
of ones, and each column's penalty. It returns ``(problem, column)`` coefficients.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

Solver = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
#: Added to a diagonal, as a share of it, so that rounding cannot make a matrix indefinite.
_JITTER = 1e-12
_TOLERANCE = 1e-10
_STEP_TOLERANCE = 1e-4  # Of a step of Newton's method, whose error the next step corrects.
_FEW_COLUMNS = 10  # With so few, each problem's own Hessian is cheaper than sharing one.
_BLOCK_VALUES = 2**16  # Problems are solved a few at a time, within the processor's cache.


def penalised(
    solver: Solver, features: np.ndarray, wanted: np.ndarray, weights: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The coefficients, the biases and the support, by `least_squares` or `logistic`.

    With more features than rows, the coefficients weigh the rows, which are then the support.
    """
    support = None
    if features.shape[1] > len(features):  # The solution lies in the span of the rows.
        gram = features @ features.T
        gram[np.diag_indices_from(gram)] += _JITTER * max(gram.trace(), 1.0)
        support, features = features, np.linalg.cholesky(gram)
    design = np.column_stack([features, np.ones(len(features))])
    ridge = np.append(np.full(features.shape[1], float(penalty)), 1e-8)
    solution = solver(design, ridge, wanted, weights)
    coef, bias = solution[:, :-1], solution[:, -1]
    if support is not None:
        coef = solve_triangular(features, coef.T, lower=True, trans="T", check_finite=False).T
    return coef, bias, support


def least_squares(
    design: np.ndarray, ridge: np.ndarray, wanted: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    return _solve(design, ridge, weights, (weights * wanted) @ design, _TOLERANCE)


def _solve(
    design: np.ndarray, ridge: np.ndarray, weights: np.ndarray, slope: np.ndarray, tolerance: float
) -> np.ndarray:
    """Each problem's ``slope``, times the inverse of the Hessian that its rows' weights give.

    Permutations weigh the rows much alike, so one factorisation nearly solves them all. It is made
    for the mean weights, and conjugate gradients correct for each problem's own.
    """
    usual = weights.mean(axis=0)
    scaled = design * np.sqrt(usual)[:, None]
    hessian = scaled.T @ scaled
    hessian[np.diag_indices_from(hessian)] += ridge + _JITTER * hessian.diagonal()
    root = np.linalg.cholesky(hessian)
    white = solve_triangular(root, design.T, lower=True, check_finite=False)
    solution = solve_triangular(root, slope.T, lower=True, check_finite=False).T
    for block in _blocks(len(weights), len(design)):
        extra = weights[block] - usual
        solution[block] = _conjugate_gradients(white, extra, solution[block], tolerance)
    return solve_triangular(root, solution.T, lower=True, trans="T", check_finite=False).T


def _conjugate_gradients(
    white: np.ndarray, extra: np.ndarray, aim: np.ndarray, tolerance: float
) -> np.ndarray:
    """For each problem, the ``x`` for which ``x + white @ (extra * (x @ white))`` is ``aim``."""
    solution, size = np.zeros_like(aim), np.vecdot(aim, aim)
    goal, problems, residual, direction = tolerance**2 * size, np.arange(len(aim)), aim, aim
    for _ in range(100 + 20 * len(white)):
        going = size > goal[problems]
        if not going.any():
            break
        if not going.all():
            problems, size, extra = problems[going], size[going], extra[going]
            residual, direction = residual[going], direction[going]
        image = direction + (extra * (direction @ white)) @ white.T
        step = (size / np.vecdot(direction, image))[:, None]
        solution[problems] += step * direction
        residual = residual - step * image
        size, earlier = np.vecdot(residual, residual), size
        direction = residual + (size / earlier)[:, None] * direction
    return solution


def logistic(
    design: np.ndarray, ridge: np.ndarray, wanted: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Newton's method."""
    blocks = _blocks(len(wanted), len(design))
    return np.concatenate([_newton(design, ridge, wanted[b], weights[b]) for b in blocks])


def _newton(
    design: np.ndarray, ridge: np.ndarray, wanted: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    coef, going = np.zeros((len(wanted), design.shape[1])), np.arange(len(wanted))
    for _ in range(30):
        ideal, weight = (wanted[going] + 1) / 2, weights[going]
        chance = 1 / (1 + np.exp(-(coef[going] @ design.T).clip(-300)))
        slope = (weight * (ideal - chance)) @ design - ridge * coef[going]
        step = _newton_step(design, ridge, weight * chance * (1 - chance), slope)
        coef[going] += step
        going = going[np.abs(step).max(axis=1) >= 1e-4]
        if not len(going):
            break
    return coef


def _newton_step(
    design: np.ndarray, ridge: np.ndarray, curvature: np.ndarray, slope: np.ndarray
) -> np.ndarray:
    if design.shape[1] > _FEW_COLUMNS:
        return _solve(design, ridge, curvature, slope, _STEP_TOLERANCE)
    hessians = (design.T.copy() * curvature[:, None]) @ design + np.diag(ridge)
    return np.linalg.solve(hessians, slope[..., None])[..., 0]


def _blocks(n_problems: int, values_each: int) -> list[slice]:
    step = max(_BLOCK_VALUES // values_each, 1)
    return [slice(start, start + step) for start in range(0, n_problems, step)]
