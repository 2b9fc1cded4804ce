"""Finding who speaks in a transcript's text, however its program writes the names."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from planum.io.cells import caseless, listing
from planum.io.notes import note

_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s([^<>]*)>")
# Tags, Markdown's bold, and the time stamps that transcribers put beside a name.
_STYLE = re.compile(
    r"</?(?:[ibucv]|font|lang|ruby|rt|span)(?:[.\s][^<>]*)?>|\{\\[^}]*\}|\*\*"
    r"|[\[(<]?\b\d+(?::\d\d){1,2}(?:[.,]\d+)?\b[\])>]?"
)
_AFTER_A_NAME = re.compile(r"[\n\t|\u2014]| [-\u2013=] |(?<=\w)> ")
_SOUND = re.compile(
    r"[\[(](?:laugh|chuckl|cough|sigh|music|applause|noise|silence|pause|crosstalk|inaudible"
    r"|unintelligible|clears|blank_audio)[^\])\n]{0,20}[\])] *",
    re.IGNORECASE,
)
_NUMBERED = r"(?i:speaker|spk|sprecher|locuteur|hablante|说话人|話者)[ _-]?(?:\d+|[A-Z]\b)"
_LABEL = re.compile(
    r"[->\s]{0,4}(?:[\[(<{\u3010\uff08]([^\])>}\u3011\uff09\n]{1,60})[\])>}\u3011\uff09]"
    rf"|({_NUMBERED})|([^:\uff1a\n?!]{{1,60}})(?:\uff1a|:(?![\d/])))"
)
#: A label that names someone even if it stands only once: a code in capitals, or a role.
_ROLE = re.compile(
    rf"{_NUMBERED}|[A-Z]{{1,12}}[ _]?\d*|(?i:interviewe[re]|participant|patient|subject|doctor"
    r"|clinician|therapist|examiner|researcher|investigator|client)[ _]?\d*"
)
_CHANGE = ("-", ">>")


class Entry(NamedTuple):
    """A turn as its file gives it, with its ``place`` there, such as "line 3"."""

    place: str
    start_s: float
    stop_s: float
    speaker: str
    recording: str = ""


def named(
    cues: Sequence[Entry], texts: Sequence[str], titles: Sequence[str] = ()
) -> Iterator[Entry]:
    """The cues under the names that their texts give. If none does, they stay as they are."""
    names = _speakers(texts, titles)
    found = any(map(any, names))
    for cue, own in zip(cues, names, strict=True):
        yield from (cue._replace(speaker=name) for name in own) if found else [cue]


def _speakers(texts: Sequence[str], titles: Sequence[str] = ()) -> list[list[str]]:
    """The people who speak in each of successive cues; "" stands for an unknown one.

    ``titles`` are what stands above each cue, such as WebVTT's identifiers.
    """
    plain = [_SOUND.sub("", html.unescape(_STYLE.sub("", text))).strip() for text in texts]
    names = [[html.unescape(name) for name in _VOICE.findall(text)] for text in texts]
    if not any(names):
        labels = _labels(plain)
        found = [_headings(titles), labels, [] if labels and labels[0] else _openings(plain)]
        names = max(found, key=lambda each: sum(map(bool, each))) or names
    return _continued(names, plain)


def _openings(texts: Sequence[str]) -> list[list[str]]:
    """Names on a first line or before a dash: in every cue, or only where the speaker changes."""
    parts = [_AFTER_A_NAME.split(text) for text in texts]
    on_change = [first if words else "" for first, *words in parts]
    every = _headings([first for first, *_ in parts])
    return every or (_headings(on_change) if any(on_change[:1]) else [])


def _headings(lines: Sequence[str]) -> list[list[str]]:
    """Lines of their own are names if they are a few short ones that recur, or are all roles."""
    lines = [re.sub(r'^\d+ "?|"( \(\d+\))?$|^\d+$', "", line).strip() for line in lines]
    counts = Counter(filter(None, lines))
    short = all(len(name.split()) <= 4 and not name.endswith((".", "?", ",")) for name in counts)
    recur = 2 * len(counts) <= counts.total() or all(map(_ROLE.fullmatch, counts))
    return [[line] if line else [] for line in lines] if len(counts) > 1 and short and recur else []


def _labels(texts: Sequence[str]) -> list[list[str]]:
    """Names that open a cue or a later line of it, as "Name:", "[Name]" or "(Name)"."""
    by_line = [[_label(line) for line in text.split("\n")] for text in texts]
    counts = Counter(lines[0] for lines in by_line if lines[0])
    known = {name for lines in by_line for name in lines if _ROLE.fullmatch(name)}
    opened = len(counts) > 1 and by_line[0][0]
    if not (
        known or opened or max(counts.values(), default=0) > 1 or 2 * len(counts) >= len(texts)
    ):
        if counts:
            note(
                f"it names nobody: labels that stand once are taken as words ({listing(counts, 3)})"
            )
        return []
    known |= set(counts)
    any_known = "|".join(map(re.escape, known))
    within = re.compile(rf"(?<=[.?!]) [-\[(> ]*({any_known})[:\])]")
    found = []
    for (first, *later), text in zip(by_line, texts, strict=True):
        others = [name for name in later if name in known] + within.findall(text)
        found.append([first, *others] if first or others else [])
    return found


def _label(line: str) -> str:
    label = _LABEL.match(line)
    return "".join(label.groups("")).strip() if label else ""


def _continued(names: list[list[str]], texts: Sequence[str]) -> list[list[str]]:
    """Where names stand only when the speaker changes, the cues between them go on with one."""
    order = [caseless(name) for cue in names for name in cue if name]
    repeats = sum(a == b for a, b in pairwise(order))
    on_change = len(set(order)) > 1 and repeats <= 0.1 * len(order)
    filled, last = [], ""
    for cue, text in zip(names, texts, strict=True):
        # A label that was not taken as a name, or a mark of change, may be anyone's.
        goes_on = on_change and not text.startswith(_CHANGE) and not _label(text.split("\n")[0])
        filled.append([name or (last if goes_on else "") for name in cue or [""]])
        last = filled[-1][-1]
    if continued := sum(not cue and all(own) for cue, own in zip(names, filled, strict=True)):
        note(f"{continued} of {len(names)} cues have no name, and go on with the speaker before")
    return [list(dict.fromkeys(cue)) for cue in filled]
