"""What the views that listen to a whole sample share."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from planum.core.errors import NoFiles
from planum.core.inputs import CachedArray, Inputs, Layout
from planum.core.rates import RATE_HZ
from planum.core.study import Study
from planum.io.cache import Arrays
from planum.io.workspace import Workspace
from planum.studies.speech import spans
from planum.studies.speech.files import Excerpt
from planum.views.speech import SpeechView, speech_of

Measure = Callable[[Sequence[np.ndarray]], np.ndarray]
#: With less work than this, in seconds, starting processes takes longer than it saves.
_WORTH_PROCESSES_S = 8


@dataclass(frozen=True, kw_only=True)
class SoundView(SpeechView):
    """A measure of each sample's sound: an interview's windows, an utterance or a stimulus."""

    #: Roughly how long a second of sound keeps other threads from running, as Praat does.
    blocking_s: ClassVar[float] = 0

    @abstractmethod
    def measure(self, waveform: np.ndarray) -> np.ndarray:
        """From a sample's spans, joined as mono float32 at 16 kHz, to an array."""

    def measure_spans(self, waveforms: Sequence[np.ndarray]) -> np.ndarray:
        """Override it where a join between two spans must not be taken for sound."""
        return self.measure(np.concatenate(waveforms))

    def layout(self, example: np.ndarray) -> Layout:
        """What the arrays mean, given one. Override it to name them, or if their length varies."""
        return Layout(shape=example.shape)

    def inputs(
        self, name: str, study: Study, workspace: Workspace, trained: Layout | None = None
    ) -> Inputs:
        speech = speech_of(study)
        sounds = {sample: sound for sample in speech.distinct_samples if (sound := sample.sound())}
        if not sounds:
            raise NoFiles("no sample has audio. Name each recording's file in an audio column.")
        view = self.on(workspace)
        job, every = (_measures, view.measure_spans), list(sounds.values())
        waiting = (s for s in every if self.blocking_s and not workspace.cache.has(*job, s))
        waiting_s = sum(spans.lengths(part.spans_s).sum() for sound in waiting for part in sound)
        entries = workspace.workers.map(
            partial(workspace.cache.entry, *job),
            every,
            f"Measuring {name}",
            processes=self.blocking_s * waiting_s > _WORTH_PROCESSES_S,
        )
        found = {s: CachedArray(entry, "0") for s, entry in zip(sounds, entries, strict=True)}
        layout = view.layout(next(iter(found.values())).read())
        items = [found.get(sample) if sample else None for sample in speech.samples]
        return Inputs(items, layout, shared=study.has_listeners)

    def on(self, workspace: Workspace) -> "SoundView":
        """The view that measures in this workspace. One that uses its device overrides this."""
        return self


def _measures(measure: Measure, excerpts: Sequence[Excerpt]) -> Arrays:
    waveforms = [span for excerpt in excerpts for span in excerpt.read(RATE_HZ)]
    return {"0": np.asarray(measure(waveforms))}
