"""The lag-correlation map: every pair of channels at every lag."""

import torch
from scipy.fft import next_fast_len
from torch import Tensor

from planum.functional.tdec.delays import Delays, not_finite


def lag_correlations(windows: Tensor, n_lags: int) -> Tensor:
    """Cross-correlate channels, pooling windows that are each centred on their own.

    Parameters
    ----------
    windows
        ``(batch, window, channel, time)``.
    n_lags
        Lags run from 0 to ``n_lags - 1`` frames.

    Returns
    -------
    Tensor
        ``(batch, channel, channel, lag)``. Entry ``[a, b, k]`` is the sum of ``a[t] * b[t + k]``
        over the norms of the whole channels, so it lies in [-1, 1]. A constant channel
        correlates with nothing but itself at lag 0.
    """
    x, _ = Delays(1, n_lags).check(windows, None)
    x = x.double() - x[..., :1]
    x = x - x.mean(-1, keepdim=True)
    squares = x.square().sum((1, 3), keepdim=True)
    if not squares.isfinite().all():
        raise not_finite(int((~squares.isfinite()).nonzero()[0, 0]))
    size = next_fast_len(x.shape[-1] + n_lags, real=True)
    spectra = torch.fft.rfft(x * squares.where(squares > 0, 1).rsqrt() * (squares > 0), size)
    maps = []
    for track in spectra:
        cross = torch.einsum("waf,wbf->abf", track.conj(), track)
        maps.append(torch.fft.irfft(cross, size)[..., :n_lags].clone())
    result = torch.stack(maps)
    result[..., 0].diagonal(dim1=1, dim2=2).fill_(1)
    return result.to(torch.promote_types(windows.dtype, torch.float32))
