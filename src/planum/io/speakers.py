"""Finding who speaks in a transcript's text.

Names are read where transcription programs put them: in a voice tag, above a cue, or before its
words. A transcript that sets its cues apart in any other way is refused.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import NamedTuple

from planum.core.errors import PlanumError
from planum.io.cells import caseless, listing
from planum.io.notes import note

#: What programs call a tier or a speaker that nobody has named.
NOBODY = re.compile(
    r"(?:(?:<na>|unknown|unnamed|none|default|silence|speech|speaking|sound|sounding|voiced?|vad|speaker"
    r"|activity|text|transcript|transcription|orthography|word|phone|phrase|sentence|segment"
    r"|utterance|turn|tier\d*|label|annotation|ipu)s?[-_]?){0,3}"
)
#: Roles that are never the subject's.
INTERVIEWER = "interviewer|inv|examiner|investigator|researcher|doctor|clinician|therapist|ellie"
_VOICE = re.compile(r"<[vV](?:\.[^\s>]*)?\s([^<>]*)>")
# Tags, Markdown's bold, and the time stamps that transcribers put beside a name.
_STYLE = re.compile(
    r"</?(?:[ibucv]|font|lang|ruby|rt|span)(?:[.\s][^<>]*)?>|\{\\[^}]*\}|\*\*"
    r"|[\[(<]?\b\d+(?::\d\d){1,2}(?:[.,]\d+)?\b[\])>]?"
)
_AFTER_A_NAME = re.compile(r"[\n\t|\u2014]| (?:--|[-\u2013=~/]) |(?<=\w)> ")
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
    rf"{_NUMBERED}|[A-Z]{{1,12}}[ _]?\d*"
    rf"|(?i:{INTERVIEWER}|interviewee|participant|patient|subject|client)[ _]?\d*"
)
# Markup that colours or places words, or that sets a whole cue in italics or bold.
_LOOK = re.compile(r"<(?:font |span |[cv]\.)[^<>]*>|\{\\[^}]*\}|^<[ib]>(?=[^<]*(?:</.>\s*)?$)")
_CHANGE = ("-", ">>")
# A mark of change, a role among the words, or a label after them.
_SOMEONE_ELSE = re.compile(
    rf"\n[-\u2013\u2014]|>>|\b(?:{_NUMBERED}|Interviewer|INTERVIEWER)"
    r"|\s[-\u2013\u2014] ?[A-Z]\w+(?: [A-Z]\w+)?$|\S\s*[\[(][A-Z][^\s\])]*(?: [A-Z\d]\w*)?[\])]\W?$"
)
_MOST_SPEAKERS = 3


class Entry(NamedTuple):
    """A turn as its file gives it, with its ``place`` there, such as "line 3"."""

    place: str
    start_s: float
    stop_s: float
    speaker: str
    recording: str = ""


def named(
    path: Path,
    cues: Sequence[Entry],
    texts: Sequence[str],
    titles: Sequence[str] = (),
    settings: Sequence[str] = (),
) -> Iterator[Entry]:
    """The cues under the names that their texts give. If none does, they stay as they are.

    ``titles`` stand above each cue, as WebVTT's identifiers do. ``settings`` are whatever else the
    file says of each, such as its place on the screen.
    """
    plain = [_SOUND.sub("", html.unescape(_STYLE.sub("", text))).strip() for text in texts]
    looks = [
        " ".join(dict.fromkeys([setting, *_LOOK.findall(text)])).strip()
        for text, setting in zip_longest(texts, settings, fillvalue="")
    ]
    names = [[html.unescape(name) for name in _VOICE.findall(text)] for text in texts]
    if not any(names):
        labels = _labels(plain)
        readings = (_headings(titles), labels, [] if labels and labels[0] else _openings(plain))
        names = max(readings, key=lambda reading: sum(map(bool, reading)))
    if not any(names):
        if all(NOBODY.fullmatch(caseless(cue.speaker)) for cue in cues):
            edges = [_edge_words(plain, 0), _edge_words(plain, -1), _edge_words(titles, 0)]
            _check_one_speaker(path, cues, plain, list(zip_longest(looks, *edges, fillvalue="")))
        yield from cues
        return
    for cue, own in zip(cues, _continued(names, plain, looks), strict=True):
        yield from (cue._replace(speaker=name) for name in own)


def _check_one_speaker(
    path: Path, cues: Sequence[Entry], texts: Sequence[str], marks: Sequence[Sequence[str]]
) -> None:
    """No name was found, so all cues would count as the subject's. Then they share their marks."""
    for number, (cue, text) in enumerate(zip(cues, texts, strict=True)):
        hint = _SOMEONE_ELSE.search(f"\n{text}" if number else text.lstrip("> "))
        if hint or marks[number] != marks[0]:
            found = text if hint else " ".join(sorted({*marks[number]} ^ {*marks[0]}))
            raise PlanumError(
                f"{path}, {cue.place}: {' '.join(found.split())[:60]!r} suggests a second speaker, "
                "but no names were found. Begin each turn with one, as in 'Anna: Yes.' If only the "
                "subject speaks, leave this file out of the manifest."
            )


def _edge_words(texts: Sequence[str], end: int) -> list[str]:
    """Each cue's first or last word, if those are so few that they may be names; else all ""."""
    words = [(re.findall(r"[^\W\d]\w*(?: \d+)?", text) or [""])[end] for text in texts]
    few = len(set(words)) <= min(_MOST_SPEAKERS, len(words) / 2)
    return words if few else [""] * len(words)


def _openings(texts: Sequence[str]) -> list[list[str]]:
    """Names on a cue's first line, or before a dash: in every cue, or where they change."""
    parts = [_AFTER_A_NAME.split(text) for text in texts]
    on_change = [each[0] if len(each) > 1 else "" for each in parts]
    every = _headings([each[0] for each in parts])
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
                "it names no speaker: what looks like a name occurs only once, and was read as "
                f"speech ({listing(counts, 3)})"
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


def _continued(
    names: list[list[str]], texts: Sequence[str], looks: Sequence[str]
) -> list[list[str]]:
    """Where names stand only when the speaker changes, the cues between them go on with one."""
    order = [caseless(name) for cue in names for name in cue if name]
    repeats = sum(a == b for a, b in pairwise(order))
    on_change = len(set(order)) > 1 and repeats <= 0.1 * len(order)
    filled, last = [], ""
    for number, (cue, text) in enumerate(zip(names, texts, strict=True)):
        # A label that was not taken as a name, a mark of change or a new colour may be anyone's.
        last = last if looks[number] == looks[number - 1] else ""
        goes_on = on_change and not text.startswith(_CHANGE) and not _label(text.split("\n")[0])
        filled.append([name or (last if goes_on else "") for name in cue or [""]])
        last = filled[-1][-1]
    if continued := sum(not cue and all(own) for cue, own in zip(names, filled, strict=True)):
        note(f"{continued} of {len(names)} cues have no name, and go on with the speaker before")
    return [list(dict.fromkeys(cue)) for cue in filled]
