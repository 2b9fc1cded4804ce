"""Three ways to cut a pool or a lone recording into samples, on one clock for every signal."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations, pairwise

import numpy as np

from planum.studies.interviews.sizes import Size, lead_windows
from planum.studies.speech import spans
from planum.studies.speech.recordings import Recording
from planum.studies.speech.samples import SpeechSample

#: Short material is not cut into samples with less speech than this.
_LEAST_SHARE_S = 8.0


def pooled_windows(recordings: Sequence[Recording], size: Size) -> list[SpeechSample]:
    """Samples of consecutive windows. Those with the most signals are cut first.

    What they leave is cut again for fewer signals, so lost video costs no voice, and a lost
    microphone no face. A window never spans a gap, and no instant is in two samples.
    """
    columns, n = _columns(recordings), size.n_windows
    usable = {column: [each.usable(column) for each in recordings] for column in columns}
    # Ready tract variables stand in for audio, which then goes along wherever it can.
    leading = [name for name in columns if name != "audio" or not _has_tract(recordings)]
    left, cuts = [each.speech for each in recordings], []
    for count in range(len(leading), 0, -1):
        for together in combinations(leading, count):
            windows = []
            for index, shared in enumerate(left):
                for column in together:
                    shared = spans.intersect(shared, usable[column][index])
                windows.append(np.insert(spans.cut(shared, size.window_s), 0, index, axis=1))
            every = np.concatenate(windows)
            taken = every[: len(every) // n * n]
            left = [spans.subtract(s, taken[taken[:, 0] == i, 1:]) for i, s in enumerate(left)]
            held = {column: _held(usable[column], taken).reshape(-1, n) for column in columns}
            cuts += [
                {column: group for column in columns if held[column][number].all()}
                for number, group in enumerate(taken.reshape(-1, n, 3))
            ]
    cuts.sort(key=lambda cut: tuple(next(iter(cut.values()))[0]))
    return [_of_windows(recordings, cut) for cut in cuts]


def whole_turns(recordings: Sequence[Recording], size: Size) -> list[SpeechSample]:
    """One sample per turn. Each signal gives its longest unbroken part, if that is long enough."""
    cuts = []
    for index, recording in enumerate(recordings):
        for turn in recording.speech:
            cut = {}
            for column in filter(recording.has, recording.files):
                parts = spans.intersect(turn[None], recording.files[column].usable)
                if spans.lengths(parts).max(initial=0) > size.window_s + 1e-9:
                    cut[column] = np.array([[index, *parts[spans.lengths(parts).argmax()]]])
            cuts.append(cut)
    return [_of_windows(recordings, cut) for cut in cuts if cut]


def shares(
    recordings: Sequence[Recording], size: Size, *, divide: bool = True
) -> list[SpeechSample]:
    """All of the speech, in one sample or divided among several that each fill their windows.

    A sample joins clips, but no window does: the number of joins would measure their length.
    """
    lead = lead_windows(recordings, size.window_s)
    speech_s = sum(spans.lengths(each.speech).sum() for each in recordings)
    n = int(min(len(lead) // size.n_windows, speech_s // _LEAST_SHARE_S)) if divide else 1
    marks = [(int(place), start_s) for place, start_s in lead[np.arange(1, n) * len(lead) // n]]
    samples = []
    for (first, start_s), (last, stop_s) in pairwise(
        [(0, -np.inf), *marks, (len(recordings) - 1, np.inf)]
    ):
        share = {}
        for place in range(first, last + 1):
            bounds = [start_s if place == first else -np.inf, stop_s if place == last else np.inf]
            share[recordings[place]] = spans.intersect(recordings[place].speech, np.array([bounds]))
        samples.append(_of_share(share, size))
    return [sample for sample in samples if sample.spans]


def _of_share(share: Mapping[Recording, np.ndarray], size: Size) -> SpeechSample:
    """Its windows are spread evenly, and lie where all signals are whole if enough can."""

    def within(columns: Sequence[str], *, windows: bool = False) -> np.ndarray:
        """``(span, 3)``: the share's time in which these signals are whole, or its windows."""
        found = []
        for recording, own in share.items():
            whole = reduce(spans.intersect, map(recording.usable, columns), recording.speech)
            if windows:
                whole = spans.centred(whole, size.window_s)
            kept = whole[spans.holds(own, whole)] if windows else spans.intersect(own, whole)
            found.append(np.insert(kept, 0, recording.row, axis=1))
        return np.concatenate(found)

    covered = {c: own for c in _columns(list(share)) if len(own := within([c]))}
    together, windows = within(list(covered), windows=True), {}
    for column in covered:
        fitting = together if len(together) >= size.n_windows else within([column], windows=True)
        if len(fitting) >= size.n_windows:
            picks = (np.arange(size.n_windows) + 0.5) * len(fitting) / size.n_windows
            windows[column] = fitting[picks.astype(int), None]
    rows = {row for own in covered.values() for row in own[:, 0]}
    return SpeechSample({each.row: each for each in share if each.row in rows}, covered, windows)


def _of_windows(recordings: Sequence[Recording], cut: Mapping[str, np.ndarray]) -> SpeechSample:
    """From each column's ``(window, 3)``, which start with a recording's place in its pool."""
    used = [recordings[int(index)] for windows in cut.values() for index in windows[:, 0]]
    by_row = {
        column: np.c_[[recordings[int(index)].row for index in windows[:, 0]], windows[:, 1:]]
        for column, windows in cut.items()
    }
    groups = {column: windows[None] for column, windows in by_row.items()}
    return SpeechSample({each.row: each for each in used}, by_row, groups)


def _columns(recordings: Sequence[Recording]) -> list[str]:
    return list(dict.fromkeys(column for each in recordings for column in each.files))


def _has_tract(recordings: Sequence[Recording]) -> bool:
    return all("tract" in each.files for each in recordings if "audio" in each.files)


def _held(usable: Sequence[np.ndarray], windows: np.ndarray) -> np.ndarray:
    held = [spans.holds(each, windows[windows[:, 0] == i, 1:]) for i, each in enumerate(usable)]
    return np.concatenate(held)
