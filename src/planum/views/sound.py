"""What the views that listen to a whole sample share."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from planum.core.errors import NoFiles
from planum.core.inputs import CachedArray, Inputs, Layout
from planum.core.study import Study
from planum.functional.descriptors import RATE_HZ
from planum.io.cache import Arrays
from planum.io.workspace import Workspace
from planum.studies.speech.files import Excerpt
from planum.studies.speech.samples import SpeechStudy
from planum.views.base import View

Measure = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class SoundView(View):
    """A measure of each sample's sound: an interview's windows, an utterance or a stimulus."""

    @abstractmethod
    def measure(self, waveform: np.ndarray) -> np.ndarray:
        """From a sample's spans, joined as mono float32 at 16 kHz, to an array."""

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
        job = partial(workspace.cache.entry, _measures, view.measure)
        entries = workspace.workers.map(job, list(sounds.values()), f"Measuring {name}")
        found = {s: CachedArray(entry, "0") for s, entry in zip(sounds, entries, strict=True)}
        layout = view.layout(next(iter(found.values())).read())
        items = [found.get(sample) if sample else None for sample in speech.samples]
        return Inputs(items, layout, shared=study.has_listeners)

    def on(self, workspace: Workspace) -> "SoundView":
        """The view that measures in this workspace. One that uses its device overrides this."""
        return self


def speech_of(study: Study) -> SpeechStudy:
    if not isinstance(study, SpeechStudy):
        raise NoFiles(
            "the study has no speech. It takes an audio column, or for listeners a stim_file "
            "column of sound files in their events."
        )
    return study


def _measures(measure: Measure, excerpts: Sequence[Excerpt]) -> Arrays:
    waveform = np.concatenate([span for excerpt in excerpts for span in excerpt.read(RATE_HZ)])
    return {"0": np.asarray(measure(waveform))}
