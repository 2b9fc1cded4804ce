"""Tables as spreadsheets save them: CSV, TSV and XLSX, with titles, gaps and any separator."""

import csv
import datetime
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice, zip_longest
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
from planum.io.files import decode, read_bytes, reading, suffix
from planum.io.notes import note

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
        ``attrs["headers"]`` maps each header as written to its name, and ``attrs["marks"]`` maps
        a name to the marks for missing in its column.
    """
    return _read(Path(path), _Header(required, aliases), limits.TEXT_MB)


def read_headless(path: Path, is_value: Callable[[str], bool]) -> pd.DataFrame | None:
    """A text table with numbered columns, if it has no header: its first row has two values."""
    if suffix(path) not in (".txt", ".tsv", ".csv"):
        return None
    with reading(path, "a table"):
        lines = decode(read_bytes(path), path).split("\n")
    rows = {number: line for number, line in enumerate(lines, start=1) if line.strip()}
    first = next(iter(rows.values()), "")
    for separator in ("\t", ";", ",", None):
        if sum(is_value(cell.strip()) for cell in first.split(separator)) >= 2:
            cells = [[_clean(cell) for cell in line.split(separator)] for line in rows.values()]
            columns = dict(enumerate(zip_longest(*cells, fillvalue="")))
            return pd.DataFrame(columns, list(rows), dtype=object)
    return None


def read_numbers(
    path: str | Path,
    wanted: Callable[[str], object],
    required: Sequence[str] = (),
    aliases: Aliases | None = None,
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """Read the ``wanted`` columns of a long table as floats; otherwise like `read_table`.

    Plain files are parsed by Arrow, which releases the GIL. Any other is parsed as in
    `read_table`, which is slower but names the row of a fault. A column called ``time`` may hold
    ``hh:mm:ss``, and columns of text are skipped, unless ``text`` names them.
    """
    path, header = Path(path), _Header(required, aliases, wanted)
    with reading(path, "a table"):
        frame = _read_with_arrow(path, header, text)
    if frame is None:
        table = _read(path, header, limits.RESAVED_TRACK_MB)
        columns = {
            name: (seconds if name == "time" else numbers)(table, name, path)
            for name in table
            if name not in text and (name in header.spellings or not _is_text(table[name]))
        }
        frame = pd.DataFrame(columns, index=table.index).join(table.filter(text).replace("", None))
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
    return unicodedata.normalize("NFC", cell)


class _Header:
    """Finds the header among a table's first rows, and names the ``wanted`` columns."""

    def __init__(
        self,
        required: Sequence[str],
        aliases: Aliases | None,
        wanted: Callable[[str], object] = lambda name: True,
    ) -> None:
        self.required, self.wanted = required, wanted
        others = {**dict.fromkeys(required, ()), **(aliases or {})}
        self.others = {n: [each] if isinstance(each, str) else each for n, each in others.items()}
        self.spellings = {n: list(map(_bare, [n, *each])) for n, each in self.others.items()}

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
        """Each wanted column's position. Of alike names, all but the one meant get a number."""
        row = list(map(_clean, row))
        names, bare = [column_name(cell) for cell in row], [_bare(cell) for cell in row]
        for name, spellings in self.spellings.items():
            found = next((spelling for spelling in spellings if spelling in bare), None)
            if not (alike := [at for at, each in enumerate(bare) if each == found]):
                continue
            twins = [row[at] for at in alike]
            exact = next((each for each in (*self.others[name], name) if each in twins), None)
            meant = [at for at in alike if row[at] == exact] or [
                at for at in alike if names[at] == name
            ]
            if len(meant := meant or alike) > 1:
                raise PlanumError(f"{place}: two columns are called {name}. Rename one.")
            for at in alike:
                names[at] = f"{name}_{at + 1}" if names[at] == name else names[at]
            names[meant[0]] = name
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
        content = read_bytes(path, limit)
        text = decode(content, None if b"\0" in content else path)
        if "\0" in text:
            raise PlanumError(f"{path} is not a text table. Save it as CSV (UTF-8) or XLSX.")
        separator = header.separator(text)
        if _has_bare_decimal_commas(text):
            text, separator = text.replace(", ", ";"), ";"
        table = _tabulate(path, lambda: _csv_rows(path, text, separator), header)
    if separator == ";":  # Spreadsheets choose semicolons where the comma marks decimals.
        table.attrs["decimal_mark"] = ","
    return table


def _has_bare_decimal_commas(text: str) -> bool:
    """OpenFace, where the comma marks decimals, parts its cells by a comma and a space."""
    header, *rows = islice(_lines(text or "\n"), 10)
    width = header.count(",")
    spaced = all(line.count(", ") == width > 0 and ";" not in line for line in (header, *rows))
    return spaced and any(re.search(r", -?\d+,\d", row) for row in rows)


def _csv_rows(path: Path, text: str, separator: str) -> Iterator[list[str]]:
    width, lines = 0, list[str]()  # The lines of the present row.
    taken = (lines.append(line) or line for line in _lines(text))  # type: ignore[func-returns-value]
    rows = csv.reader(taken, delimiter=separator, skipinitialspace=True)
    for number, row in enumerate(rows, start=1):
        width = max(width, len(row))
        below = [line for cell in row for line in cell.split("\n")[1:]] if len(lines) > 1 else []
        if any(line.count(separator) >= max(width - 1, 1) for line in below):
            if not _is_well_quoted(lines, separator):
                raise PlanumError(
                    f"{path}, row {number}: a quotation mark is left open, and swallows the rows "
                    "below it. Close or remove it."
                )
            note(f"row {number} has a quoted cell of several lines, which was read as one cell")
        lines.clear()
        yield row


def _is_well_quoted(lines: Sequence[str], separator: str) -> bool:
    """Whether a row is valid CSV, and none of its quotation marks stands alone, as for ditto."""
    try:
        row = next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return not any("\n" in cell and cell[0] in f"\n{separator}" for cell in row)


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
                "Put quotation marks around a cell that holds the separator. If the numbers have "
                "decimal commas, part the cells by semicolons."
            )
        record = [_clean(row[at]) if at < len(row) else "" for at in columns.values()]
        if not MISSING.issuperset(record) and row != titles:
            records[number] = record
    table = pd.DataFrame(list(records.values()), list(records), list(columns), dtype=str)
    marks = {name: sorted(MISSING.intersection(table[name].unique()) - {""}) for name in table}
    table = table.mask(table.isin(MISSING), "")
    table.attrs["headers"] = {_clean(titles[at]): name for name, at in reversed(columns.items())}
    table.attrs["marks"] = {name: found for name, found in marks.items() if found}
    return table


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
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        if "s" in re.sub(r"\[\$.*?\]", "", cell.number_format.lower()):
            return str(value.total_seconds())
        # Excel takes a typed 0:05 for five minutes. What it shows is what its CSV would hold.
        minutes, rest = divmod(round(value.total_seconds()), 60)
        return f"{value} shown as h:mm" if rest else f"{minutes // 60}:{minutes % 60:02d}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if type(value) in (int, float) and value == int(value):
        padded = set(cell.number_format) == {"0"}  # The format "000" shows 7 as 007.
        return str(int(value)).zfill(len(cell.number_format) if padded else 0)
    return "" if value is None else str(value)


def _read_with_arrow(path: Path, header: _Header, text: Sequence[str]) -> pd.DataFrame | None:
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
    numeric = [key for key, name in keys.items() if name not in text]
    if len(numeric) < 2:
        return None
    names = [f"f{position}" for position in range(len(titles))]
    read = pyarrow.csv.ReadOptions(use_threads=False, skip_rows=1, column_names=names)
    parse = pyarrow.csv.ParseOptions(
        delimiter=separator, quote_char=False, ignore_empty_lines=False
    )
    convert = pyarrow.csv.ConvertOptions(
        include_columns=list(keys),
        column_types={key: pa.float64() if key in numeric else pa.string() for key in keys},
        null_values=list(MISSING),
        strings_can_be_null=True,
    )
    batches, n_rows = [], 0
    try:
        with pa.input_stream(path) as stream:
            for batch in pyarrow.csv.open_csv(stream, read, parse, convert):
                n_rows += batch.num_rows
                limits.TABLE_ROWS.check(n_rows, path)
                limits.TABLE_CELLS.check(n_rows * len(keys), path)
                batches.append(batch)
    except pa.ArrowInvalid:
        return None
    if not batches:
        return None
    table, rows = pa.Table.from_batches(batches), range(2, n_rows + 2)
    values = [batch.select(numeric).to_tensor(null_to_nan=True).to_numpy() for batch in batches]
    frame = pd.DataFrame(np.concatenate(values), rows, [keys[key] for key in numeric])
    return frame.assign(**{keys[key]: table[key].to_numpy() for key in keys if key not in numeric})
