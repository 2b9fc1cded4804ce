"""Values that stand for no value in a manifest: stray words, and codes such as -99."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError
from planum.io.cells import NO_NUMBER, is_number, listing, numbers
from planum.io.notes import note

_CODE = re.compile(r"-?(9+[6-9]|88+|77+|666+)|-[1789]")


def check_codes(labels: pd.Series, path: Path, target: str, query: str | None) -> None:
    """A code such as -99 would be a rating or a class. One that the query names is meant."""
    values = pd.to_numeric(labels, errors="coerce")
    if (values.isna() & (labels != "") & labels.notna()).any():  # Among words, any code stands out.
        values = values.fillna(0)
    named = [float(number) for number in re.findall(r"-?\d+", query or "")]
    if len(coded := values[_codes(values.to_numpy(float)) & ~values.isin(named)]):
        found = " and ".join(f"{code:g}" for code in coded.unique())
        raise PlanumError(
            f"{path.name}, row {listing(coded.index, 5)}: {target} is {found}, far from its other "
            "values, as a code for missing would be. Empty those cells. If a value is true, name "
            f"it in a query, as in data.query='{target} <= {coded.max():g}'."
        )


def type_covariates(
    table: pd.DataFrame, columns: Iterable[str], path: Path, target: str | None
) -> None:
    """Make floats of the columns of quantities. A stray word or a code in one is missing."""
    dropped = []
    for column in columns:
        cells = table[column]
        if (stray := _strays(cells)) is None:
            continue
        if stray.any() and column in (target, "original_label"):  # These are classes.
            continue
        table[column] = cells.mask(stray, "")
        try:
            values = numbers(table, column, path)
        except PlanumError as error:
            table[column] = cells
            note(f"{column} is read as text, since in {str(error).removeprefix(f'{path}, ')[:-1]}")
            continue
        if column != target:
            stray |= _codes(values)
        table[column] = np.where(stray, np.nan, values)
        lost = cells[table[column].isna() & (cells != "")]
        dropped += [f"{column} {cell!r} in row {row}" for row, cell in lost.items()]
    if dropped:
        note(f"these were read as missing: {listing(dropped, 6)}")


def _codes(values: np.ndarray) -> np.ndarray:
    """Which numbers are spelled like a code for missing, and lie far from all the others."""
    spelled = np.isin(values, [each for each in set(values) if _CODE.fullmatch(f"{each:.15g}")])
    rest = values[~spelled & ~np.isnan(values)]
    if not len(rest):
        return np.zeros(len(values), bool)
    far = np.abs(values) > 2.5 * max(np.abs(rest).max(), 1)
    below_a_scale = (rest.min() >= 0) & (values < 0) & (values < rest.min() - 6.5)
    return spelled & (far | below_a_scale)


def _strays(cells: pd.Series) -> pd.Series | None:
    """Which cells are words in a column of quantities. None if it is a column of names.

    Sites 1, 2 and 3a are names. Ages 31, 45, 28, 52 and "thirty" are quantities.
    """
    distinct = {cell for cell in cells.unique() if cell.lower() not in NO_NUMBER}
    words = {cell for cell in distinct if not is_number(cell)}
    n_numbers, stray = len(distinct - words), cells.isin(words)
    if not words:
        return stray if n_numbers or not any(cells) else None
    few_levels = n_numbers < 10 and stray.sum() > len(words) and cells.nunique() < len(cells) / 2
    lettered = n_numbers < 10 and all(re.fullmatch(r"\d[a-d]", word.lower()) for word in words)
    return stray if n_numbers > 2 * len(words) and not (few_levels or lettered) else None
