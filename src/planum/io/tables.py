"""Tables as spreadsheets save them: CSV, TSV and XLSX, with titles, gaps and any separator."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.atomic import atomic
from planum.io.cells import (
    MISSING,
    clean,
    escape_formula,
)
from planum.io.files import read_text, reading, suffix
from planum.io.headers import Aliases, Header
from planum.io.notes import note
from planum.io.workbooks import Rows, open_sheet

SEPARATORS = ",\t;|"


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
    return read_under(Path(path), Header(required, aliases), limits.TEXT_MB)


def read_headless(path: Path, is_value: Callable[[str], bool]) -> pd.DataFrame | None:
    """A text table with numbered columns, if it has no header: its first row has two values."""
    if suffix(path) not in (".txt", ".tsv", ".csv"):
        return None
    lines = enumerate(read_text(path).split("\n"), start=1)
    rows = {number: line.rstrip(" ") for number, line in lines if line.strip(f"{SEPARATORS} ")}
    first = next(iter(rows.values()), "")
    for separator in "\t;, ":
        if sum(is_value(cell.strip()) for cell in _cells(first, separator)) >= 2:
            cells = [list(map(clean, _cells(line, separator))) for line in rows.values()]
            columns = dict(enumerate(zip_longest(*cells, fillvalue="")))
            return pd.DataFrame(columns, list(rows), dtype=object)
    return None


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV atomically. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = frame.rename(columns=escape_formula)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [escape_formula(cell) for cell in frame.iloc[:, position].to_numpy(object)]
            safe.isetitem(position, np.array(cells, dtype=object))
    with atomic(Path(path)) as draft:
        safe.to_csv(draft, index=False, lineterminator="\n")


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _cells(line: str, separator: str) -> list[str]:
    """A line split on its own, since under a wrong separator a quote may never close."""
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))


def _separator(text: str, header: Header) -> str:
    """The one that best splits the header."""
    return max(
        SEPARATORS, key=lambda each: header.find(_cells(row, each) for row in _lines(text))[0]
    )


def read_under(path: Path, header: Header, limit: limits.Limit) -> pd.DataFrame:
    """`read_table`, for the columns that ``header`` wants."""
    if suffix(path) in (".xls", ".ods", ".numbers", ".sav"):
        raise PlanumError(f"{path} is in a format that is not read. Save it as XLSX or CSV.")
    with reading(path, "a table"):
        if suffix(path) in (".xlsx", ".xlsm"):
            with open_sheet(path, header) as rows:
                return _tabulate(path, rows, header)
        text = read_text(path, limit)
        separator = _separator(text, header)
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
    lines = list[str]()  # Those of the present row.
    taken = (lines.append(line) or line for line in _lines(text))  # type: ignore[func-returns-value]
    rows = csv.reader(taken, delimiter=separator, skipinitialspace=True)
    for number, row in enumerate(rows, start=1):
        if len(lines) > 1:
            if not _is_well_quoted(lines, separator):
                raise PlanumError(
                    f"{path}, row {number}: a quotation mark is left open, and swallows the rows "
                    "below it. Close or remove it."
                )
            note("some quoted cells have several lines, and each was read as one cell")
        lines.clear()
        yield row


def _is_well_quoted(lines: Sequence[str], separator: str) -> bool:
    """Whether a row is valid CSV, and none of its quotation marks stands alone, as for ditto."""
    try:
        row = next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return not any("\n" in cell and {cell[0], cell[-1]} <= {"\n", separator} for cell in row)


def _tabulate(path: Path, rows: Rows, header: Header) -> pd.DataFrame:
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
        record = [clean(row[at]) if at < len(row) else "" for at in columns.values()]
        if not MISSING.issuperset(record) and row != titles:
            records[number] = record
    table = pd.DataFrame(list(records.values()), list(records), list(columns), dtype=str)
    marks = {name: sorted(MISSING.intersection(table[name].unique()) - {""}) for name in table}
    table = table.mask(table.isin(MISSING), "")
    table.attrs["headers"] = {clean(titles[at]): name for name, at in reversed(columns.items())}
    table.attrs["marks"] = {name: found for name, found in marks.items() if found}
    return table
