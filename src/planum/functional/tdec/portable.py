"""TDEC in plain torch operations, for any device. Autograd supplies the gradient.

Tracks are ``(batch, window, channel, time)``. The work is in float64, which autocast leaves alone.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from planum.functional.tdec.delays import Delays, not_finite

#: About how many numbers the tracks and matrices of one chunk of a batch may hold.
CHUNK_VALUES = 2**26


def correlation(x: Tensor, lengths: Tensor, delays: Delays) -> Tensor:
    return _in_chunks(x, lengths, delays, lambda matrices: matrices)


def eigenspectrum(x: Tensor, lengths: Tensor, delays: Delays) -> Tensor:
    return _in_chunks(x, lengths, delays, _eigenvalues)


def _in_chunks(
    x: Tensor, lengths: Tensor, delays: Delays, finish: Callable[[Tensor], Tensor]
) -> Tensor:
    """Gaps are looked for only at the end, so that the host need not wait for a card till then."""
    _, n_windows, n_channels, time = x.shape
    rows, span = delays.rows(n_channels), delays.span
    size = max(1, CHUNK_VALUES // (n_windows * (n_channels * time + rows * (rows + 2 * span))))
    diagonal = torch.eye(rows, dtype=torch.bool, device=x.device)
    results, gaps = [], []
    for tracks, own in zip(x.split(size), lengths.split(size), strict=True):
        products = _products(tracks.double(), own, delays)
        squares = products.diagonal(dim1=1, dim2=2)
        gaps.append(~squares.detach().sum(1).isfinite())
        varies = squares > 0
        scale = squares.where(varies, 1).rsqrt() * varies
        matrices = products * scale[:, :, None] * scale[:, None]
        results.append(finish(matrices.masked_fill(diagonal | gaps[-1][:, None, None], 1)))
    if len(faulty := torch.cat(gaps).nonzero()):
        raise not_finite(int(faulty[0]))
    return torch.cat(results)


def _products(x: Tensor, lengths: Tensor, delays: Delays) -> Tensor:
    """Centred products, ``(batch, row, row)``, from ``(batch, window, channel, time)``."""
    rows, span = delays.rows(x.shape[2]), delays.span
    result, short = x.new_zeros(len(x), rows, rows), lengths <= 2 * span
    for chosen, method in ((short, _embedded_products), (~short, _toeplitz_products)):
        if chosen.any():
            tracks = chosen.nonzero()[:, 0].to(x.device, non_blocking=True)
            frames = (lengths[chosen] - span).to(x.device, non_blocking=True)
            result[tracks] = method(x[tracks, ..., : int(lengths[chosen].max())], frames, delays)
    return result


def _eigenvalues(matrices: Tensor) -> Tensor:
    """Descending, and never negative."""
    return torch.linalg.eigvalsh(matrices).flip(-1).clamp_min(0)


def _copies(x: Tensor, delays: Delays) -> Tensor:
    """A view of ``(batch, window, channel, copy, frame)``."""
    return x.unfold(-1, x.shape[-1] - delays.span, delays.delay)


def _within(x: Tensor, stops: Tensor) -> Tensor:
    """Zero each track from its own stop onward."""
    frames = torch.arange(x.shape[-1], device=x.device)
    return x.where(frames < stops.view(-1, *[1] * (x.ndim - 1)), 0)


def _embedded_products(x: Tensor, frames: Tensor, delays: Delays) -> Tensor:
    """Centred products from the copies themselves, which have ``frames`` frames each."""
    copies = _copies(x, delays).flatten(2, 3)
    copies = _within(copies - copies[..., :1], frames)
    copies = _within(copies - copies.sum(-1, keepdim=True) / frames.view(-1, 1, 1, 1), frames)
    return torch.einsum("bwrt,bwst->brs", copies, copies)


def _toeplitz_products(x: Tensor, frames: Tensor, delays: Delays) -> Tensor:
    """The same, from one block row over the frames that all copies share, plus the two edges."""
    delay, span = delays.delay, delays.span
    # Less the mean of the shared frames, offsets go and a constant copy becomes exactly zero.
    x, middle = x - x[..., span : span + 1], slice(span, x.shape[-1] - span)
    drift = _within(x[..., middle], frames - span).sum(-1, keepdim=True)
    x = _within(x - drift / (frames - span).view(-1, 1, 1, 1), frames + span)
    shared = _within(x[..., middle], frames - span)
    later = _copies(x[..., span:], delays).unbind(-2)
    block_row = torch.stack([(shared @ copy.mT).sum(1) for copy in later], -1)

    steps = torch.arange(2 * span, device=x.device)
    last = (frames.view(-1, 1, 1, 1) - span + steps).expand(*x.shape[:-1], -1)
    edges = torch.cat(
        [_copies(x[..., : 2 * span], delays), _copies(x.gather(-1, last), delays)], -1
    )
    copy = torch.arange(delays.n_delays, device=x.device)
    position = steps + delay * copy[:, None]
    unshared = edges * torch.where(steps < span, position < span, position >= 2 * span)
    sums = shared.sum(-1, keepdim=True) + unshared.sum(-1)

    # This holds where the second copy starts no earlier than the first; symmetry gives the rest.
    products = (
        block_row[..., (copy - copy[:, None]).abs()].transpose(2, 3)
        + torch.einsum("bwcit,bwdjt->bcidj", unshared, edges)
        - torch.einsum("bwci,bwdj->bcidj", sums / frames.view(-1, 1, 1, 1), sums)
    )
    products = products.flatten(3).flatten(1, 2)
    copy = copy.repeat(x.shape[2])
    return products.where(copy >= copy[:, None], products.mT)
