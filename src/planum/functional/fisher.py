"""Gaussian mixtures with diagonal covariances, and Fisher vectors under them.

These work in NumPy: the products are so thin that torch takes several times as long.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

_BLOCK_FRAMES = 1024  # Small enough that a block is still in the cache for its second product.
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
    blocks = [_powers(frames[start : start + _BLOCK_FRAMES]) for start in starts]
    members = np.eye(n_components, dtype=frames.dtype)[_slices(frames, n_components)]
    moments = np.stack(
        [
            members[start : start + _BLOCK_FRAMES].T @ powers.T
            for start, powers in zip(starts, blocks, strict=True)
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
    blocks = (_powers(frames.astype(np.float64, copy=False)) for frames in utterances)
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


def _powers(frames: np.ndarray) -> np.ndarray:
    """Rows of 1, x and x², a column per frame. Log-densities and moments are linear in these."""
    x = np.ascontiguousarray(frames.T)
    return np.concatenate([np.ones_like(x[:1]), x, x**2])


def _split(moments: np.ndarray) -> tuple[np.ndarray, ...]:
    return moments[..., :1], *np.split(moments[..., 1:], 2, -1)


def _expect(
    blocks: Iterable[np.ndarray], mixture: Mixture, dtype: np.dtype
) -> tuple[np.ndarray, float]:
    """Posterior-weighted sums ``(block, component, power)``, and the total log-likelihood."""
    weights, means, variances = mixture
    constant = np.log(weights) - (means**2 / variances + np.log(2 * np.pi * variances)).sum(1) / 2
    slopes = np.column_stack([constant, means / variances, -0.5 / variances]).astype(dtype)
    moments, log_likelihood = [], 0.0
    for powers in blocks:
        joint = slopes @ powers
        top = joint.max(0)
        odds = np.exp(np.maximum(joint - top, _FAINTEST))
        total = odds.sum(0)
        moments.append((odds / total) @ powers.T)
        log_likelihood += float((top + np.log(total)).sum())
    return np.stack(moments), log_likelihood


def _maximise(moments: np.ndarray, floor: float) -> Mixture:
    mass, first, second = _split(moments.sum(0, dtype=np.float64))
    mass = mass + 1e-12  # A component may have no frames.
    means = first / mass
    return Mixture(mass[:, 0] / mass.sum(), means, (second / mass - means**2).clip(min=0) + floor)
