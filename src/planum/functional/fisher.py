"""Gaussian mixtures with diagonal covariances, and Fisher vectors under them.

The products are so thin that a compiled loop is several times as fast as BLAS or torch.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from planum.functional.tdec.lanes import kernel

_BLOCK_FRAMES = 2048  # Small enough that a block is still in the cache for its second pass.
_FAINTEST = -60.0  # Of a log-posterior. Below it, float32 products turn subnormal, and slow.


class Mixture(NamedTuple):
    """``weights`` is ``(component,)``; ``means`` and ``variances`` are ``(component, feature)``."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray


def fit_mixture(
    frames: np.ndarray,
    n_components: int,
    *,
    floor: float = 1e-3,
    tolerance: float = 1e-3,
    max_steps: int = 100,
) -> Mixture:
    """Fit standardised ``(frame, feature)`` by expectation-maximisation, in their precision.

    The start needs no random draw: equal slices along the frames' first principal axis.

    Parameters
    ----------
    floor
        Added to every variance. Pitch is exactly 0 in unvoiced frames, and a component would
        otherwise collapse there.
    tolerance
        Fitting stops when the log-likelihood per frame changes by less.
    """
    starts = range(0, len(frames), _BLOCK_FRAMES)
    blocks = [frames[start : start + _BLOCK_FRAMES].T.copy() for start in starts]
    members = np.eye(n_components, dtype=frames.dtype)[_slices(frames, n_components)]
    moments = np.stack(
        [
            _moments(x, members[start : start + _BLOCK_FRAMES].T.copy())
            for start, x in zip(starts, blocks, strict=True)
        ]
    )
    mixture, previous = _maximise(moments, floor), -np.inf
    for _ in range(max_steps):
        moments, log_likelihood = _expect(blocks, mixture, frames.dtype)
        mixture = _maximise(moments, floor)
        if abs(log_likelihood - previous) < tolerance * len(frames):
            break
        previous = log_likelihood
    return mixture


def fisher_vectors(
    utterances: Sequence[np.ndarray], mixture: Mixture, improved: bool = True
) -> np.ndarray:
    """Encode each ``(frame, feature)`` as ``2 * component * feature`` values.

    They are the gradients of the log-likelihood per frame by the means, then by the standard
    deviations, whitened by the Fisher information. ``improved`` takes signed square roots and
    scales the vector to length 1.
    """
    weights, means, variances = mixture
    blocks = (np.array(frames.T, np.float64, order="C") for frames in utterances)
    moments, _ = _expect(blocks, mixture, np.dtype(np.float64))
    mass, first, second = _split(moments / moments[..., :1].sum(1, keepdims=True))
    by_mean = (first - mass * means) / np.sqrt(variances)
    by_deviation = ((second - 2 * first * means + mass * means**2) / variances - mass) / 2**0.5
    vectors = np.stack([by_mean, by_deviation], 1) / np.sqrt(weights)[:, None]
    vectors = vectors.reshape(len(utterances), -1)
    if improved:
        vectors = np.sign(vectors) * np.sqrt(np.abs(vectors))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    return vectors


def _slices(frames: np.ndarray, n_slices: int) -> np.ndarray:
    mean = np.ones(len(frames), frames.dtype) @ frames / len(frames)
    axis = np.linalg.eigh(frames.T @ frames / len(frames) - np.outer(mean, mean))[1][:, -1]
    places = frames @ (axis * np.sign(axis[np.abs(axis).argmax()]))
    return np.searchsorted(np.quantile(places, np.arange(1, n_slices) / n_slices), places)


def _split(moments: np.ndarray) -> tuple[np.ndarray, ...]:
    return moments[..., :1], *np.split(moments[..., 1:], 2, -1)


def _expect(
    blocks: Iterable[np.ndarray], mixture: Mixture, dtype: np.dtype
) -> tuple[np.ndarray, float]:
    """The `_moments` of each ``(feature, frame)`` block, and the total log-likelihood."""
    weights, means, variances = mixture
    constant = np.log(weights) - (means**2 / variances + np.log(2 * np.pi * variances)).sum(1) / 2
    slopes = np.column_stack([constant, means / variances, -0.5 / variances]).astype(dtype)
    moments, log_likelihood = [], 0.0
    for x in blocks:
        joint = _log_joint(x, slopes)
        top = joint.max(0)
        odds = np.exp(np.maximum(joint - top, _FAINTEST))
        total = odds.sum(0)
        moments.append(_moments(x, odds / total))
        log_likelihood += float((top + np.log(total)).sum())
    return np.stack(moments), log_likelihood


@kernel
def _log_joint(x: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """``(component, frame)``. Each component's ``slopes`` multiply 1, then x, then x²."""
    n_features, n_frames = x.shape
    joint = np.empty((len(slopes), n_frames), x.dtype)
    for component in range(len(slopes)):
        target, slope = joint[component], slopes[component]
        target[:] = slope[0]
        for feature in range(n_features):
            values = x[feature]
            first, second = slope[1 + feature], slope[1 + n_features + feature]
            for t in range(n_frames):
                target[t] += (first + second * values[t]) * values[t]
    return joint


@kernel
def _moments(x: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each component's sums of 1, x and x², weighted by its ``shares`` of the frames."""
    n_features, n_frames = x.shape
    moments = np.empty((len(shares), 1 + 2 * n_features), x.dtype)
    for component in range(len(shares)):
        share = shares[component]
        moments[component, 0] = share.sum()
        for feature in range(n_features):
            values = x[feature]
            first = second = x.dtype.type(0)
            for t in range(n_frames):
                first += share[t] * values[t]
                second += share[t] * values[t] * values[t]
            moments[component, 1 + feature] = first
            moments[component, 1 + n_features + feature] = second
    return moments


def _maximise(moments: np.ndarray, floor: float) -> Mixture:
    mass, first, second = _split(moments.sum(0, dtype=np.float64))
    mass = mass + 1e-12  # A component may have no frames.
    means = first / mass
    return Mixture(mass[:, 0] / mass.sum(), means, (second / mass - means**2).clip(min=0) + floor)
