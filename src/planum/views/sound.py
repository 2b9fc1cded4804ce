"""What the views that listen to a whole sample share."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import ClassVar

import numpy as np

from planum.core.errors import NoFiles
from planum.core.inputs import CachedArray, Inputs, Layout
from planum.core.rates import RATE_HZ as RATE_HZ  # Users' views import it from here.
from planum.core.study import Study
from planum.io.cache import fill_together, is_whole
from planum.io.workspace import Workspace
from planum.studies.speech import spans
from planum.studies.speech.excerpts import BatchMeasure, Excerpt, Measure, joined, measures
from planum.views.speech import SpeechView, speech_of

#: With less work than this, in seconds, starting processes takes longer than it saves.
_WORTH_PROCESSES_S = 1.5
_BATCH_S = 30
_MOST_HELD_MB = 256


@dataclass(frozen=True, kw_only=True)
class SoundView(SpeechView):
    """A measure of each sample's sound: an interview's windows, an utterance or a stimulus."""

    #: Roughly how long a second of sound keeps other threads from running, as Praat does.
    blocking_s: ClassVar[float] = 0

    @abstractmethod
    def measure(self, waveform: np.ndarray) -> np.ndarray:
        """From a sample's spans, joined as mono float32 at 16 kHz, to an array."""

    def measurer(self) -> Measure:
        """The function that workers apply to a sample's spans.

        Override it where a join between two spans must not be taken for sound. With `blocking_s`,
        return one that can be imported without torch, which would delay each worker by seconds.
        """
        return partial(joined, self.measure)

    def batch_measurer(self) -> BatchMeasure:
        """`measurer` for several samples. Override it where they are faster to measure together.

        A sample's array must not depend on the others.
        """
        return partial(map, self.measurer())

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
        measure = view.batch_measurer()
        paths = {s: workspace.cache.path(measures, measure, sound) for s, sound in sounds.items()}
        waiting = {path: sounds[s] for s, path in paths.items() if not is_whole(path)}
        workspace.workers.map(
            partial(fill_together, partial(measures, measure)),
            _batches(waiting),
            f"Measuring {name}",
            processes=self.blocking_s * sum(map(_seconds, waiting.values())) > _WORTH_PROCESSES_S,
        )
        stored = [CachedArray(path, "0") for path in paths.values()]
        found = dict(zip(paths, _held(stored), strict=True))
        layout = view.layout(stored[0].read())
        items = [found.get(sample) if sample else None for sample in speech.samples]
        return Inputs(items, layout, shared=study.has_listeners)

    def on(self, workspace: Workspace) -> "SoundView":
        """The view that measures in this workspace. One that uses its device overrides this."""
        return self


def _seconds(sound: Sequence[Excerpt]) -> float:
    return sum(spans.lengths(excerpt.spans_s).sum() for excerpt in sound)


def _held(stored: Iterable[CachedArray]) -> Iterator[np.ndarray | CachedArray]:
    """The first are read into memory, since an encoder may ask for them in each of its fits."""
    held_mb = 0.0
    for each in stored:
        held_mb += each.path.stat().st_size / 1e6
        yield each.read() if held_mb <= _MOST_HELD_MB else each


def _batches(sounds: Mapping[Path, Sequence[Excerpt]]) -> list[dict[Path, Sequence[Excerpt]]]:
    """Short clips go to a worker together, since handing one over costs as much as measuring it."""
    batches: dict[float, dict[Path, Sequence[Excerpt]]] = defaultdict(dict)
    for path, end_s in zip(sounds, accumulate(map(_seconds, sounds.values())), strict=True):
        batches[end_s // _BATCH_S][path] = sounds[path]
    return list(batches.values())
