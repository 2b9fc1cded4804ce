"""A loss through the TDEC layer, which keeps a room out of an inverter's eigenspectrum.

On squared error alone, an inverter hedges when it is unsure. Its tracks are then smoother in a
room, and their spectrum looks like that of slowed speech. One that is only kept from hearing rooms
loses some of its response to slowed speech too, so a second term restores that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from planum.core.errors import PlanumError
from planum.functional.geometry import TRACT_VARIABLES
from planum.functional.tdec import Delays, eigenspectrum
from planum.nn.tdec import log_spectrum

_SHORT_FRAMES = 130
_PAPER = Delays(7, 15)
_PACES = (0.75, 0.8, 0.85, 0.9)


@dataclass(frozen=True, kw_only=True)
class SpectrumLoss:
    """Penalises the mean shift of the log spectrum from clean speech to its degraded copy.

    It watches the paper's spectrum of the six tract variables, and spectra of all the channels in
    whole pairs and in four windows of 1.3 s from each.

    Parameters
    ----------
    weight
        Beside the loss on tracks. 0 turns it off, and the next two must then be 0 too.
    consistency
        The weight of the squared difference between a pair's tracks.
    tempo
        The weight of `of_tempo`, by which slower speech must give tracks that are slower alike.
    pairs, pair_s
        How many are in a batch, and how long, in place of ``batch_size`` and ``stretch_s``.
    delays_frames, n_delays
        Of the spectra of all the channels. Steps take the delays in turn.
    """

    weight: float = 0.0
    consistency: float = 0.0
    tempo: float = 0.0
    pairs: int = 8
    pair_s: float = 5.2
    delays_frames: Sequence[int] = (1, 3, 7)
    n_delays: int = 8

    def __post_init__(self) -> None:
        sizes_fit = 2 <= self.pairs <= 512 and 5.2 <= self.pair_s <= 30
        if not (self.weight >= 0 and self.consistency >= 0 and self.tempo >= 0 and sizes_fit):
            raise PlanumError(
                f"Found {self}. Expected weights of 0 or more, and 2 to 512 pairs of 5.2 to 30 s."
            )
        if (self.consistency or self.tempo) and not self.is_on:
            raise PlanumError(
                f"Found {self}. Expected a weight above 0, without which consistency and tempo "
                "have no effect."
            )
        spans = [Delays(delay, self.n_delays).span for delay in self.delays_frames]
        if not spans or max(spans) > _SHORT_FRAMES // 2:
            raise PlanumError(
                f"Found {self}. Expected one delay or more, whose copies span at most "
                f"{_SHORT_FRAMES // 2} frames."
            )

    @property
    def is_on(self) -> bool:
        return self.weight > 0

    def __call__(self, tracks: Tensor, step: int) -> Tensor:
        """The loss of (batch, channel, frame), whose second half is the first half clean."""
        delays = Delays(self.delays_frames[step % len(self.delays_frames)], self.n_delays)
        short = (
            tracks.unfold(-1, _SHORT_FRAMES, tracks.shape[-1] // 4).transpose(1, 2).flatten(0, 1)
        )
        shifts = [
            squared_shift(tracks[:, : len(TRACT_VARIABLES)], _PAPER),
            squared_shift(tracks, delays),
            squared_shift(short, delays),
        ]
        degraded, clean = tracks.chunk(2)
        return self.weight * torch.stack(shifts).mean() + self.consistency * mse_loss(
            degraded, clean
        )

    def of_tempo(
        self, network: Callable[[Tensor], Tensor], features: Tensor, tracks: Tensor, step: int
    ) -> Tensor:
        """The shift of the paper's spectrum between tracks of slowed speech and slowed tracks.

        ``tracks`` is ``network(features)``. Steps take paces of 75% to 90% in turn.
        """
        pace = _PACES[step % len(_PACES)]
        both = torch.cat([network(slowed(features, pace)), slowed(tracks, pace)])
        return self.tempo * squared_shift(both[:, : len(TRACT_VARIABLES)], _PAPER)


def slowed(values: Tensor, pace: float) -> Tensor:
    """The start of (..., frame) at a pace under 1, in as many frames, by a Catmull-Rom spline.

    Straight lines between frames would also smooth the values.
    """
    n_frames = values.shape[-1]
    times = pace * torch.arange(n_frames, device=values.device)
    a, b, c, d = (values[..., (times.long() + k).clamp(0, n_frames - 1)] for k in (-1, 0, 1, 2))
    t = times.frac()
    return b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))


def squared_shift(tracks: Tensor, delays: Delays) -> Tensor:
    """The squared gap between the two halves' mean log spectra, in variances, over ranks."""
    spectra = log_spectrum(eigenspectrum(tracks, delays)).unflatten(0, (2, -1))
    # With a gradient through the variance, the network would gain by making spectra erratic.
    variance = spectra.detach().var(1).mean(0) + 1e-4
    return ((spectra[0] - spectra[1]).mean(0).square() / variance).mean()
