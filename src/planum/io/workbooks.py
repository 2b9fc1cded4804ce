"""Excel's workbooks, as the text that they show."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.cells import listing
from planum.io.headers import Header

#: Gives a table's rows from the top, each time that it is called.
Rows = Callable[[], Iterator[list[str]]]


@contextmanager
def open_sheet(path: Path, header: Header) -> Iterator[Rows]:
    """The rows of the visible sheet that is most like the table."""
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
        yield lambda: _sheet_rows(sheet)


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
