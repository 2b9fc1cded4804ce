"""The acoustic view of Wu et al. (2017): low-level descriptors, then Fisher vectors."""

from dataclasses import dataclass
from functools import partial

from planum.core.inputs import Inputs, Layout
from planum.core.study import Study
from planum.encoders.base import EncoderFactory
from planum.encoders.fisher import FisherVector
from planum.functional.descriptors import NAMES, descriptors
from planum.io.workspace import Workspace
from planum.views.base import Branch
from planum.views.utterance import UtteranceView, measure_audio

_LAYOUT = Layout(shape=(-1, len(NAMES)), channels=NAMES)


@dataclass(frozen=True, kw_only=True)
class FisherView(UtteranceView):
    """MFCCs, pitch and intensity with their deltas. The settings are those of `FisherVector`."""

    n_components: int = 4
    neutral: str | None = "neutral"
    improved: bool = True

    def branch(self, study: Study, workspace: Workspace, trained: Layout | None) -> Branch:
        encoder: EncoderFactory = partial(FisherVector, **vars(self))
        encoder(_LAYOUT, 1)  # A bad setting is refused before any speech is read.
        items = measure_audio(
            study, workspace, "descriptors", NAMES, descriptors, files_per_entry=16
        )
        return Branch(Inputs(items, _LAYOUT), [encoder])
