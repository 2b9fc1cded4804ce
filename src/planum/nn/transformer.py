"""TDEC features for scikit-learn pipelines."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from planum.functional.bands import Bands, check_bands
from planum.functional.tdec import Delays, eigenspectrum
from planum.functional.tdec.delays import TracksError
from planum.nn.tdec import BandMeans, log_spectrum

Tracks = np.ndarray | Sequence[np.ndarray]


class TDECTransformer(TransformerMixin, BaseEstimator):
    """Turns tracks into TDEC eigenvalues, or into their band means.

    A track is ``(channel, time)``, or ``(window, channel, time)`` to pool windows. Tracks may
    differ in length, but the spectrum measures length too, so give equal windows if you can.

    Parameters
    ----------
    delay, n_delays
        As in `TDECEigenspectrum`.
    bands
        Ranges of normalised rank to average, as in `BandMeans`. None keeps every eigenvalue.
    log
        Whether to return logarithms.

    Examples
    --------
    >>> tracks = np.random.default_rng(0).normal(size=(8, 6, 500))
    >>> TDECTransformer(bands=[(0, 0.03), (0.95, 1)]).fit_transform(tracks).shape
    (8, 2)
    """

    def __init__(
        self, delay: int = 7, n_delays: int = 15, bands: Bands | None = None, log: bool = False
    ) -> None:
        self.delay = delay
        self.n_delays = n_delays
        self.bands = bands
        self.log = log

    def fit(self, X: Tracks, y: Any = None) -> Self:
        """Note the number of channels. Nothing else is learned.

        Parameters
        ----------
        X
            Tracks, as `transform` takes them.
        y
            Ignored.
        """
        self.n_channels_ = _padded(X)[0].shape[-2]
        return self

    def transform(self, X: Tracks) -> np.ndarray:
        """Map tracks to ``(track, feature)``.

        Parameters
        ----------
        X
            Tracks of shape ``(channel, time)`` or ``(window, channel, time)``: an array of them, or
            a list if their lengths differ.
        """
        check_is_fitted(self)
        tracks, lengths = _padded(X)
        if tracks.shape[-2] != self.n_channels_:
            raise TracksError(
                f"The tracks have {tracks.shape[-2]} channels, but fit saw {self.n_channels_}."
            )
        features = eigenspectrum(tracks, Delays(self.delay, self.n_delays), lengths)
        if self.bands is not None:
            features = BandMeans(self.bands)(features)
        return (log_spectrum(features) if self.log else features).numpy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A name for each column of `transform`, such as ``eigenvalue_1``.

        Parameters
        ----------
        input_features
            Ignored.
        """
        check_is_fitted(self)
        if self.bands is None:
            names = [f"eigenvalue_{rank + 1}" for rank in range(self.n_channels_ * self.n_delays)]
        else:
            names = [f"band_{low:g}_{high:g}" for low, high in check_bands(self.bands)]
        return np.array([f"log_{name}" if self.log else name for name in names], dtype=object)


def _padded(tracks: Tracks) -> tuple[torch.Tensor, torch.Tensor]:
    arrays = [np.asarray(track) for track in tracks]
    if len({array.shape[:-1] for array in arrays}) != 1 or arrays[0].ndim not in (2, 3):
        shapes = sorted({array.shape for array in arrays})[:3]
        raise TracksError(
            f"The tracks have shapes {shapes}. Expected (channel, time) or "
            "(window, channel, time), differing only in time."
        )
    lengths = [array.shape[-1] for array in arrays]
    padded = np.zeros((len(arrays), *arrays[0].shape[:-1], max(lengths)))
    for target, array in zip(padded, arrays, strict=True):
        target[..., : array.shape[-1]] = array
    return torch.from_numpy(padded), torch.tensor(lengths)
