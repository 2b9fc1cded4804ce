"""The eigenspectrum on the CPU: compiled kernels on a thread pool, with a hand-written gradient."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from planum.functional.tdec import products
from planum.functional.tdec.delays import Delays, not_finite
from planum.functional.tdec.eigenvalues import diagonalise, tridiagonalise
from planum.functional.tdec.lanes import WIDTH, kernel
from planum.functional.tdec.middle import middle_of
from planum.functional.threads import on_threads

Result = TypeVar("Result")


def eigenspectrum(x: Tensor, lengths: Tensor, delays: Delays) -> Tensor:
    """``(batch, rank)`` in float64, from ``(batch, window, channel, time)``."""
    if x.requires_grad and torch.is_grad_enabled():
        return _Differentiable.apply(x, lengths.tolist(), delays)
    return eigenspectra(x, lengths, [delays])[:, 0]


def eigenspectra(x: Tensor, lengths: Tensor, several: Sequence[Delays]) -> Tensor:
    """``(batch, delay, rank)``, without a gradient, for embeddings that differ only in delay."""
    tracks, frames = _array(x), lengths.numpy().copy()
    spectra, scales = np.empty((2, len(x), len(several), several[0].rows(x.shape[2])))
    delays, n_delays = np.array([each.delay for each in several], int), int(several[0].n_delays)
    size = min(WIDTH, -(-len(x) // torch.get_num_threads())) or 1

    def solve(start: int) -> None:
        chunk = slice(start, start + size)
        values = np.require(tracks[chunk], np.float64, ["C", "A", "W"])
        spectra[chunk], scales[chunk] = _solve(values, frames[chunk], delays, n_delays)

    on_threads(solve, range(0, len(x), size))
    return _descending(np.sort(spectra), scales)[0]


@kernel
def _solve(
    tracks: np.ndarray, lengths: np.ndarray, delays: np.ndarray, n_delays: int
) -> tuple[np.ndarray, np.ndarray]:
    """The unsorted eigenvalues of up to `WIDTH` tracks at each delay, and their copies' scales."""
    rows = tracks.shape[2] * n_delays
    diagonals, squares = np.zeros((len(delays), rows, WIDTH)), np.zeros((len(delays), rows, WIDTH))
    all_scales = np.zeros((len(tracks), len(delays), rows))
    for lane in range(len(tracks)):
        track, time = tracks[lane], lengths[lane]
        long = np.array([not products.is_short(track, time, delay, n_delays) for delay in delays])
        if long.any():
            middle = middle_of(track, time, delays[long], n_delays)
        for number, delay in enumerate(delays):
            if long[number]:
                size = rows
                matrix, scales, _ = products.toeplitz_correlation(middle, delay, n_delays)
            else:
                copies, scales = products.standard_copies(track, time, delay, n_delays)
                frames = len(track) * (time - delay * (n_delays - 1))
                matrix, size = products.smaller_gram(copies, rows, frames), min(rows, frames)
            for row in range(rows):
                all_scales[lane, number, row] = scales[row]
            if np.isfinite(scales.sum()):
                own = slice(rows - size, rows)
                tridiagonalise(matrix, diagonals[number, own, lane], squares[number, own, lane])
    for number in range(len(delays)):
        diagonalise(diagonals[number], squares[number])
    return diagonals.transpose(2, 0, 1)[: len(tracks)], all_scales


class _Differentiable(torch.autograd.Function):
    """Keeps each track's eigenvectors for the backward pass, and never its delayed copies."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, lengths: list[int], delays: Delays) -> Tensor:
        tracks = _array(x)
        spectra, scales = np.zeros((2, len(x), delays.rows(x.shape[2])))

        def decompose(index: int) -> _Eigenpairs:
            pairs = _Eigenpairs(_cropped(tracks[index], lengths[index]), delays)
            spectra[index, -len(pairs.values) :], scales[index] = pairs.values, pairs.scales
            return pairs

        ctx.pairs = _with_lapack(decompose, range(len(x)))
        result, ctx.order = _descending(spectra, scales)
        ctx.lengths, ctx.moves = lengths, ~_stands_for_constant(scales)
        ctx.save_for_backward(x)
        return result

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (x,) = ctx.saved_tensors
        tracks, ascending = _array(x), np.empty(gradient.shape)
        np.put_along_axis(ascending, ctx.order, gradient.numpy(), 1)
        ascending *= ctx.moves
        result = np.zeros(tracks.shape, tracks.dtype)

        def pull_back(index: int) -> None:
            track = _cropped(tracks[index], ctx.lengths[index])
            result[index, ..., : track.shape[-1]] = ctx.pairs[index].pull(track, ascending[index])

        _with_lapack(pull_back, range(len(x)))
        return torch.from_numpy(result), None, None


class _Eigenpairs:
    """One track's matrix, decomposed by LAPACK."""

    def __init__(self, track: np.ndarray, delays: Delays) -> None:
        self.sizes = track.shape[-1], int(delays.delay), int(delays.n_delays)
        self.short = products.is_short(track, *self.sizes)
        if self.short:
            copies, self.scales = self._copies(track)
            matrix = copies.T @ copies if copies.shape[1] < len(copies) else copies @ copies.T
        else:
            time, delay, n_delays = self.sizes
            middle = middle_of(track, time, np.array([delay]), n_delays)
            padded, self.scales, self.means = products.toeplitz_correlation(middle, delay, n_delays)
            matrix = padded[: len(self.scales), : len(self.scales)]
        finite = np.isfinite(self.scales).all()
        self.values, self.vectors = np.linalg.eigh(matrix if finite else np.eye(1))

    def pull(self, track: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The track's gradient from that of its eigenvalues, ascending."""
        weights = (self.vectors * (2 * gradient[-len(self.values) :])) @ self.vectors.T
        if not self.short:
            # Stretching a copy changes no correlation, so its own direction is taken out.
            along = np.square(self.vectors) @ (2 * gradient * self.values)
            weights[np.diag_indices_from(weights)] -= along
            weights *= np.outer(self.scales, self.scales)
            return products.toeplitz_gradient(track, *self.sizes, weights, self.means)
        copies, scales = self._copies(track)
        pulls = copies @ weights if len(weights) < len(copies) else weights @ copies
        pulls -= copies * np.einsum("rt,rt->r", pulls, copies)[:, None]
        pulls *= scales[:, None]
        (_, delay, n_delays), result = self.sizes, np.zeros(track.shape)
        for copy, pull in enumerate(pulls.reshape(n_delays, track.shape[1], len(track), -1)):
            result[..., copy * delay :][..., : pull.shape[-1]] += pull.swapaxes(0, 1)
        return result

    def _copies(self, track: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        time, delay, n_delays = self.sizes
        copies, scales = products.standard_copies(track, *self.sizes)
        return copies[: len(scales), : len(track) * (time - delay * (n_delays - 1))], scales


def _descending(spectra: np.ndarray, scales: np.ndarray) -> tuple[Tensor, np.ndarray]:
    """Finish ascending spectra, and say where each eigenvalue came from."""
    finite = np.isfinite(scales).all(tuple(range(1, scales.ndim)))
    if not finite.all():
        raise not_finite(int(finite.argmin()))
    spectra = np.where(_stands_for_constant(scales), 1, spectra.clip(0))
    order = np.argsort(-spectra, kind="stable")
    return torch.from_numpy(np.take_along_axis(spectra, order, -1)), order


def _stands_for_constant(scales: np.ndarray) -> np.ndarray:
    """The kernels give a constant copy a row of zeros, and so one of the lowest eigenvalues."""
    return np.arange(scales.shape[-1]) < (scales == 0).sum(-1, keepdims=True)


def _array(x: Tensor) -> np.ndarray:
    return x.to(torch.promote_types(x.dtype, torch.float32)).numpy(force=True)


def _cropped(track: np.ndarray, length: int) -> np.ndarray:
    return np.ascontiguousarray(track[..., :length], np.float64)


def _with_lapack(job: Callable[[int], Result], items: range) -> list[Result]:
    """`on_threads` with BLAS held to one thread each: it spreads small matrices poorly."""
    with _blas().limit(limits=1):
        return on_threads(job, items)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
