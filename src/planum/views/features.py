"""What a track view makes of its windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from planum.core.errors import PlanumError
from planum.core.spec import Storable
from planum.encoders.base import EncoderFactory
from planum.encoders.spectrum import Bands

FORMS = ("spectra", "matrices", "lags", "windows", "movement")


@dataclass(frozen=True, kw_only=True)
class TrackFeatures(Storable):
    """The arrays that are cached for each sample, and the encoders that read them.

    Parameters
    ----------
    form
        One of the forms of `planum.core.inputs.TrackLayout`. "lags" reaches as far as the
        copies at the view's own delay do.
    scales
        Delays in frames. A view leaves out those whose copies do not fit into its windows.
    delay_shares
        Without ``scales``: the delays, as shares of the view's own.
    n_delays
        Copies of each channel, for a view that sets none.
    dither
        White noise to add, as a share of each window's standard deviation. Without it, the least
        eigenvalues of smooth tracks are mostly nil, and a head that scales them meets wild values.
    glottal
        Whether tract variables from an inverter include its glottal ones.
    encoders
        Candidates. Inner folds choose among several.
    """

    form: str = "spectra"
    scales: Sequence[int] | None = None
    delay_shares: Sequence[float] = (1,)
    n_delays: int = 15
    dither: float = 0.0
    glottal: bool = False
    encoders: Sequence[EncoderFactory] = (partial(Bands),)

    def __post_init__(self) -> None:
        if self.form not in FORMS:
            raise PlanumError(f"features.form is {self.form!r}. Choose from {', '.join(FORMS)}.")
        scales = [1] if self.scales is None else self.scales
        if not (scales and isinstance(scales, Sequence)) or not all(
            isinstance(scale, int) and scale >= 1 for scale in scales
        ):
            raise PlanumError(
                f"features.scales is {self.scales}. List delays in frames, such as [1,3,7,15]."
            )
        if not (self.delay_shares and all(0 < share <= 100 for share in self.delay_shares)):
            raise PlanumError(f"features.delay_shares is {self.delay_shares}. List some above 0.")
        if not self.encoders:
            raise PlanumError("features.encoders is empty. List at least one encoder.")
