"""Recordings that a manifest lists twice, under one name or as copies."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from planum.core.errors import Problems
from planum.io.cells import name_key
from planum.io.ledger import file_digest

#: Each kind of recording, and the columns that can tell two people apart within one file.
RECORDINGS = {
    "audio": ("speaker", "channel"),
    "tract": ("speaker",),
    "face": ("face_id",),
    "image": (),
    "bold": (),
    "ema": (),
}


def check_repeats(table: pd.DataFrame, path: Path, problems: Problems) -> None:
    """One recording in two rows would sit on both sides of a split, or count twice."""
    rows = table.to_dict("index")
    for column in (name for name in RECORDINGS if name in table):
        selectors = RECORDINGS[column]
        files = {row: Path(cells[column]) for row, cells in rows.items() if cells[column]}
        for group in _same_content(files):
            for first, second in combinations(group[:100], 2):
                a, b = rows[first], rows[second]
                one_person = a["subject"] == b["subject"]
                parts = (*selectors, "turns", "events") if one_person else selectors
                copied = a[column] != b[column]
                if (copied and one_person) or any(_differ(a, b, part) for part in parts):
                    continue
                found = f"is a copy of {files[first].name}" if copied else "is also"
                telling = " or ".join(selectors)
                problems.add(
                    f"{path.name}, row {second}: the {column} file {files[second].name} of subject "
                    f"{b['subject']} {found} in row {first}, under subject {a['subject']}. "
                    "List each recording once"
                    + (f", or give each person in it their own {telling}." if telling else ".")
                )
                break


def _differ(a: Mapping[Any, Any], b: Mapping[Any, Any], column: str) -> bool:
    """Whether two rows use different parts of a file. Without turns, a speaker selects nothing."""
    needed = (column, "turns") if column == "speaker" else (column,)
    given = all(row.get(name) for row in (a, b) for name in needed)
    return given and name_key(a[column]) != name_key(b[column])


def _same_content(files: Mapping[Any, Path]) -> Iterator[list[Any]]:
    """Groups of rows whose files are equal. A file is read in full only if all else matches."""
    # The headers of an Analyze study are all alike; the voxels are in the other file of the pair.
    data = dict(files)
    for row, file in files.items():
        if file.suffix == ".hdr" and file.with_suffix(".img").exists():
            data[row] = file.with_suffix(".img")
    for sized in alike(data, lambda row: data[row].stat().st_size):
        for sampled in alike(sized, lambda row: _digest(data[row], whole=False)):
            yield from alike(sampled, lambda row: _digest(data[row], whole=True))


def _digest(file: Path, *, whole: bool) -> Hashable:
    try:
        if whole:
            return file_digest(file)
        with file.open("rb") as content:
            content.seek(file.stat().st_size // 2)
            return content.read(4096)
    except OSError:  # A folder of scans, or a file whose own reader will say what is wrong.
        return file.resolve()


def alike(rows: Iterable[Any], key: Callable[[Any], Hashable]) -> list[list[Any]]:
    """The groups of two or more rows that share a key."""
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return [group for group in groups.values() if len(group) > 1]
