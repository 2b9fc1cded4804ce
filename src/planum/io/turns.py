"""Who speaks when, and the stretches in which the subject speaks alone."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.cells import caseless, listing
from planum.io.files import reading, suffix
from planum.io.notes import note
from planum.io.speakers import INTERVIEWER, NOBODY, Entry
from planum.io.turn_tables import like_milliseconds
from planum.io.turns_formats import FORMATS

#: What ``planum prepare`` calls a recording's voices, and speech that is not clearly either's.
VOICES, UNSURE = ("voice-1", "voice-2"), "unsure"
_TOUCHING_S = 1e-6
_SHORTEST_USUAL_S = 0.025  # Less than any speech sound.
_INTERVIEWER = re.compile(rf"({INTERVIEWER})[\W_\d]*")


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
            if np.isnan(entry.start_s) or np.isnan(entry.stop_s):
                raise PlanumError(f"{path}, {entry.place}: the turn lacks its start or its stop.")
            entries.append(entry)
            limits.TURNS.check(len(entries), path)
    entries = _of_recording(entries, recording, path)
    _check_times(entries, path)
    turns = [
        Turn(max(entry.start_s, 0.0), entry.stop_s, " ".join(entry.speaker.split()))
        for entry in entries
        if entry.stop_s > max(entry.start_s, 0)
    ]
    if 0 < (unnamed := sum(not turn.speaker for turn in turns)) < len(turns):
        note(f"{unnamed} of {len(turns)} turns name nobody, and do not count as the subject's")
    if not turns:
        raise PlanumError(f"{path} holds no timed speech. Is it {kind}, aligned to the recording?")
    return sorted(turns)


def names_nobody(turns: Iterable[Turn]) -> bool:
    """Whether the turns say only when somebody speaks, and not who."""
    return all(NOBODY.fullmatch(caseless(turn.speaker)) for turn in turns)


def subject_spans(turns: Sequence[Turn], speaker: str | None, path: str | Path) -> np.ndarray:
    """(n, 2) starts and stops in seconds, in which ``speaker`` speaks and nobody else does.

    Case and spaces in names do not count. ``speaker`` may be empty if the turns are of one person.
    """
    talk_s: Counter[str] = Counter()
    for turn in turns:
        talk_s[turn.speaker] += turn.stop_s - turn.start_s  # type: ignore[assignment]
    keys = {name: caseless(name or "unnamed") for name in talk_s}
    names = set(keys.values())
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
    if not speaker and names and _INTERVIEWER.fullmatch(min(names)):
        raise PlanumError(
            f"{path} has the turns of only {found}. Add the subject's, or if these are theirs, "
            "give that name in the manifest's speaker column."
        )
    if not speaker:
        note("its turns do not tell speakers apart, so all count as the subject's")
    own = {name for name in talk_s if not speaker or keys[name] == caseless(speaker)}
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


def _check_times(entries: list[Entry], path: Path) -> None:
    """Transcribers now and then reverse a cue, or start one before the recording."""
    starts_s, stops_s = (np.array([entry[at] for entry in entries], float) for at in (1, 2))
    if like_milliseconds(starts_s, stops_s):
        raise PlanumError(
            f"{path}: its usual turn lasts {np.median(stops_s - starts_s):,.0f} s, so its times "
            "seem to be in milliseconds. Give them in seconds, or in a table call the columns "
            "start_ms and stop_ms."
        )
    if len(entries) > 2 and 0 < (usual_s := np.median(stops_s - starts_s)) < _SHORTEST_USUAL_S:
        raise PlanumError(
            f"{path}: its usual turn lasts {usual_s:.2g} s. Give times in seconds, with no points "
            "between thousands."
        )
    for entry in entries:
        hours = max(abs(entry.start_s), abs(entry.stop_s)) / 3600
        limits.RECORDING_HOURS.check(hours, f"{path}, {entry.place}: the turn's time")
    faults = {"stop before they start": stops_s < starts_s, "start before 0 s": starts_s < 0}
    for (fault, found), fate in zip(faults.items(), ("left out", "cut there"), strict=True):
        if not found.any():
            continue
        told = f"{found.sum()} of {len(entries)} turns {fault} ({entries[found.argmax()].place})"
        if found.sum() > max(2, 0.1 * len(entries)):
            raise PlanumError(f"{path}: {told}. Check that its times are those of the recording.")
        note(f"{told}, and are {fate}")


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
