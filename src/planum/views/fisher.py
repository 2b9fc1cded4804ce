"""The acoustic view of Wu et al. (2017): low-level descriptors, then Fisher vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from planum.core.inputs import Layout
from planum.encoders.base import EncoderFactory
from planum.encoders.fisher import FisherVector
from planum.functional.descriptors import NAMES, descriptors, trimmed_descriptors
from planum.studies.speech.excerpts import Measure, joined
from planum.views.sound import SoundView

_LAYOUT = Layout(shape=(-1, len(NAMES)), channels=NAMES)


@dataclass(frozen=True, kw_only=True)
class FisherView(SoundView):
    """Fisher vectors of MFCCs, pitch and intensity, with their differences.

    Parameters
    ----------
    trim
        Drop the silence at a sample's ends, whose frames would dilute those of the speech.
    n_components
        Gaussians in the mixture.
    neutral
        The class whose training speech standardises the descriptors. Where there is no such class,
        all training speech does.
    improved
        Whether to take signed square roots and scale each vector to length 1.
    """

    phrase = "Praat's MFCCs, pitch and intensity, with their differences [@lobes]"
    blocking_s = 0.002

    trim: bool = True
    n_components: int = field(default=4, compare=False)
    neutral: str | None = field(default="neutral", compare=False)
    improved: bool = field(default=True, compare=False)

    def __post_init__(self) -> None:
        self.encoders()[0](_LAYOUT, 1)  # A bad setting is refused before any speech is read.

    def measure(self, waveform: np.ndarray) -> np.ndarray:
        return self.measurer()([waveform])

    def measurer(self) -> Measure:
        return partial(joined, trimmed_descriptors if self.trim else descriptors)

    def in_words(self) -> str:
        return self.phrase  # Its settings are those of the encoder.

    def layout(self, example: np.ndarray) -> Layout:
        return _LAYOUT

    def encoders(self) -> Sequence[EncoderFactory]:
        settings = {name: getattr(self, name) for name in ("n_components", "neutral", "improved")}
        return [partial(FisherVector, **settings)]
