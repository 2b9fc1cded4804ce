"""Who speaks when, and the stretches in which the subject speaks alone."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.cells import caseless, listing
from planum.io.files import reading, suffix
from planum.io.turns_formats import FORMATS, Entry

_TOUCHING_S = 1e-6


class Turn(NamedTuple):
    """A stretch of speech. ``speaker`` is empty where the file names nobody."""

    start_s: float
    stop_s: float
    speaker: str


def read_turns(path: str | Path, *, recording: str | Sequence[str] | None = None) -> list[Turn]:
    """Read a file of turns, in order of time. Its extension names its format.

    ``recording`` picks from a file that covers several recordings. It is a name, or names to try in
    order, such as the audio file's and the row's id.
    """
    path = Path(path)
    if suffix(path) not in FORMATS:
        raise PlanumError(f"{path} is in no known format of turns. These are: {listing(FORMATS)}.")
    kind, parse = FORMATS[suffix(path)]
    entries = []
    with reading(path, kind):
        for entry in parse(path):
            _check(entry, f"{path}, {entry.place}")
            entries.append(entry)
            limits.TURNS.check(len(entries), path)
    turns = [
        Turn(entry.start_s, entry.stop_s, " ".join(entry.speaker.split()))
        for entry in _of_recording(entries, recording, path)
        if entry.stop_s > entry.start_s
    ]
    if not turns:
        raise PlanumError(f"{path} holds no timed speech. Is it {kind}, aligned to the recording?")
    return sorted(turns)


def subject_spans(turns: Sequence[Turn], speaker: str | None, path: str | Path) -> np.ndarray:
    """(n, 2) starts and stops in seconds, in which ``speaker`` speaks and nobody else does.

    Case and spaces in names do not count. ``speaker`` may be empty if the turns are of one person.
    """
    talk_s: Counter[str] = Counter()
    for turn in turns:
        talk_s[turn.speaker] += turn.stop_s - turn.start_s  # type: ignore[assignment]
    names = {caseless(name) for name in talk_s}
    found = listing(f"{name or 'unnamed'} ({s:.0f} s)" for name, s in talk_s.most_common())
    if not speaker and len(names) > 1:
        raise PlanumError(
            f"{path} has several speakers: {found}. "
            "Name the subject in the manifest's speaker column."
        )
    if speaker and caseless(speaker) not in names:
        raise PlanumError(
            f"{path} has no speaker {speaker}. It has: {found}. "
            "Correct the manifest's speaker column."
        )
    own = {name for name in talk_s if not speaker or caseless(name) == caseless(speaker)}
    spoken = _union(turn for turn in turns if turn.speaker in own)
    others = _union(turn for turn in turns if turn.speaker not in own)
    edges = np.unique(np.concatenate([spoken, others]))
    spans = np.column_stack([edges[:-1], edges[1:]])
    # Starts and stops alternate, so a time is inside a turn if an odd number precede it.
    in_own, in_other = (np.searchsorted(u, spans[:, 0], "right") % 2 == 1 for u in (spoken, others))
    alone = spans[in_own & ~in_other & (spans[:, 1] - spans[:, 0] > _TOUCHING_S)]
    if len(spoken) and not len(alone):
        raise PlanumError(
            f"{path}: {speaker} never speaks alone. Each of these counts as a speaker: {found}. "
            "Remove the tiers that are not people."
        )
    return alone


def _union(turns: Iterable[Turn]) -> np.ndarray:
    """Start, stop, start, ... of the turns, joined where they touch or overlap."""
    edges: list[float] = []
    for start_s, stop_s, _ in sorted(turns):
        if edges and start_s <= edges[-1] + _TOUCHING_S:
            edges[-1] = max(edges[-1], stop_s)
        else:
            edges += [start_s, stop_s]
    return np.array(edges, float)


def _check(entry: Entry, place: str) -> None:
    if np.isnan(entry.start_s) or np.isnan(entry.stop_s):
        raise PlanumError(f"{place}: the turn lacks its start or its stop.")
    if not 0 <= entry.start_s <= entry.stop_s:
        raise PlanumError(
            f"{place}: the turn runs from {entry.start_s:g} s to {entry.stop_s:g} s. "
            "It must start at 0 or later, and stop after it starts."
        )
    limits.RECORDING_HOURS.check(entry.stop_s / 3600, f"{place}: the turn's stop")


def _of_recording(
    entries: list[Entry], recording: str | Sequence[str] | None, path: Path
) -> list[Entry]:
    names = list(dict.fromkeys(entry.recording for entry in entries))
    if len(names) < 2:  # Diarisers often call their one recording "audio" or "waveform".
        return entries
    if "" in names:
        place = next(entry.place for entry in entries if not entry.recording)
        raise PlanumError(f"{path}, {place}: the turn names no recording, while others do.")
    wanted = [recording] if isinstance(recording, str) else list(recording or ())
    for name in wanted:
        for spell in (str, caseless, lambda text: caseless(Path(text.replace("\\", "/")).stem)):
            matches = [each for each in names if spell(each) in (name, caseless(name))]
            if len(matches) == 1:
                return [entry for entry in entries if entry.recording == matches[0]]
    raise PlanumError(
        f"{path} covers several recordings: {listing(names)}. "
        + (f"None is called {' or '.join(wanted)}. " if wanted else "")
        + "Name each after its audio file."
    )
