"""openSMILE's functionals, the audio baseline of Wu et al. (2017)."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from planum.core.errors import PlanumError, require
from planum.core.inputs import Inputs, Layout
from planum.core.study import Study
from planum.encoders.base import Flatten
from planum.functional.descriptors import RATE_HZ
from planum.io.workspace import Workspace
from planum.views.base import Branch
from planum.views.utterance import UtteranceView, measure_audio

FEATURE_SETS = ("emobase", "eGeMAPSv02", "GeMAPSv01b", "ComParE_2016")

_SHORTEST = RATE_HZ // 10  # openSMILE gives NaN for less.


@dataclass(frozen=True, kw_only=True)
class OpenSmileView(UtteranceView):
    """One of openSMILE's standard sets. It is licensed for research only, so it is an extra."""

    feature_set: str = "emobase"

    def __post_init__(self) -> None:
        if self.feature_set not in FEATURE_SETS:
            raise PlanumError(
                f"openSMILE's feature_set is {self.feature_set}. Use one of "
                f"{', '.join(FEATURE_SETS)}."
            )

    def branch(self, study: Study, workspace: Workspace, trained: Layout | None) -> Branch:
        names = tuple(_smile(self.feature_set).feature_names)
        key = (self.feature_set, require("opensmile", "opensmile").__version__)
        measure = partial(_functionals, self.feature_set)
        items = measure_audio(study, workspace, "opensmile", key, measure)
        layout = Layout(shape=(len(names),), channels=names)
        return Branch(Inputs(items, layout), [partial(Flatten)])


@cache
def _smile(feature_set: str) -> Any:
    opensmile = require("opensmile", "opensmile")
    return opensmile.Smile(opensmile.FeatureSet[feature_set], opensmile.FeatureLevel.Functionals)


def _functionals(feature_set: str, waveform: np.ndarray) -> np.ndarray:
    # It converts to 16 bits without clipping, so a sample at full scale would change sign.
    waveform = np.pad(waveform.clip(-1, 1 - 2**-15), (0, max(0, _SHORTEST - len(waveform))))
    return _smile(feature_set)(waveform, RATE_HZ).ravel()
