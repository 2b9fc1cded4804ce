"""Where a track view's windows come from: a table, an analysis of speech, or several of those."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy.fft import dct, idct

from planum.core.errors import Problems
from planum.io.cache import Cache
from planum.io.cells import column_name, listing
from planum.io.faces import is_landmarked
from planum.studies.speech import spans
from planum.studies.speech.clocks import Clock
from planum.studies.speech.excerpts import Excerpt
from planum.studies.speech.frames import take
from planum.studies.speech.recordings import Recording
from planum.studies.speech.samples import SpeechSample, SpeechStudy

Analysis = Callable[[Iterable[np.ndarray]], Iterable[np.ndarray]]
_PIECE_S, _MARGIN_S = 600, 3


class Request(NamedTuple):
    """A subject's recordings, ``(window, 3)`` in them, and their length if they share one.

    ``alone`` is `SpeechStudy.alone`.
    """

    recordings: Sequence[Recording]
    windows: np.ndarray
    window_s: float | None
    alone: bool = False

    def by_recording(self) -> Iterator[tuple[Recording, np.ndarray]]:
        """Each recording that some of the windows are from, and their places."""
        for recording in self.recordings:
            if len(places := np.flatnonzero(self.windows[:, 0] == recording.row)):
                yield recording, places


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
    def columns(self, recording: Recording) -> set[str]:
        """The manifest columns whose files it needs of this recording."""

    @abstractmethod
    def cut(self, request: Request, cache: Cache) -> list[np.ndarray]:
        """``(channel, time)`` for each window."""

    def windows(self, sample: SpeechSample) -> np.ndarray | None:
        """The sample's windows, if all the files that this signal needs cover the same ones."""
        needed = {column for each in sample.recordings.values() for column in self.columns(each)}
        if not needed <= set(sample.windows):
            return None
        first, *others = (sample.windows[column] for column in needed)
        return first if all(np.array_equal(first, each) for each in others) else None


@dataclass(frozen=True, kw_only=True, eq=False)
class TableSignal(Signal):
    """The tables of one manifest column."""

    column: str
    clock: Clock

    @classmethod
    def of(
        cls, study: SpeechStudy, column: str, channels: Sequence[str] | None, remedy: str
    ) -> "TableSignal | None":
        """Without ``channels``, every file must hold all that any of them does."""
        found = [each for each in study.recordings if each.has(column)]
        if not found:
            return None
        every = dict.fromkeys(name for each in found for name in each.table(column).channels)
        spelled = (
            name if name in every else column_name(name).upper() for name in channels or every
        )
        chosen, clock = tuple(dict.fromkeys(spelled)), study.clocks[column]
        problems = Problems()
        for recording in found:
            table = recording.table(column)
            file = f"{recording.place}: {column} file {table.path}"
            if lacking := [name for name in chosen if name not in table.channels]:
                held = listing(table.channels, 20)
                problems.add(f"{file} has no {listing(lacking)}. It has: {held}. {remedy}")
            if not clock.accepts(table.rate_hz, table.uneven):
                problems.add(
                    f"{file} has {'an uneven ' if table.uneven else ''}{table.rate_hz:.4g} frames "
                    f"a second, and the model learned from {clock.rate_hz:g} alone, so it would "
                    f"score the device. Train with data.equalise=true, or empty this row's "
                    f"{column} cell."
                )
        problems.raise_any()
        origins = (f"{column} files",)
        return cls(
            channels=chosen, rate_hz=clock.rate_hz, origins=origins, column=column, clock=clock
        )

    def columns(self, recording: Recording) -> set[str]:
        return {self.column}

    def cut(self, request: Request, cache: Cache) -> list[np.ndarray]:
        cuts: dict[int, np.ndarray] = {}
        for recording, places in request.by_recording():
            frames = recording.table(self.column).frames(self.channels, recording.speech, cache)
            windows_s, smoothed = request.windows[places, 1:], not is_landmarked(self.channels)
            own = self.clock.windows(frames, windows_s, request.window_s, smoothed)
            cuts.update(zip(places, own, strict=True))
        return [cuts[place] for place in sorted(cuts)]


@dataclass(frozen=True, kw_only=True, eq=False)
class SoundSignal(Signal):
    """An analysis of all of a subject's speech in a visit, done once whatever the windows are.

    Attributes
    ----------
    analyse
        Maps waveforms at ``audio_rate_hz`` to a ``(row, frame)`` track each.
    rows
        Which rows of its tracks to keep.
    """

    analyse: Analysis
    audio_rate_hz: int
    rows: Sequence[int]

    @property
    def width(self) -> int:
        return len(self.rows)

    def columns(self, recording: Recording) -> set[str]:
        return {"audio"}

    def cut(self, request: Request, cache: Cache) -> list[np.ndarray]:
        visits = defaultdict(list)
        heard = [each for each in request.recordings if each.has("audio")]
        # In order of content, so that the manifest's order does not show in a rounding error.
        for recording in sorted(heard, key=lambda each: cache.digest(each.sound.path)):
            visits[recording.visit].append(recording)
        cuts: dict[int, np.ndarray] = {}
        for visit in visits.values():
            cuts.update(self._cut_visit(request._replace(recordings=visit), cache))
        return [cuts[place] for place in range(len(request.windows))]

    def _cut_visit(self, request: Request, cache: Cache) -> Iterator[tuple[int, np.ndarray]]:
        wanted, windows = dict(request.by_recording()), request.windows[:, 1:]
        if not wanted:
            return
        analysed = {each: each.usable("audio") for each in request.recordings}
        if request.alone:
            analysed = {each: windows[places] for each, places in wanted.items()}
        excerpts = [each.sound.excerpt(own) for each, own in analysed.items()]
        path = cache.entry(_tracks, self.analyse, self.audio_rate_hz, self.rate_hz, excerpts)
        with np.load(path) as entry:
            for number, (recording, own) in enumerate(analysed.items()):
                places = wanted.get(recording, np.arange(0))
                middles_s = windows[places].mean(1)
                holders = np.arange(len(own)) if request.alone else spans.holder(own, middles_s)
                for holder in np.unique(holders):
                    track = entry[f"{number}-{holder}"][list(self.rows)]
                    for place in places[holders == holder]:
                        start_s, stop_s = windows[place] - own[holder, 0]
                        n_frames = round((request.window_s or stop_s - start_s) * self.rate_hz)
                        yield place, take(track, round(start_s * self.rate_hz), n_frames)


def _tracks(
    analyse: Analysis, audio_rate_hz: int, rate_hz: float, excerpts: Sequence[Excerpt]
) -> Iterator[tuple[str, np.ndarray]]:
    """A track for each turn. A very long one is analysed in pieces, so its sound is never held."""
    pieces = [[_pieces(*turn_s) for turn_s in each.spans_s] for each in excerpts]
    waveforms = (
        waveform
        for each, turns in zip(excerpts, pieces, strict=True)
        for waveform in replace(each, spans_s=np.array([*chain(*turns)])).read(audio_rate_hz)
    )
    tracks = iter(analyse(waveforms))
    margin, length = round(_MARGIN_S * rate_hz), round(_PIECE_S * rate_hz)
    for number, turns in enumerate(pieces):
        for turn, own in enumerate(turns):
            parts = list(islice(tracks, len(own)))
            parts[1:] = [part[:, margin:] for part in parts[1:]]
            # By count, since an analysis may give a frame more or fewer than its sound's length.
            parts[:-1] = [part[:, :length] for part in parts[:-1]]
            yield f"{number}-{turn}", np.concatenate(parts, axis=1)


def _pieces(start_s: float, stop_s: float) -> list[tuple[float, float]]:
    """Each reaches a margin into its neighbours, so that the joins do not show."""
    joins_s = np.arange(start_s + _PIECE_S, stop_s - _MARGIN_S, _PIECE_S)
    return list(zip([start_s, *joins_s - _MARGIN_S], [*joins_s + _MARGIN_S, stop_s], strict=True))


@dataclass(frozen=True, kw_only=True, eq=False)
class TableOrSoundSignal(Signal):
    """Tables where a recording has one, and an analysis of its speech where it has none."""

    table: TableSignal
    sound: SoundSignal

    def columns(self, recording: Recording) -> set[str]:
        return {self.table.column if self.table.column in recording.files else "audio"}

    def cut(self, request: Request, cache: Cache) -> list[np.ndarray]:
        windows = request.windows
        heard = [each for each in request.recordings if self.table.column not in each.files]
        is_heard = np.isin(windows[:, 0], [each.row for each in heard])
        from_sound = iter(
            self.sound.cut(request._replace(recordings=heard, windows=windows[is_heard]), cache)
        )
        from_table = iter(self.table.cut(request._replace(windows=windows[~is_heard]), cache))
        return [next(from_sound if flag else from_table) for flag in is_heard]


@dataclass(frozen=True, kw_only=True, eq=False)
class JointSignal(Signal):
    """The channels of several signals, at the slowest one's rate."""

    parts: Sequence[Signal]

    def columns(self, recording: Recording) -> set[str]:
        return {column for part in self.parts for column in part.columns(recording)}

    def cut(self, request: Request, cache: Cache) -> list[np.ndarray]:
        cuts = (part.cut(request, cache) for part in self.parts)
        joined = []
        for parts in zip(*cuts, strict=True):
            n_frames = min(part.shape[1] for part in parts)
            joined.append(np.concatenate([_resampled(part, n_frames) for part in parts]))
        return joined


def _resampled(window: np.ndarray, n_frames: int) -> np.ndarray:
    if window.shape[1] == n_frames:
        return window
    return idct(dct(window - window[:, :1], norm="forward"), n=n_frames, norm="forward")
