"""What a table's cells mean: names, numbers and times, as people and spreadsheets write them."""

import re
import string
import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError

#: What spreadsheets, R, pandas, Stata, SAS, SPSS, MATLAB, Praat, Weka and databases write.
MISSING = frozenset(
    {"", "n/a", "N/A", "N/a", "NA", "n.a.", "N.A.", "#N/A", "#NA", "<NA>", "NaN", "nan", "NAN"}
    | {"NaT", "NULL", "null", "\\N", "#NULL!", "<missing>", "<undefined>", "--undefined--", "?"}
    | {".", "._", *(f".{letter}" for letter in string.ascii_letters)}
)
#: In lower case. These are missing among numbers, while elsewhere they may be names.
NO_NUMBER = frozenset(["", "-", "--", "\u2013", "\u2014", "na", "none", "missing", "unknown"])

# A number for each decimal mark. The other mark, a space or an apostrophe may group thousands.
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_TYPOGRAPHY = str.maketrans("\u2212\u2019", "-'")
# A dash that joins or parts two words is no sign.
_MINUS = re.compile(r"[-\u2013\u2212](?=\s*($|[)\]]))|(?<=\w)[-\u2013\u2212](?=[\s_])")
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_CLOCK = re.compile(r"(?:(\d{1,3}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]?\d(?:[.,]\d+)?)", re.ASCII)


def clean(cell: str) -> str:
    """Without padding, or the apostrophe of `escape_formula`."""
    cell = cell.strip().strip("\ufeff\u200b")
    if cell.startswith("'") and _FORMULA.match(cell):
        cell = cell[1:].strip()
    return unicodedata.normalize("NFC", cell)


def escape_formula(cell: object) -> object:
    """Text that a spreadsheet would run gets a leading apostrophe."""
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not is_number(cell)
    return f"'{cell}" if risky else cell


def column_name(header: str) -> str:
    """A header in lower_snake: "bprs_total" for "BPRS Total", and "panss_minus" for "PANSS-"."""
    name = unicodedata.normalize("NFC", header).lower().replace("+", " plus ")
    name = _MINUS.sub(" minus ", name)
    return re.sub(r"[\W_]+", "_", name).strip("_")


def find_column(table: pd.DataFrame, header: str) -> str:
    """The name of the column that a user means. Among alike headers, the exact one wins."""
    name = table.attrs.get("headers", {}).get(header)
    return name if name in table else column_name(header)


def caseless(text: str) -> str:
    """A name without case or spaces, for comparing."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    """A key for comparing names. It ignores case and spaces, and takes 007 and 7.0 for 7."""
    whole = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", name)
    return whole[1] if whole else caseless(name).rstrip(".")


def listing(names: Iterable[object], most: int = 12) -> str:
    """The first ``most`` names, joined by commas for a message."""
    shown = [str(name)[:40] for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def is_number(cell: str) -> bool:
    return bool(_readings(cell))


def is_time(cell: str) -> bool:
    return is_number(cell) or clock_seconds(cell) is not None


def clock_seconds(text: str) -> float | None:
    """The seconds in ``hh:mm:ss`` or ``mm:ss``, with any decimals; None for other text."""
    if not (clock := _CLOCK.fullmatch(text)):
        return None
    hours, minutes, rest = clock.groups("0")
    return round(3600 * int(hours) + 60 * int(minutes) + float(rest.replace(",", ".")), 9)


def numbers(table: pd.DataFrame, column: str, path: str | Path) -> np.ndarray:
    """A column of `read_table` as floats, NaN where empty. Decimal commas are understood."""
    return _convert(table, column, path, clock=False)


def seconds(table: pd.DataFrame, column: str, path: str | Path) -> np.ndarray:
    """A column of times, as seconds or ``hh:mm:ss``, in seconds. NaN where empty."""
    return _convert(table, column, path, clock=True)


def _convert(table: pd.DataFrame, column: str, path: str | Path, *, clock: bool) -> np.ndarray:
    if column not in table:
        raise PlanumError(f"{path} has no {column} column. It has: {listing(table.columns)}.")
    codes, cells = pd.factorize(table[column].to_numpy(object))
    values = np.full(len(cells), np.nan)
    usual_mark = cache(lambda: _decimal_mark(cells) or _decimal_mark(table.to_numpy().ravel()))

    def refuse(code: int, cause: str) -> PlanumError:
        row = table.index[np.argmax(codes == code)]
        return PlanumError(f"{path}, row {row}: {column} is {cells[code][:40]!r}, {cause}")

    for code, cell in enumerate(cells):
        if cell.lower() in NO_NUMBER:
            continue
        if clock and (time_s := clock_seconds(cell)) is not None:
            values[code] = time_s
            continue
        readings = _readings(cell)
        if len(set(readings.values())) > 1:
            mark = usual_mark() or ("." if "." in cell else table.attrs.get("decimal_mark"))
            if not mark:
                raise refuse(
                    code,
                    f"which may be {readings[',']:g} or {readings['.']:g}. "
                    "Write it with a decimal point and no mark for thousands.",
                )
            values[code] = readings[mark]
        elif readings:
            values[code] = next(iter(readings.values()))
        else:
            expected = "seconds or hh:mm:ss" if clock else "a number"
            raise refuse(code, f"where {expected} was expected. Correct it, or leave it empty.")
    return values[codes]


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes sense of it: two for "1,234"."""
    cell = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY)
    values = {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", cell).replace(",", "."))
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(cell)
    }
    return {mark: value for mark, value in values.items() if abs(value) < np.inf}


def _decimal_mark(cells: Iterable[object]) -> str | None:
    """The mark of the first cell that can be read in only one way."""
    readings = (_readings(cell) for cell in cells if isinstance(cell, str))
    return next((next(iter(marks)) for marks in readings if len(marks) == 1), None)
