"""Samples: equal windows of the subject's speech, on one clock for every signal."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from planum.studies.speech import spans
from planum.studies.speech.recordings import Recording
from planum.studies.speech.samples import SpeechSample

#: For each manifest column that covers a sample, ``(window, 3)``: the recording's place in its
#: item, the start and the stop in seconds.
Cut = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Item:
    """A recording or a pool, and its samples in order of time."""

    name: str
    recordings: tuple[Recording, ...]
    samples: tuple[Cut, ...]

    def speech_sample(self, cut: Cut) -> SpeechSample:
        """One of its samples, on its own: with the recordings' rows in place of their places."""
        used = [self.recordings[int(index)] for windows in cut.values() for index in windows[:, 0]]
        by_row = {
            column: np.c_[[self.recordings[int(i)].row for i in windows[:, 0]], windows[:, 1:]]
            for column, windows in cut.items()
        }
        groups = {column: windows[None] for column, windows in by_row.items()}
        return SpeechSample({each.row: each for each in used}, by_row, groups)


def pooled_windows(recordings: Sequence[Recording], window_s: float, size: int) -> list[Cut]:
    """Samples of ``size`` windows. Those with the most signals are cut first.

    What they leave is cut again for fewer signals, so lost video costs no voice, and a lost
    microphone no face. A window never spans a gap, and no instant is in two samples.
    """
    columns = list(dict.fromkeys(column for each in recordings for column in each.files))
    usable = {column: [each.usable(column) for each in recordings] for column in columns}
    # Ready tract variables stand in for audio, which then goes along wherever it can.
    leading = [name for name in columns if name != "audio" or not _has_tract(recordings)]
    left, samples = [each.speech for each in recordings], []
    for count in range(len(leading), 0, -1):
        for together in combinations(leading, count):
            windows = []
            for index, shared in enumerate(left):
                for column in together:
                    shared = spans.intersect(shared, usable[column][index])
                windows.append(np.insert(spans.cut(shared, window_s), 0, index, axis=1))
            every = np.concatenate(windows)
            taken = every[: len(every) // size * size]
            left = [spans.subtract(s, taken[taken[:, 0] == i, 1:]) for i, s in enumerate(left)]
            held = {column: _held(usable[column], taken).reshape(-1, size) for column in columns}
            samples += [
                {column: group for column in columns if held[column][number].all()}
                for number, group in enumerate(taken.reshape(-1, size, 3))
            ]
    return sorted(samples, key=lambda sample: tuple(next(iter(sample.values()))[0]))


def whole_turns(recordings: Sequence[Recording], shortest_s: float) -> list[Cut]:
    """One sample per turn. Each signal gives its longest unbroken part, if that is long enough."""
    samples = []
    for index, recording in enumerate(recordings):
        for turn in recording.speech:
            sample = {}
            for column in filter(recording.has, recording.files):
                parts = spans.intersect(turn[None], recording.files[column].usable)
                if spans.lengths(parts).max(initial=0) > shortest_s + 1e-9:
                    sample[column] = np.array([[index, *parts[spans.lengths(parts).argmax()]]])
            samples.append(sample)
    return [sample for sample in samples if sample]


def _has_tract(recordings: Sequence[Recording]) -> bool:
    return all("tract" in each.files for each in recordings if "audio" in each.files)


def _held(usable: Sequence[np.ndarray], windows: np.ndarray) -> np.ndarray:
    held = [spans.holds(each, windows[windows[:, 0] == i, 1:]) for i, each in enumerate(usable)]
    return np.concatenate(held)
