"""One parser for each format of turns. `planum.io.turns` checks what they yield."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from planum.core.errors import PlanumError
from planum.io.cells import caseless, clock_seconds
from planum.io.files import read_bytes, read_text
from planum.io.notes import note
from planum.io.speakers import Entry, named
from planum.io.turn_tables import SPEAKER_COLUMNS, read_turn_table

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
    cues, titles, texts, settings = [], [], [], []
    title, remark, in_cue = "", "", False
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
            settings.append(" ".join([*end.split()[1:], remark]))
            title, in_cue = "", True
        elif not in_cue:
            # A NOTE holds until the next. One with a decimal gives a confidence, and no speaker.
            if "NOTE" in (line[:4], title) and not re.search(r"\d\.\d", line):
                remark = line
            title = line
        elif line:
            texts[-1] += f"{line}\n"
        elif texts[-1]:  # A blank line ends a cue, once it has some text.
            in_cue = False
    yield from named(path, cues, texts, titles, settings)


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


_WHO = re.compile(r"(speaker|spk|talker|person|participant|voice)(id|name|tag|index|n\w{1,5})?$")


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
        yield from named(path, entries, [str(segment.get("text", "")) for segment in segments])


def _segments(part: Any) -> list[Any] | None:
    """The list of segments, however deep it lies. Those of speakers' labels come first."""
    if isinstance(part, list):
        return [segment for each in part for segment in _segments(each) or ()] or None
    if not isinstance(part, dict):
        return None
    keys = ("results", "speaker_labels", "segments", "audio_segments", "utterances", "diarization")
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
    alike = [key for key in given if _WHO.search(key)]
    speaker = first([*SPEAKER_COLUMNS, *alike, "channel_label", "channel", "label", "name"], "")
    return Entry(place, start_s, stop_s, str(speaker))


_PAUSES = ("sil", "silent", "silence", "<sil>", "sp", "pause")
Annotations = list[tuple[Entry, str]]


def _of_tiers(path: Path, annotations: Annotations) -> Iterator[Entry]:
    """A tier per speaker, or one tier whose labels name the speakers. Entries name their tier."""
    spoken = [(entry, label) for entry, label in annotations if caseless(label) not in _PAUSES]
    of_names = [each for each in spoken if caseless(each[0].speaker) in ("speaker", "speakers")]
    entries, labels = [entry for entry, _ in spoken], [label for _, label in spoken]
    if len({entry.speaker for entry in entries}) > 1 and not of_names:
        yield from entries
    elif of_names or 1 < len(set(labels)) < min(len(labels), 10):
        yield from (entry._replace(speaker=label) for entry, label in of_names or spoken)
    else:
        yield from named(path, entries, labels)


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
    return _of_tiers(path, annotations)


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
    return _of_tiers(path, annotations)


FORMATS: dict[str, tuple[str, Callable[[Path], Iterator[Entry]]]] = {
    ".rttm": ("RTTM", _rttm),
    ".textgrid": ("a TextGrid", _textgrid),
    ".eaf": ("an ELAN file", _elan),
    ".vtt": ("WebVTT", _captions),
    ".srt": ("SRT", _captions),
    ".cha": ("CHAT", _chat),
    ".json": ("the JSON of WhisperX or AWS Transcribe", _json),
    **dict.fromkeys([".csv", ".tsv", ".txt", ".xlsx"], ("a table of turns", read_turn_table)),
}
