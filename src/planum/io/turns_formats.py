"""One parser for each format of turns. `planum.io.turns` checks what they yield."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError
from planum.io.cells import caseless, clock_seconds, column_name, is_time, listing, seconds
from planum.io.files import read_bytes, read_text
from planum.io.notes import note
from planum.io.speakers import speakers
from planum.io.tables import read_headless, read_table


class Entry(NamedTuple):
    """A turn as its file gives it, with its ``place`` there, such as "line 3"."""

    place: str
    start_s: float
    stop_s: float
    speaker: str
    recording: str = ""


def _named(
    cues: Sequence[Entry], texts: Sequence[str], titles: Sequence[str] = ()
) -> Iterator[Entry]:
    """The cues under the names that their texts give. If none does, they stay as they are."""
    names = speakers(texts, titles)
    found = any(map(any, names))
    for cue, own in zip(cues, names, strict=True):
        yield from (cue._replace(speaker=name) for name in own) if found else [cue]


def _spellings(words: str, units: Sequence[str]) -> list[str]:
    return [
        word + time + unit for word in words.split() for time in ("", "_time") for unit in units
    ]


_TIMES = {
    "start": "start begin onset from tmin xmin",
    "stop": "stop end offset to tmax xmax",
    "duration": "duration dur",
}
_SECONDS_UNITS = ("", "_s", "_sec", "_seconds", "_ss_msec", "_hh_mm_ss_ms")  # The last are ELAN's.
_MS_UNITS = ("_ms", "_msec", "_millis", "_milliseconds")
_SPEAKER = [
    "speaker",
    "speaker_id",
    "speaker_label",
    "speaker_name",
    "spk",
    "talker",
    "who",
    "role",
]
_TABLE_ALIASES = {
    **{
        name: _spellings(words, _SECONDS_UNITS) + _spellings(words, _MS_UNITS)
        for name, words in _TIMES.items()
    },
    "speaker": [*_SPEAKER, "tier"],
    "recording": ["recording_id", "file", "file_id", "filename", "uri", "audio"],
    "text": ["value", "transcript", "utterance", "annotation"],
    "confidence": [],
}


def _table(path: Path) -> Iterator[Entry]:
    bare = read_headless(path, is_time)
    table = read_table(path, ["start"], _TABLE_ALIASES) if bare is None else _titled(bare, path)
    if "stop" not in table and "duration" not in table:
        raise PlanumError(f"{path} has no stop or duration column. It has: {listing(table)}.")
    if "speaker" not in table and (unknown := [n for n in table if n not in _TABLE_ALIASES]):
        raise PlanumError(
            f"{path} has no speaker column. If one of these says who speaks, rename it to speaker, "
            f"and else remove them: {listing(unknown)}."
        )
    starts_s = _in_seconds(table, "start", path)
    if "stop" in table:
        stops_s = _in_seconds(table, "stop", path)
    else:
        stops_s = starts_s + _in_seconds(table, "duration", path)
    # Whisper's TSV names no unit, and nor does ELAN's export without a header.
    unitless = bare is not None or list(table) == ["start", "stop", "text"]
    if unitless and like_milliseconds(starts_s, stops_s):
        starts_s, stops_s = starts_s / 1000, stops_s / 1000
        note("its times were read as milliseconds")
    entries, texts = [], []
    for row, cells in table.assign(start=starts_s, stop=stops_s).to_dict("index").items():
        start_s, stop_s = round(cells["start"], 9), round(cells["stop"], 9)
        if cells.get("speaker") == "" and bare is None:
            raise PlanumError(f"{path}, row {row}: the speaker is empty. Name one for every turn.")
        if start_s < 0 or stop_s < start_s:  # In a typed table this is a slip to correct.
            raise PlanumError(
                f"{path}, row {row}: the turn runs from {start_s:g} s to {stop_s:g} s. "
                "It must start at 0 or later, and stop after it starts."
            )
        if "scrubbed_entry" not in cells.get("text", ""):  # DAIC-WOZ silenced these for privacy.
            speaker, recording = cells.get("speaker", ""), cells.get("recording", "")
            entries.append(Entry(f"row {row}", start_s, stop_s, speaker, recording))
            texts.append(cells.get("text", ""))
    yield from _named(entries, texts) if len({e.speaker for e in entries}) == 1 else entries


def like_milliseconds(starts: np.ndarray, stops: np.ndarray) -> bool:
    """Whether times are whole numbers, and as seconds would make turns of many minutes."""
    whole = (np.r_[starts, stops] % 1 == 0).all()
    return bool(len(starts) > 1 and whole and np.median(stops - starts) >= 1000)


def _in_seconds(table: pd.DataFrame, column: str, path: Path) -> np.ndarray:
    header = next((h for h, name in table.attrs.get("headers", {}).items() if name == column), "")
    spelled = column_name(header).replace("_", "")
    in_ms = any(spelled == each.replace("_", "") for each in _spellings(_TIMES[column], _MS_UNITS))
    return seconds(table, column, path) / (1000 if in_ms else 1)


def _titled(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Name the columns of Audacity's labels, and of ELAN's export.

    Audacity writes start, stop and label. ELAN writes the tier, its participant, the start in up
    to three forms, the stop and the duration in the same forms, and the text.
    """
    table = table[table[0] != "\\"]  # Audacity's lines of frequencies.
    times = [name for name in table if all(map(is_time, table[name]))]
    if times[:2] == [0, 1]:
        columns = {"start": 0, "stop": 1, "speaker": 2}
    else:
        # A participant's code may be a number, but it is the same all through a tier.
        times = [
            n
            for n in times
            if n > 1 or table.groupby(0)[n].nunique().max() > 1 or n + 1 == times[-1]
        ]
        forms = (
            [n for n in times if re.search(mark, "".join(table[n]))] for mark in (":", "[.,]", "")
        )
        if not (form := next((form for form in forms if len(form) > 1), None)):
            raise PlanumError(f"{path} has no header. Add one that names start, stop and speaker.")
        columns = {"start": form[0], "stop": form[1], "speaker": 0, "text": table.columns[-1]}
    titled = table.reindex(columns=list(columns.values()), fill_value="")
    return titled.set_axis(list(columns), axis="columns")


_NUMBER = r"[+-]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[+-]?\d+)?"
# The names of the recording and the speaker may hold spaces and numbers, so the two fields between
# them, which are never numbers, anchor the rest.
_RTTM_TURN = re.compile(
    rf"SPEAKER (.+) \S+ ({_NUMBER}) ({_NUMBER})(?: [^\d\s]\S*){{2}} (.+?)"
    r"(?: (?:<NA>|\d*\.\d+)(?: \S+)?| \d+ \d+)",
    re.IGNORECASE,
)
_RTTM_OTHER = re.compile(
    r"$|;;|#|(SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU"
    r"|CB|A/P) "
)


def _rttm(path: Path) -> Iterator[Entry]:
    text = read_text(path)
    # A whole number after a name is a part of it, unless every line has that same confidence.
    if len(set(re.findall(r"(\S+)[ \t]+<NA>[ \t]*$", text, re.MULTILINE))) == 1:
        text = re.sub(r"[ \t][01](?=[ \t]+<NA>[ \t]*$)", " <NA>", text, flags=re.MULTILINE)
    for number, raw in enumerate(text.split("\n"), start=1):
        line = " ".join(raw.lstrip("\ufeff").split())
        if _RTTM_OTHER.match(line):
            continue
        if len(line) > 1000 or not (turn := _RTTM_TURN.fullmatch(line)):
            raise PlanumError(
                f"{path}, line {number}: found {line[:80]!r}, and expected "
                "'SPEAKER recording 1 start duration <NA> <NA> name <NA> <NA>'."
            )
        start_s, length_s = (float(time.replace(",", ".")) for time in turn.group(2, 3))
        yield Entry(f"line {number}", start_s, round(start_s + length_s, 9), turn[4], turn[1])


def _captions(path: Path) -> Iterator[Entry]:
    """WebVTT and SRT."""
    text = read_text(path)
    if _is_unpadded(text):
        text = re.sub(r"(:\d+\.)(\d+)", lambda time: time[1] + time[2].zfill(3), text)
        note("its milliseconds are not padded, as from Teams, so 2.90 was read as 2.090 s")
    cues, titles, texts = [], [], []
    title, in_cue = "", False
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if "-->" in line or (not in_cue and re.match(r"\d+:\d\d[:.,]\d", line)):
            begin, _, end = line.partition("-->")
            start_s, stop_s = _signed(begin.strip()), _signed((end.split() or [""])[0])
            if start_s is None or stop_s is None:
                raise PlanumError(
                    f"{path}, line {number}: found {line[:80]!r}, and expected times like "
                    "'00:01:02.500 --> 00:01:04.000'."
                )
            cues.append(Entry(f"line {number}", start_s, stop_s, ""))
            titles.append(title)
            texts.append("")
            title, in_cue = "", True
        elif not in_cue:
            title = line
        elif line:
            texts[-1] += f"{line}\n"
        elif texts[-1]:  # A blank line ends a cue, once it has some text.
            in_cue = False
    yield from _named(cues, texts, titles)


def _is_unpadded(captions: str) -> bool:
    """Teams has written each field as a bare number: 0:0:2.90 comes before 0:0:2.480."""
    times = " ".join(line for line in captions.split("\n") if "-->" in line)
    bare_field, in_ms, padded = (re.search(p, times) for p in (r":\d[:.]", r"\.\d{3}", r"[.:]0\d"))
    return bool(bare_field and in_ms and not padded)


def _signed(clock: str) -> float | None:
    time_s = clock_seconds(clock.replace("-", ""))
    return -time_s if time_s and "-" in clock else time_s


_BULLET = re.compile(r"[\x15\u2022](?:%[^\x15]*?_)?(\d+)_(\d+)-?[\x15\u2022]")


def _chat(path: Path) -> Iterator[Entry]:
    """Only main tiers count: the tiers below them repeat their times word by word."""
    text = read_text(path)
    if "@Begin" in text and "@End" not in text:
        raise PlanumError(f"{path} has no @End line, so it may be cut short.")
    utterances = re.findall(r"^\*([^:\n]+):(.*(?:\n[^*%@].*)*)", text, re.MULTILINE)
    untimed = 0
    for number, (speaker, words) in enumerate(utterances, start=1):
        bullets = _BULLET.findall(words)
        untimed += not bullets
        for start_ms, stop_ms in bullets:
            yield Entry(f"utterance {number}", int(start_ms) / 1000, int(stop_ms) / 1000, speaker)
    if untimed:
        note(f"{untimed} of {len(utterances)} utterances have no time, and are left out")


def _json(path: Path) -> Iterator[Entry]:
    """WhisperX and AWS Transcribe. A segment in which the speaker changes is read word by word."""
    document = json.loads(read_text(path))
    segments = document if isinstance(document, list) else _segments(document)
    if segments is None:
        raise PlanumError(
            f'{path} has no list of "segments", as WhisperX and AWS Transcribe write.'
        )
    entries: list[Entry] = []
    for number, segment in enumerate(segments, start=1):
        whole = _segment(f"segment {number}", segment)
        words = [_segment(whole.place, word) for word in segment.get("words") or ()]
        words = [word for word in words if word.speaker and not math.isnan(word.start_s)]
        by_word = len({word.speaker for word in words}) > bool(whole.speaker)
        for part in words if by_word else [whole]:
            if entries and (entries[-1].place, entries[-1].speaker) == (part.place, part.speaker):
                part = part._replace(start_s=entries.pop().start_s)
            entries.append(part)
    if any(entry.speaker for entry in entries):
        yield from entries
    else:
        yield from _named(entries, [str(segment.get("text", "")) for segment in segments])


def _segments(part: Any) -> list[Any] | None:
    """The list of segments, however deep it lies. Those of speakers' labels come first."""
    if isinstance(part, list):
        return [segment for each in part for segment in _segments(each) or ()] or None
    if not isinstance(part, dict):
        return None
    keys = ("results", "speaker_labels", "segments", "audio_segments")
    key = next((key for key in keys if part.get(key)), None)
    if key in keys[2:]:
        return part[key]
    return _segments(part.get(key))


def _segment(place: str, fields: Mapping[str, Any]) -> Entry:
    given = {key.lower().replace("_", ""): v for key, v in fields.items() if v is not None}

    def first(names: Sequence[str], default: Any) -> Any:
        return next((given[key] for n in names if (key := n.replace("_", "")) in given), default)

    start_s = float(first(["start", "start_time"], math.nan))
    stop_s = float(first(["end", "end_time", "stop"], math.nan))
    return Entry(place, start_s, stop_s, str(first([*_SPEAKER, "channel_label"], "")))


_PAUSES = ("sil", "silent", "silence", "<sil>", "sp", "pause")
Annotations = list[tuple[Entry, str]]


def _of_tiers(annotations: Annotations) -> Iterator[Entry]:
    """A tier per speaker, or one tier whose labels name the speakers. Entries name their tier."""
    spoken = [(entry, label) for entry, label in annotations if caseless(label) not in _PAUSES]
    of_names = [each for each in spoken if caseless(each[0].speaker) in ("speaker", "speakers")]
    entries, labels = [entry for entry, _ in spoken], [label for _, label in spoken]
    if len({entry.speaker for entry in entries}) > 1 and not of_names:
        yield from entries
    elif of_names or 1 < len(set(labels)) < min(len(labels), 10):
        yield from (entry._replace(speaker=label) for entry, label in of_names or spoken)
    else:
        yield from _named(entries, labels)


def _textgrid(path: Path) -> Iterator[Entry]:
    """Read by Praat itself. Its points have no length, and so are no turns."""
    import parselmouth

    listed = parselmouth.praat.call(parselmouth.read(str(path)), "List", False, 17, True, False)
    rows = re.findall(r"^(-?[\d.]+)\t(.*?)\t(.*?)\t(-?[\d.]+)$", listed, re.MULTILINE | re.DOTALL)
    annotations = []
    for start, tier, label, stop in rows:
        owner = re.sub(r" - (words|phones)$", "", tier)  # The Montreal Forced Aligner's.
        if label.strip() and start != stop:
            entry = Entry(f"tier {tier}, at {float(start):g} s", float(start), float(stop), owner)
            annotations.append((entry, label))
    return _of_tiers(annotations)


def _elan(path: Path) -> Iterator[Entry]:
    """Tiers that depend on another, such as translations, are skipped."""
    root = ElementTree.fromstring(bytes(read_bytes(path)))
    media = sorted(
        root.iter("MEDIA_DESCRIPTOR"), key=lambda m: "audio" not in m.get("MIME_TYPE", "")
    )
    origin_ms = float(media[0].get("TIME_ORIGIN", 0)) if media else 0
    slots_s = {
        slot.get("TIME_SLOT_ID"): (float(slot.get("TIME_VALUE", "nan")) + origin_ms) / 1000
        for slot in root.iter("TIME_SLOT")
    }
    annotations = []
    for tier in (tier for tier in root.iter("TIER") if not tier.get("PARENT_REF")):
        name = tier.get("TIER_ID", "")
        for number, mark in enumerate(tier.iter("ALIGNABLE_ANNOTATION"), start=1):
            start_s = slots_s.get(mark.get("TIME_SLOT_REF1"), math.nan)
            stop_s = slots_s.get(mark.get("TIME_SLOT_REF2"), math.nan)
            entry = Entry(f"tier {name}, annotation {number}", start_s, stop_s, name)
            annotations.append((entry, mark.findtext("ANNOTATION_VALUE", "")))
    return _of_tiers(annotations)


FORMATS: dict[str, tuple[str, Callable[[Path], Iterator[Entry]]]] = {
    ".rttm": ("RTTM", _rttm),
    ".textgrid": ("a TextGrid", _textgrid),
    ".eaf": ("an ELAN file", _elan),
    ".vtt": ("WebVTT", _captions),
    ".srt": ("SRT", _captions),
    ".cha": ("CHAT", _chat),
    ".json": ("the JSON of WhisperX or AWS Transcribe", _json),
    **dict.fromkeys([".csv", ".tsv", ".txt", ".xlsx"], ("a table of turns", _table)),
}
