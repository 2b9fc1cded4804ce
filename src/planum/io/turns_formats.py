"""One parser for each format of turns. `planum.io.turns` checks what they yield."""

import html
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from praatio.utilities.textgrid_io import parseTextgridStr

from planum.core.errors import PlanumError
from planum.io.cells import caseless, clock_seconds, listing, seconds
from planum.io.files import read_bytes, read_text
from planum.io.tables import read_table


class Entry(NamedTuple):
    """A turn as its file gives it, with its ``place`` there, such as "line 3"."""

    place: str
    start_s: float
    stop_s: float
    speaker: str
    recording: str = ""


def _times(*words: str) -> list[str]:
    units = ("", "_time", "_s", "_sec", "_seconds", "_time_s", "_time_sec", "_time_seconds")
    return [word + unit for word in words for unit in units]


_TABLE_ALIASES = {
    "start": _times("start", "begin", "onset", "from", "tmin", "xmin"),
    "stop": _times("stop", "end", "offset", "to", "tmax", "xmax"),
    "duration": _times("duration", "dur"),
    "speaker": ["speaker_id", "speaker_label", "speaker_name", "talker", "who", "role", "tier"],
    "recording": ["recording_id", "file", "file_id", "filename", "uri", "audio"],
    "text": ["value", "transcript", "utterance"],
    "confidence": [],
}


def _table(path: Path) -> Iterator[Entry]:
    table = read_table(path, ["start"], _TABLE_ALIASES)
    if "stop" not in table and "duration" not in table:
        raise PlanumError(f"{path} has no stop or duration column. It has: {listing(table)}.")
    if "speaker" not in table and (unknown := [n for n in table if n not in _TABLE_ALIASES]):
        raise PlanumError(
            f"{path} has no speaker column. If one of these says who speaks, rename it to speaker, "
            f"and else remove them: {listing(unknown)}."
        )
    starts_s = seconds(table, "start", path)
    if "stop" in table:
        stops_s = seconds(table, "stop", path)
    else:
        stops_s = starts_s + seconds(table, "duration", path)
    for row, cells in table.assign(start=starts_s, stop=stops_s).to_dict("index").items():
        if cells.get("speaker") == "":
            raise PlanumError(f"{path}, row {row}: the speaker is empty. Name one for every turn.")
        if "scrubbed_entry" not in cells.get("text", ""):  # DAIC-WOZ silenced these for privacy.
            start_s, stop_s = round(cells["start"], 9), round(cells["stop"], 9)
            speaker, recording = cells.get("speaker", ""), cells.get("recording", "")
            yield Entry(f"row {row}", start_s, stop_s, speaker, recording)


_SECONDS = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
_RTTM_TURN = re.compile(
    rf"SPEAKER (.+?) \S+ ({_SECONDS}) ({_SECONDS}) \S+ \S+ (.+?) (?:<NA>|{_SECONDS})(?: \S+)?",
    re.IGNORECASE,
)
_RTTM_OTHER = re.compile(
    r"$|;;|#|(SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU"
    r"|CB|A/P) "
)


def _rttm(path: Path) -> Iterator[Entry]:
    for number, raw in enumerate(read_text(path).split("\n"), start=1):
        line = " ".join(raw.lstrip("\ufeff").split())
        if _RTTM_OTHER.match(line):
            continue
        if len(line) > 1000 or not (turn := _RTTM_TURN.fullmatch(line)):
            raise PlanumError(
                f"{path}, line {number}: found {line[:80]!r}, and expected "
                "'SPEAKER recording 1 start duration <NA> <NA> name <NA> <NA>'."
            )
        start_s = float(turn[2])
        yield Entry(f"line {number}", start_s, round(start_s + float(turn[3]), 9), turn[4], turn[1])


_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s([^<>]*)>")
_PREFIX = re.compile(r"^[->\s]{0,4}(?:\[([^\]\n]{1,60})\]|([^:\n?!]{1,60})):(?:\s|$)", re.MULTILINE)


def _captions(path: Path) -> Iterator[Entry]:
    """WebVTT and SRT. Teams names a speaker as <v Name>, Zoom as "Name:", WhisperX as "[Name]:"."""
    text = read_text(path)
    cues = []
    words: list[str] = []
    in_cue = False
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if "-->" in line or (not in_cue and re.match(r"\d+:\d\d[:.,]\d", line)):
            begin, _, end = line.partition("-->")
            start_s, stop_s = clock_seconds(begin.strip()), clock_seconds((end.split() or [""])[0])
            if start_s is None or stop_s is None:
                raise PlanumError(
                    f"{path}, line {number}: found {line[:80]!r}, and expected times like "
                    "'00:01:02.500 --> 00:01:04.000'."
                )
            words, in_cue = [], True
            cues.append((f"line {number}", start_s, stop_s, words))
        elif in_cue and line:
            words.append(line)
        elif words:  # A blank line ends a cue, once it has some text.
            in_cue = False
    voiced = bool(_VOICE.search(text))
    names = [_speakers_of_cue("\n".join(words), voiced) for *_, words in cues]
    counts = Counter(name for cue in names for name in cue)
    if not voiced and max(counts.values(), default=0) < 2 and 2 * len(counts) < len(cues):
        names = [[] for _ in cues]  # A stray colon in plain subtitles.
    for (place, start_s, stop_s, _), speakers in zip(cues, names, strict=True):
        for speaker in speakers or [""]:
            yield Entry(place, start_s, stop_s, html.unescape(speaker))


def _speakers_of_cue(text: str, voiced: bool) -> list[str]:
    if voiced:
        return list(dict.fromkeys(_VOICE.findall(text)))
    plain = re.sub(r"<[^<>]*>", "", text)
    return ["".join(name) for name in _PREFIX.findall(plain)] if _PREFIX.match(plain) else []


def _chat(path: Path) -> Iterator[Entry]:
    """Only main tiers count: the tiers below them repeat their times word by word."""
    text, speaker = read_text(path), None
    if "@Begin" in text and "@End" not in text:
        raise PlanumError(f"{path} has no @End line, so it may be cut short.")
    for number, line in enumerate(text.split("\n"), start=1):
        if line[:1] in ("*", "%", "@"):
            speaker = line[1:].partition(":")[0] if line[0] == "*" else None
        if speaker:
            for start_ms, stop_ms in re.findall(r"\x15(?:%[^\x15]*?_)?(\d+)_(\d+)-?\x15", line):
                yield Entry(f"line {number}", int(start_ms) / 1000, int(stop_ms) / 1000, speaker)


def _whisperx(path: Path) -> Iterator[Entry]:
    """A segment in which the speaker changes is read word by word."""
    document = json.loads(read_text(path))
    segments = document.get("segments") if isinstance(document, dict) else document
    if not isinstance(segments, list):
        raise PlanumError(f'{path} has no list of "segments", as WhisperX writes.')
    for number, segment in enumerate(segments, start=1):
        words = [word for word in segment.get("words") or () if {"start", "speaker"} <= set(word)]
        mixed = len({word["speaker"] for word in words}) > 1
        runs: list[Entry] = []
        for part in words if mixed else [segment]:
            start_s = math.nan if part.get("start") is None else float(part["start"])
            stop_s = math.nan if part.get("end") is None else float(part["end"])
            speaker = "" if part.get("speaker") is None else str(part["speaker"])
            if runs and runs[-1].speaker == speaker:
                start_s = runs.pop().start_s
            runs.append(Entry(f"segment {number}", start_s, stop_s, speaker))
        yield from runs


_PAUSES = ("", "sil", "silent", "silence", "<sil>", "sp", "pause")
_INTERVAL_COUNT = re.compile(r'"IntervalTier"\s[^"]*".*"\s(?:\D*[\d.]+(?:e[+-]\d+)?){2}\D+(\d+)')


def _textgrid(path: Path) -> Iterator[Entry]:
    """A tier per speaker, or one tier whose labels are the speakers."""
    text = read_text(path).strip() + "\n"
    grid = parseTextgridStr(text, includeEmptyIntervals=True)
    tiers = [tier for tier in grid["tiers"] if tier["class"] == "IntervalTier"]
    # praatio raises no error where a file is cut short.
    promised = re.findall(r"<exists>\D*(\d+)", text)[:1] + _INTERVAL_COUNT.findall(text)
    if list(map(int, promised)) != [len(grid["tiers"]), *(len(tier["entries"]) for tier in tiers)]:
        raise PlanumError(f"{path} does not hold the tiers and intervals that it announces.")
    of_names = [tier for tier in tiers if caseless(tier["name"]) in ("speaker", "speakers")]
    for tier in of_names or tiers:
        spoken = [
            (number, *interval)
            for number, interval in enumerate(tier["entries"], start=1)
            if caseless(interval[2]) not in _PAUSES
        ]
        labels = {label for *_, label in spoken}
        named = of_names or (len(tiers) == 1 and 1 < len(labels) < min(len(spoken), 10))
        owner = re.sub(r" - (words|phones)$", "", tier["name"])  # The Montreal Forced Aligner's.
        for number, start_s, stop_s, label in spoken:
            place = f"tier {tier['name']}, interval {number}"
            yield Entry(place, float(start_s), float(stop_s), str(label) if named else owner)


def _elan(path: Path) -> Iterator[Entry]:
    """A top-level tier per speaker. Tiers that depend on one, such as translations, are skipped."""
    root = ElementTree.fromstring(bytes(read_bytes(path)))
    media = sorted(
        root.iter("MEDIA_DESCRIPTOR"), key=lambda m: "audio" not in m.get("MIME_TYPE", "")
    )
    origin_ms = float(media[0].get("TIME_ORIGIN", 0)) if media else 0
    slots_s = {
        slot.get("TIME_SLOT_ID"): (float(slot.get("TIME_VALUE", "nan")) + origin_ms) / 1000
        for slot in root.iter("TIME_SLOT")
    }
    for tier in root.iter("TIER"):
        if tier.get("PARENT_REF"):
            continue
        name = tier.get("TIER_ID", "")
        for number, note in enumerate(tier.iter("ALIGNABLE_ANNOTATION"), start=1):
            start_s = slots_s.get(note.get("TIME_SLOT_REF1"), math.nan)
            stop_s = slots_s.get(note.get("TIME_SLOT_REF2"), math.nan)
            yield Entry(f"tier {name}, annotation {number}", start_s, stop_s, name)


FORMATS: dict[str, tuple[str, Callable[[Path], Iterator[Entry]]]] = {
    ".rttm": ("RTTM", _rttm),
    ".textgrid": ("a TextGrid", _textgrid),
    ".eaf": ("an ELAN file", _elan),
    ".vtt": ("WebVTT", _captions),
    ".srt": ("SRT", _captions),
    ".cha": ("CHAT", _chat),
    ".json": ("WhisperX JSON", _whisperx),
    **dict.fromkeys([".csv", ".tsv", ".txt", ".xlsx"], ("a table of turns", _table)),
}
