"""openSMILE's functionals, the audio baseline of Wu et al. (2017)."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from planum.core.errors import PlanumError, require
from planum.core.inputs import Layout
from planum.core.rates import RATE_HZ
from planum.views.sound import SoundView

FEATURE_SETS = ("emobase", "eGeMAPSv02", "GeMAPSv01b", "ComParE_2016")

_SHORTEST = RATE_HZ // 10  # openSMILE gives NaN for less.


@dataclass(frozen=True, kw_only=True)
class OpenSmileView(SoundView):
    """One of openSMILE's standard sets. It is licensed for research only, so it is an extra.

    Parameters
    ----------
    feature_set
        "emobase", "eGeMAPSv02", "GeMAPSv01b" or "ComParE_2016".
    """

    phrase = "openSMILE's functionals [@opensmile]"

    feature_set: str = "emobase"
    version: str = field(init=False)  # A field, so that it is in the cache's key.

    def __post_init__(self) -> None:
        if self.feature_set not in FEATURE_SETS:
            raise PlanumError(
                f"openSMILE's feature_set is {self.feature_set}. Use one of "
                f"{', '.join(FEATURE_SETS)}."
            )
        object.__setattr__(self, "version", require("opensmile", "opensmile").__version__)

    def measure(self, waveform: np.ndarray) -> np.ndarray:
        # It converts to 16 bits without clipping, so a sample at full scale would change sign.
        waveform = np.pad(waveform.clip(-1, 1 - 2**-15), (0, max(0, _SHORTEST - len(waveform))))
        return _smile(self.feature_set)(waveform, RATE_HZ).ravel()

    def layout(self, example: np.ndarray) -> Layout:
        return Layout(shape=example.shape, channels=tuple(_smile(self.feature_set).feature_names))


@cache
def _smile(feature_set: str) -> Any:
    opensmile = require("opensmile", "opensmile")
    return opensmile.Smile(opensmile.FeatureSet[feature_set], opensmile.FeatureLevel.Functionals)
