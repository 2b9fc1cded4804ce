"""Layers for time-delay embedded correlation (Siriwardena et al., 2021)."""

from torch import Tensor, nn

from planum.functional import tdec
from planum.functional.bands import Bands, band_weights, check_bands


class _Delayed(nn.Module):
    def __init__(self, delay: int = 7, n_delays: int = 15) -> None:
        super().__init__()
        self.delays = tdec.Delays(delay, n_delays)

    def extra_repr(self) -> str:
        return f"delay={self.delays.delay}, n_delays={self.delays.n_delays}"


class TDECCorrelation(_Delayed):
    """The Pearson correlation of delayed copies of every channel.

    Copy ``d`` of a channel is ``x[d * delay :][: time - (n_delays - 1) * delay]``. A constant
    copy correlates with itself alone, and passes no gradient. The work is in float64.

    Parameters
    ----------
    delay
        Frames between one copy and the next.
    n_delays
        Copies of each channel.
    """

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Map tracks to ``(batch, row, row)``, where row ``channel * n_delays + d`` is copy ``d``.

        Parameters
        ----------
        x
            ``(batch, channel, time)``, or ``(batch, window, channel, time)`` to pool windows,
            each centred on its own.
        lengths
            ``(batch,)`` frames in each track, or in each of its windows. The rest is ignored.
        """
        return tdec.correlation(x, self.delays, lengths)


class TDECEigenspectrum(_Delayed):
    """The eigenvalues of `TDECCorrelation`, descending. They sum to the matrix's size.

    Parameters
    ----------
    delay
        Frames between one copy and the next.
    n_delays
        Copies of each channel.

    Examples
    --------
    >>> import torch
    >>> TDECEigenspectrum(delay=7, n_delays=15)(torch.randn(8, 6, 500)).shape
    torch.Size([8, 90])
    """

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Map tracks to their eigenvalues, as ``(batch, channel * n_delays)``.

        Parameters
        ----------
        x
            ``(batch, channel, time)``, or ``(batch, window, channel, time)`` to pool windows.
        lengths
            ``(batch,)`` frames in each track, or in each of its windows. The rest is ignored.
        """
        return tdec.eigenspectrum(x, self.delays, lengths)


class BandMeans(nn.Module):
    """The mean eigenvalue in each of some ranges of rank.

    Parameters
    ----------
    bands
        ``(low, high)`` pairs, ends included, on an axis that puts the largest eigenvalue at 0
        and the smallest at 1.
    """

    def __init__(self, bands: Bands) -> None:
        super().__init__()
        self.bands = check_bands(bands)

    def forward(self, spectra: Tensor) -> Tensor:
        """Map ``(..., rank)`` to ``(..., band)``.

        Parameters
        ----------
        spectra
            Eigenvalues in descending order along the last axis.
        """
        weights = band_weights(self.bands, spectra.shape[-1]).to(spectra.device)
        return (spectra.double() @ weights).to(spectra.dtype)

    def extra_repr(self) -> str:
        return f"bands={self.bands}"


def log_spectrum(spectra: Tensor, floor: float = 1e-10) -> Tensor:
    """Logarithms of eigenvalues plus ``floor``, which hides the rounding noise in those near 0."""
    return (spectra + floor).log()
