"""Fixed summaries of eigenspectra. They learn nothing."""

from collections.abc import Sequence

import numpy as np
import torch

from planum.core.errors import PlanumError
from planum.core.inputs import Layout, TrackLayout
from planum.encoders.base import Encoder
from planum.nn.tdec import BandMeans

#: The mean eigenvalue is 1. Anything under this is rounding, and its logarithm would be noise.
FLOOR = 1e-10


class Bands(Encoder):
    """The mean eigenvalue in some ranges of normalised rank, at each delay scale.

    Parameters
    ----------
    bands
        ``(low, high)`` pairs. The default is the view's own.
    log
        Whether to give the logarithms of the means.
    """

    def __init__(
        self,
        layout: Layout,
        n_outputs: int,
        *,
        bands: Sequence[tuple[float, float]] | None = None,
        log: bool = False,
    ) -> None:
        super().__init__(layout, n_outputs)
        own = _of_spectra(layout).bands
        self.means, self.logarithm = BandMeans(own if bands is None else bands), log
        self.bands = self.means.bands
        ranges = ", ".join(f"{low:g}\N{EN DASH}{high:g}" for low, high in self.bands)
        self.phrase = f"the mean eigenvalues at the normalised ranks {ranges}"
        if log:
            self.phrase = f"the logarithms of {self.phrase}"

    def feature_names(self) -> Sequence[str]:
        names = [f"band {low:g}\N{EN DASH}{high:g}" for low, high in self.bands]
        return _at_each_delay(names, self.layout)

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        means = self.means(torch.from_numpy(np.stack(batch))).flatten(1).numpy()
        return np.log(means.clip(FLOOR)) if self.logarithm else means


class LogSpectrum(Encoder):
    """The logarithm of every eigenvalue, at each delay scale."""

    phrase = "the logarithm of each eigenvalue"

    def __init__(self, layout: Layout, n_outputs: int) -> None:
        super().__init__(_of_spectra(layout), n_outputs)

    def feature_names(self) -> Sequence[str]:
        return _at_each_delay([f"rank {k + 1}" for k in range(self.layout.shape[-1])], self.layout)

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        return np.log(np.stack(batch).clip(FLOOR)).reshape(len(batch), -1)


def _at_each_delay(names: list[str], layout: Layout) -> list[str]:
    delays = _of_spectra(layout).delays_frames
    return [f"{name}, delay {d}" for d in delays for name in names] if len(delays) > 1 else names


def _of_spectra(layout: Layout) -> TrackLayout:
    if not isinstance(layout, TrackLayout) or layout.form != "spectra":
        raise PlanumError("This encoder reads eigenspectra. Set features.form=spectra.")
    return layout
