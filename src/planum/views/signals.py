"""Where a track view's windows come from: a table, an analysis of speech, or several of those."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.fft import dct, idct

from planum.core.errors import Problems
from planum.core.spec import fingerprint
from planum.io.audio import read_spans
from planum.io.cache import Arrays, Cache
from planum.io.cells import column_name, listing
from planum.studies.interviews import InterviewStudy, spans
from planum.studies.interviews.clocks import Clock
from planum.studies.interviews.frames import take
from planum.studies.interviews.recordings import Recording
from planum.studies.interviews.sampling import Item, Sample


@dataclass(frozen=True, kw_only=True, eq=False)
class Signal(ABC):
    """Channels at a fixed rate. ``origins`` names what measured them, for a model to check."""

    channels: tuple[str, ...]
    rate_hz: float
    origins: tuple[str, ...]

    @property
    def width(self) -> int:
        """The rows of a window."""
        return len(self.channels)

    @abstractmethod
    def windows(self, item: Item, sample: Sample) -> np.ndarray | None:
        """The sample's windows, if this signal covers them."""

    @abstractmethod
    def key(self, item: Item) -> Any:
        """All that shapes the item's frames."""

    @abstractmethod
    def cut(
        self, item: Item, windows: np.ndarray, window_s: float | None, cache: Cache
    ) -> list[np.ndarray]:
        """``(channel, time)`` for each window. ``window_s`` is their length, if they share one."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TableSignal(Signal):
    """The tables of one manifest column."""

    column: str
    clock: Clock

    @classmethod
    def of(
        cls, study: InterviewStudy, column: str, channels: Sequence[str] | None, remedy: str
    ) -> "TableSignal | None":
        """Without ``channels``, every file must hold all that any of them does."""
        found = [each for item in study.items for each in item.recordings if each.has(column)]
        if not found:
            return None
        every = dict.fromkeys(name for each in found for name in each.table(column).channels)
        spelled = (
            name if name in every else column_name(name).upper() for name in channels or every
        )
        chosen, clock = tuple(dict.fromkeys(spelled)), study.source.clocks[column]
        problems = Problems()
        for recording in found:
            table = recording.table(column)
            file = f"{recording.place}: {column} file {table.path}"
            if lacking := [name for name in chosen if name not in table.channels]:
                held = listing(table.channels, 20)
                problems.add(f"{file} has no {listing(lacking)}. It has: {held}. {remedy}")
            alike = clock.keeps_time(table.rate_hz) and not table.uneven
            if not (alike or clock.equalised or study.source.equalise is False):
                problems.add(
                    f"{file} has {'an uneven ' * table.uneven}{table.rate_hz:.4g} frames a second, "
                    f"and the model learned from {clock.rate_hz:g} alone, so it would score the "
                    f"device. Train with data.equalise=true, or empty this row's {column} cell."
                )
        problems.raise_any()
        origins = (f"{column} files",)
        return cls(
            channels=chosen, rate_hz=clock.rate_hz, origins=origins, column=column, clock=clock
        )

    def windows(self, item: Item, sample: Sample) -> np.ndarray | None:
        return sample.get(self.column)

    def key(self, item: Item) -> Any:
        files = [
            each.has(self.column)
            and (each.table(self.column).key, each.table(self.column).max_gap_s, each.speech)
            for each in item.recordings
        ]
        return files, self.channels, self.clock

    def cut(
        self, item: Item, windows: np.ndarray, window_s: float | None, cache: Cache
    ) -> list[np.ndarray]:
        cuts: dict[int, np.ndarray] = {}
        for recording, places in _by_recording(item, windows):
            frames = recording.table(self.column).frames(self.channels, recording.speech, cache)
            own = self.clock.windows(frames, windows[places, 1:], window_s)
            cuts.update(zip(places, own, strict=True))
        return [cuts[place] for place in range(len(windows))]


@dataclass(frozen=True, kw_only=True, eq=False)
class SpeechSignal(Signal):
    """An analysis of all of a subject's speech in a visit, done once whatever the windows are.

    Attributes
    ----------
    analyse
        Maps waveforms at ``audio_rate_hz`` to a ``(row, frame)`` track each. ``origins`` must
        identify it.
    rows
        Which rows of its tracks to keep.
    """

    recordings: Sequence[Recording]
    analyse: Callable[[Iterable[np.ndarray]], Iterable[np.ndarray]]
    audio_rate_hz: int
    rows: Sequence[int]

    @property
    def width(self) -> int:
        return len(self.rows)

    def windows(self, item: Item, sample: Sample) -> np.ndarray | None:
        windows = sample.get("audio")
        if windows is None or any(
            r.row not in self._names for r, _ in _by_recording(item, windows)
        ):
            return None
        return windows

    def key(self, item: Item) -> Any:
        heard = [
            each.row in self._names and (self._names[each.row], self._visit_key(each))
            for each in item.recordings
        ]
        return heard, self.rows

    def cut(
        self, item: Item, windows: np.ndarray, window_s: float | None, cache: Cache
    ) -> list[np.ndarray]:
        cuts, entries = {}, {}
        for recording, places in _by_recording(item, windows):
            if (key := self._visit_key(recording)) not in entries:
                entries[key] = cache.entry("tracks", key, partial(self._tracks, recording))
            speech = recording.usable("audio")
            turns = spans.holder(speech, windows[places, 1:].mean(1))
            with np.load(entries[key]) as entry:
                for turn in np.unique(turns):
                    track = entry[f"{self._names[recording.row]}-{turn}"][list(self.rows)]
                    for place in places[turns == turn]:
                        start_s, stop_s = windows[place, 1:] - speech[turn, 0]
                        n_frames = round((window_s or stop_s - start_s) * self.rate_hz)
                        cuts[place] = take(track, round(start_s * self.rate_hz), n_frames)
        return [cuts[place] for place in range(len(windows))]

    @cached_property
    def _names(self) -> dict[int, str]:
        """By manifest row, a name for the content of its speech."""
        return {r.row: fingerprint(r.sound.key, r.usable("audio")) for r in self.recordings}

    @cached_property
    def _visits(self) -> Mapping[tuple[str, str], dict[str, Recording]]:
        visits: dict[tuple[str, str], dict[str, Recording]] = defaultdict(dict)
        for recording in sorted(self.recordings, key=lambda each: self._names[each.row]):
            visits[recording.subject, recording.visit][self._names[recording.row]] = recording
        return visits

    def _visit_key(self, recording: Recording) -> str:
        return fingerprint(self.origins, " ".join(self._visits[recording.subject, recording.visit]))

    def _tracks(self, recording: Recording) -> Arrays:
        visit = self._visits[recording.subject, recording.visit]
        speech = {name: each.usable("audio") for name, each in visit.items()}
        waveforms = (
            waveform
            for name, each in visit.items()
            for waveform in read_spans(
                each.sound.path, speech[name], self.audio_rate_hz, channel=each.sound.channel
            )
        )
        members = (f"{name}-{turn}" for name in visit for turn in range(len(speech[name])))
        return zip(members, self.analyse(waveforms), strict=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class ReadyOrHeard(Signal):
    """Tables where a recording has one, and an analysis of its speech where it has none."""

    parts: tuple[TableSignal, SpeechSignal]

    def windows(self, item: Item, sample: Sample) -> np.ndarray | None:
        found = (part.windows(item, sample) for part in self.parts)
        return next((windows for windows in found if windows is not None), None)

    def key(self, item: Item) -> Any:
        return [part.key(item) for part in self.parts]

    def cut(
        self, item: Item, windows: np.ndarray, window_s: float | None, cache: Cache
    ) -> list[np.ndarray]:
        table, speech = self.parts
        ready = np.array([table.column in item.recordings[int(i)].files for i in windows[:, 0]])
        cuts = {
            True: iter(table.cut(item, windows[ready], window_s, cache)),
            False: iter(speech.cut(item, windows[~ready], window_s, cache)),
        }
        return [next(cuts[bool(flag)]) for flag in ready]


@dataclass(frozen=True, kw_only=True, eq=False)
class Together(Signal):
    """The channels of several signals, at the slowest one's rate."""

    parts: Sequence[Signal]

    def windows(self, item: Item, sample: Sample) -> np.ndarray | None:
        first, *others = (part.windows(item, sample) for part in self.parts)
        return first if all(np.array_equal(first, each) for each in others) else None  # type: ignore[arg-type]

    def key(self, item: Item) -> Any:
        return [part.key(item) for part in self.parts]

    def cut(
        self, item: Item, windows: np.ndarray, window_s: float | None, cache: Cache
    ) -> list[np.ndarray]:
        cuts = (part.cut(item, windows, window_s, cache) for part in self.parts)
        joined = []
        for parts in zip(*cuts, strict=True):
            n_frames = min(part.shape[1] for part in parts)
            joined.append(np.concatenate([_resampled(part, n_frames) for part in parts]))
        return joined


def _resampled(window: np.ndarray, n_frames: int) -> np.ndarray:
    if window.shape[1] == n_frames:
        return window
    return idct(dct(window - window[:, :1], norm="forward"), n=n_frames, norm="forward")


def _by_recording(item: Item, windows: np.ndarray) -> Iterator[tuple[Recording, np.ndarray]]:
    """Each recording that some of the windows are from, and their places."""
    for index in np.unique(windows[:, 0]):
        yield item.recordings[int(index)], np.flatnonzero(windows[:, 0] == index)
