"""Turns in a table: typed by hand, or saved by Audacity, ELAN, Whisper or DAIC-WOZ."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError
from planum.io.cells import column_name, is_time, listing, seconds
from planum.io.notes import note
from planum.io.speakers import Entry, named
from planum.io.tables import read_headless, read_table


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
SPEAKER_COLUMNS = [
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
    "speaker": [*SPEAKER_COLUMNS, "tier"],
    "recording": ["recording_id", "file", "file_id", "filename", "uri", "audio"],
    "text": ["value", "transcript", "utterance", "annotation"],
    "confidence": [],
}


def read_turn_table(path: Path) -> Iterator[Entry]:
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
    unitless = bare is not None or set(table) == {"start", "stop", "text"}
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
    yield from named(path, entries, texts) if len({e.speaker for e in entries}) == 1 else entries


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
        # The label may hold words too, and spaces may have parted a name such as "Speaker 1".
        label = table.loc[:, 2:].agg(" ".join, axis="columns").str.strip() if 2 in table else ""
        worded = 2 in table and table[2].str.contains(":").mean() > 0.5
        table = table.assign(text=label, speaker="" if worded else table.get(2, ""))
        return table.rename(columns={0: "start", 1: "stop"})[["start", "stop", "speaker", "text"]]
    # A participant's code may be a number, but it is the same all through a tier.
    if times[:1] == [1] and len(times) > 2 and table.groupby(0)[1].nunique().max() == 1:
        times = times[1:]
    forms = ([n for n in times if re.search(m, "".join(table[n]))] for m in (":", "[.,]", ""))
    if not (form := next((form for form in forms if len(form) > 1), None)):
        raise PlanumError(f"{path} has no header. Add one that names start, stop and speaker.")
    columns = {"start": form[0], "stop": form[1], "speaker": 0, "text": table.columns[-1]}
    return table[list(columns.values())].set_axis(list(columns), axis="columns")
