"""Tables as spreadsheets save them: CSV, TSV and XLSX, with titles, gaps and any separator."""

import csv
import datetime
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.atomic import atomic
from planum.io.cells import MISSING, column_name, is_number, listing, numbers, seconds
from planum.io.files import decode, read_text, reading, suffix

Aliases = Mapping[str, str | Sequence[str]]

_HEADER_WITHIN_ROWS = 30
_SEPARATORS = ",\t;|"
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def read_table(
    path: str | Path, required: Sequence[str] = (), aliases: Aliases | None = None
) -> pd.DataFrame:
    """Read a table as stripped text, with "" for what is missing.

    Parameters
    ----------
    required
        Columns that must exist. They also tell the header from a title above it.
    aliases
        Our column names, each mapped to other names that it may go by, best first.

    Returns
    -------
    pandas.DataFrame
        Headers are in lower_snake, and the index is the row number that a spreadsheet shows.
    """
    return _read(Path(path), _Header(required, aliases), limits.TEXT_MB)


def read_numbers(
    path: str | Path,
    wanted: Callable[[str], object],
    required: Sequence[str] = (),
    aliases: Aliases | None = None,
) -> pd.DataFrame:
    """Read the ``wanted`` columns of a long table as floats; otherwise like `read_table`.

    Plain files are parsed by Arrow, which releases the GIL. Any other is parsed as in
    `read_table`, which is slower but names the row of a fault. A column called ``time`` may hold
    ``hh:mm:ss``, and columns of text are skipped.
    """
    path, header = Path(path), _Header(required, aliases, wanted)
    with reading(path, "a table"):
        frame = _read_with_arrow(path, header)
    if frame is None:
        table = _read(path, header, limits.RESAVED_TRACK_MB)
        columns = {
            name: (seconds if name == "time" else numbers)(table, name, path)
            for name in table
            if name in header.spellings or not _is_text(table[name])
        }
        frame = pd.DataFrame(columns, index=table.index)
    return frame.dropna(how="all")


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV atomically. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = frame.rename(columns=_escape_formula)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [_escape_formula(cell) for cell in frame.iloc[:, position].to_numpy(object)]
            safe.isetitem(position, np.array(cells, dtype=object))
    with atomic(Path(path)) as draft:
        safe.to_csv(draft, index=False, lineterminator="\n")


def _is_text(column: pd.Series) -> bool:
    return any(column) and not any(map(is_number, column.unique()))


def _escape_formula(cell: Any) -> Any:
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not is_number(cell)
    return f"'{cell}" if risky else cell


def _clean(cell: str) -> str:
    cell = cell.strip().strip("\ufeff\u200b")
    if cell.startswith("'") and _FORMULA.match(cell):
        cell = cell[1:].strip()
    return "" if cell in MISSING else unicodedata.normalize("NFC", cell)


class _Header:
    """Finds the header among a table's first rows, and names the ``wanted`` columns."""

    def __init__(
        self,
        required: Sequence[str],
        aliases: Aliases | None,
        wanted: Callable[[str], object] = lambda name: True,
    ) -> None:
        self.required, self.wanted = required, wanted
        self.spellings = {
            name: [_bare(each) for each in (name, *([other] if isinstance(other, str) else other))]
            for name, other in {**dict.fromkeys(required, ()), **(aliases or {})}.items()
        }

    def likeness(self, row: Sequence[str]) -> tuple[int, int]:
        """How many required columns a row names, then how many words it holds."""
        words = {_bare(cell) for cell in row if any(map(str.isalpha, cell))}
        return sum(not words.isdisjoint(self.spellings[n]) for n in self.required), len(words)

    def find(self, rows: Iterable[Sequence[str]]) -> tuple[tuple[int, int], int]:
        """The likeness and position of the first row that is most like a header."""
        scores = [self.likeness(row) for row in islice(rows, _HEADER_WITHIN_ROWS)] or [(0, 0)]
        return max(scores), scores.index(max(scores))

    def separator(self, text: str) -> str:
        return max(_SEPARATORS, key=lambda separator: self.find(_peek(text, separator))[0])

    def columns(self, row: Sequence[str], place: str) -> dict[str, int]:
        """Each wanted column's position. A repeated name that we do not rely on gets a number."""
        names, bare = [column_name(cell) for cell in row], [_bare(cell) for cell in row]
        for name, spellings in self.spellings.items():
            found = next((spelling for spelling in spellings if spelling in bare), None)
            if found and bare.count(found) > 1:
                raise PlanumError(f"{place}: two columns are called {name}. Rename one.")
            if found:
                names[bare.index(found)] = name
        if absent := [name for name in self.required if name not in names]:
            raise PlanumError(
                f"{place}: the header has no {' or '.join(absent)} column. "
                f"It has: {listing(filter(None, names)) or 'no names'}."
            )
        columns: dict[str, int] = {}
        for position, name in enumerate(names):
            if name:
                columns[f"{name}_{position + 1}" if name in columns else name] = position
        return {name: position for name, position in columns.items() if self.wanted(name)}


def _bare(header: str) -> str:
    return column_name(header).replace("_", "")


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _split(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)


def _peek(text: str, separator: str) -> Iterator[list[str]]:
    """Each line split on its own, since under a wrong separator a quote may never close."""
    return (next(_split(line[:100_000], separator), []) for line in _lines(text))


def _read(path: Path, header: _Header, limit: limits.Limit) -> pd.DataFrame:
    if suffix(path) in (".xls", ".ods", ".numbers", ".sav"):
        raise PlanumError(f"{path} is in a format that is not read. Save it as XLSX or CSV.")
    with reading(path, "a table"):
        if suffix(path) in (".xlsx", ".xlsm"):
            return _read_workbook(path, header)
        text = read_text(path, limit)
        if "\0" in text:
            raise PlanumError(f"{path} is not a text table. Save it as CSV (UTF-8) or XLSX.")
        separator = header.separator(text)
        table = _tabulate(path, lambda: _csv_rows(path, text, separator), header)
    if separator == ";":  # Spreadsheets choose semicolons where the comma marks decimals.
        table.attrs["decimal_mark"] = ","
    return table


def _csv_rows(path: Path, text: str, separator: str) -> Iterator[list[str]]:
    width = 0
    for number, row in enumerate(_split(text, separator), start=1):
        width = max(width, len(row))
        if "\n" in "".join(row) and any(
            line.count(separator) >= max(width - 1, 1)
            for cell in row
            for line in cell.split("\n")[1:]
        ):
            raise PlanumError(
                f"{path}, row {number}: a quotation mark is left open, and swallows the rows "
                "below it. Close or remove it."
            )
        yield row


def _tabulate(path: Path, rows: Callable[[], Iterator[list[str]]], header: _Header) -> pd.DataFrame:
    _, top = header.find(rows())
    body = islice(rows(), top, None)
    titles = next(body, [])
    columns = header.columns(titles, f"{path}, row {top + 1}")
    records: dict[int, list[str]] = {}
    for number, row in enumerate(body, start=top + 2):
        limits.TABLE_ROWS.check(number, path)
        limits.TABLE_CELLS.check(len(records) * len(columns), path)
        if "".join(row[len(titles) :]).strip():
            raise PlanumError(
                f"{path}, row {number}: it has {len(row)} cells, and the header has {len(titles)}. "
                "Put quotation marks around a cell that holds the separator."
            )
        record = [_clean(row[at]) if at < len(row) else "" for at in columns.values()]
        if any(record) and row != titles:
            records[number] = record
    return pd.DataFrame(list(records.values()), list(records), list(columns), dtype=str)


def _read_workbook(path: Path, header: _Header) -> pd.DataFrame:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limits.TEXT_MB.check(unpacked / 1e6, f"{path}, unpacked,")
    with (
        warnings.catch_warnings(action="ignore"),  # About styles and validation rules.
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        scores = [header.find(_sheet_rows(sheet))[0] for sheet in sheets]
        best = max(scores)
        if best[0] and scores.count(best) > 1:
            alike = [s.title for s, score in zip(sheets, scores, strict=True) if score == best]
            raise PlanumError(
                f"{path}: the sheets {listing(alike)} each look like the table. "
                "Join them, or hide all but one."
            )
        sheet = sheets[scores.index(best)]
        return _tabulate(path, lambda: _sheet_rows(sheet), header)


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs record a wrong extent, which would drop rows.
    return ([_cell_text(cell) for cell in row] for row in sheet.iter_rows())


def _cell_text(cell: Any) -> str:
    """A workbook's cell as text. Durations become seconds, and leading zeros are kept."""
    value = cell.value
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if type(value) in (int, float) and value == int(value):
        padded = set(cell.number_format) == {"0"}  # The format "000" shows 7 as 007.
        return str(int(value)).zfill(len(cell.number_format) if padded else 0)
    return "" if value is None else str(value)


def _read_with_arrow(path: Path, header: _Header) -> pd.DataFrame | None:
    """The table if its header comes first and its wanted cells are plain numbers, else None."""
    limits.TRACK_MB.check(path.stat().st_size / 1e6, path)
    if suffix(path) not in (".csv", ".tsv", ".txt"):
        return None
    with pa.input_stream(path) as stream:
        first_line = decode(stream.read(1 << 16)).partition("\n")[0]
    separator = max(_SEPARATORS, key=first_line.count)
    titles = next(_split(first_line, separator), [])
    try:
        columns = header.columns(titles, str(path))
    except PlanumError:
        return None
    keys = {f"f{position}": name for name, position in columns.items()}
    if len(keys) < 2:
        return None
    names = [f"f{position}" for position in range(len(titles))]
    read = pyarrow.csv.ReadOptions(use_threads=False, skip_rows=1, column_names=names)
    parse = pyarrow.csv.ParseOptions(
        delimiter=separator, quote_char=False, ignore_empty_lines=False
    )
    convert = pyarrow.csv.ConvertOptions(
        include_columns=list(keys),
        column_types=dict.fromkeys(keys, pa.float64()),
        null_values=list(MISSING),
    )
    batches, n_rows = [], 0
    try:
        with pa.input_stream(path) as stream:
            for batch in pyarrow.csv.open_csv(stream, read, parse, convert):
                n_rows += batch.num_rows
                limits.TABLE_ROWS.check(n_rows, path)
                limits.TABLE_CELLS.check(n_rows * len(keys), path)
                batches.append(batch.to_tensor(null_to_nan=True).to_numpy())
    except pa.ArrowInvalid:
        return None
    if not batches:
        return None
    return pd.DataFrame(np.concatenate(batches), range(2, n_rows + 2), list(keys.values()))
