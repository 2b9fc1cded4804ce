"""The one kind of speech sample: spans of one person's recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from planum.core.study import Study
from planum.studies.speech import spans
from planum.studies.speech.clocks import Clock
from planum.studies.speech.excerpts import Excerpt
from planum.studies.speech.recordings import Recording


@dataclass(frozen=True, eq=False)
class SpeechSample:
    """A part of an interview, an utterance, or a stimulus.

    A span is three numbers: its recording's row, its start and its stop in seconds. Both mappings
    have the manifest columns whose files cover the sample.

    Attributes
    ----------
    recordings
        Those that its spans lie in, by row.
    spans
        ``(span, 3)``: all of its time.
    windows
        ``(group, window, 3)``: spans of equal length within that time, for the views of tracks. A
        group's windows are pooled into one matrix, and the groups' results are averaged.
    """

    recordings: Mapping[int, Recording]
    spans: Mapping[str, np.ndarray]
    windows: Mapping[str, np.ndarray]

    @property
    def subject(self) -> str:
        return next(iter(self.recordings.values())).subject

    def sound(self) -> list[Excerpt]:
        """Its audio, recording by recording. Empty if no audio covers it."""
        own = self.spans.get("audio", np.empty((0, 3)))
        rows = dict.fromkeys(own[:, 0].astype(int).tolist())
        unbroken = {row: spans.join(own[own[:, 0] == row, 1:], 1e-6) for row in rows}
        return [self.recordings[row].sound.excerpt(spans_s) for row, spans_s in unbroken.items()]

    @classmethod
    def joined(cls, samples: Sequence["SpeechSample"]) -> "SpeechSample":
        """All the time of several samples, with no windows."""
        columns = dict.fromkeys(column for sample in samples for column in sample.spans)
        every = {c: np.concatenate([s.spans[c] for s in samples if c in s.spans]) for c in columns}
        return cls({row: each for s in samples for row, each in s.recordings.items()}, every, {})


@dataclass(frozen=True, kw_only=True, eq=False)
class SpeechStudy(Study):
    """A study whose rows have speech.

    Attributes
    ----------
    samples
        Row for row; None where a row has none. Listeners who heard one stimulus share its sample.
    recordings
        All of them, those that gave no sample too.
    window_s, windows_per_group
        The size of the samples' windows.
    whole_turns
        Whether windows differ in length after all, and ``window_s`` is only their least.
    fitted
        Whether planum chose ``window_s``, to fit short recordings.
    alone
        Whether each window's sound is analysed without what surrounds it. Short clips have less
        around their windows than long ones, and the tracks would show it.
    clocks
        How each manifest column's tables become windows.
    tasks
        Where a row is a visit of several tasks: the same rows with each task's speech alone.
    """

    samples: Sequence[SpeechSample | None]
    recordings: Sequence[Recording]
    window_s: float
    windows_per_group: int = 1
    whole_turns: bool = False
    fitted: bool = False
    alone: bool = False
    clocks: Mapping[str, Clock] = field(default_factory=dict)
    tasks: Mapping[str, "SpeechStudy"] = field(default_factory=dict)

    @property
    def distinct_samples(self) -> list[SpeechSample]:
        return [sample for sample in dict.fromkeys(self.samples) if sample]
