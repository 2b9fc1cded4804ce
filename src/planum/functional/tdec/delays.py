"""The delay embedding, and the tracks that it can be applied to."""

from dataclasses import dataclass
from numbers import Integral

import torch
from torch import Tensor

from planum.core.errors import PlanumError

#: A matrix of this many rows takes 134 MB, and seconds to solve.
MAX_ROWS = 4096


class TracksError(PlanumError, ValueError):
    """Tracks or settings that have no TDEC matrix."""


@dataclass(frozen=True)
class Delays:
    """``n_delays`` copies of each channel, each starting ``delay`` frames after the last."""

    delay: int
    n_delays: int

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, Integral) or value < 1:
                raise TracksError(f"{name} is {value!r}. Use a whole number, 1 or more.")

    @property
    def span(self) -> int:
        """Frames from the start of the first copy to the start of the last."""
        return int(self.delay * (self.n_delays - 1))

    def rows(self, n_channels: int) -> int:
        """The matrix's size."""
        rows = n_channels * self.n_delays
        if not 0 < rows <= MAX_ROWS:
            raise TracksError(
                f"{n_channels} channels with {self.n_delays} delays make a matrix of {rows} rows; "
                f"expected 1 to {MAX_ROWS}. Use fewer channels or delays, and put time last."
            )
        return rows

    def check(self, x: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return ``x`` as ``(batch, window, channel, time)``, and its lengths on the CPU."""
        if not isinstance(x, Tensor):
            raise TracksError(f"The tracks are a {type(x).__name__}. Pass a torch tensor.")
        if x.ndim not in (3, 4) or x.is_complex() or (x.ndim == 4 and not x.shape[1]):
            raise TracksError(
                f"The tracks are {x.dtype} of shape {tuple(x.shape)}. Expected real numbers, as "
                "(batch, channel, time) or (batch, window, channel, time)."
            )
        self.rows(x.shape[-2])
        batch, time = len(x), x.shape[-1]
        lengths = torch.full((batch,), time) if lengths is None else torch.as_tensor(lengths).cpu()
        if lengths.shape != (batch,) or ((lengths > time) | (lengths % 1 != 0)).any():
            raise TracksError(
                f"lengths is {lengths}. Expected a whole number of frames for each of the "
                f"{batch} tracks, none above {time}."
            )
        if batch and lengths.min() < self.span + 2:
            raise TracksError(
                f"Track {int(lengths.argmin())} has {int(lengths.min())} frames, but "
                f"{self.n_delays} copies {self.delay} frames apart need at least {self.span + 2}. "
                "Use longer windows, a shorter delay or fewer delays."
            )
        return (x[:, None] if x.ndim == 3 else x), lengths.long()


def not_finite(track: int) -> TracksError:
    return TracksError(
        f"Track {track} holds NaN, infinity or values too large to square. Fill the gap or split "
        "the track there; if it is padding, pass lengths."
    )
