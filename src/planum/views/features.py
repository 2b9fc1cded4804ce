"""What a track view makes of its windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from planum.core.errors import PlanumError
from planum.core.spec import Storable
from planum.encoders.base import EncoderFactory
from planum.encoders.spectrum import Bands

FORMS = ("spectra", "matrices", "lags", "windows")


@dataclass(frozen=True, kw_only=True)
class TrackFeatures(Storable):
    """The arrays that are cached for each sample, and the encoders that read them.

    Parameters
    ----------
    form
        One of the forms of `planum.core.inputs.TrackLayout`. "lags" reaches as far as the
        copies at the view's own delay do.
    scales
        Delays in frames. None is the view's own delay. A view leaves out those whose copies
        do not fit into its windows.
    encoders
        Candidates. Inner folds choose among several.
    """

    form: str = "spectra"
    scales: Sequence[int] | None = None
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
        if not self.encoders:
            raise PlanumError("features.encoders is empty. List at least one encoder.")
