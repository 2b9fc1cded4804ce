"""Values that stand for no value in a manifest: stray words, and codes such as -99."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError
from planum.io.cells import NO_NUMBER, is_number, listing, numbers
from planum.io.notes import note

_CODE = re.compile(r"-?(9+[6-9]|99+\.9+|88+|77+|666+)|-[1789]")
# Punctuation alone, a spreadsheet's error in any language, and the spellings of "not available".
_NO_CLASS = re.compile(
    r"[-_.?/\u2013\u2014]*|#[^\W\d][\w/]*[!?]|#n/?[a-z]|n\W+a\W*|na_\w+_"
    r"|missing|[(<\[](null|missing|blank|empty)[)>\]]",
    re.IGNORECASE,
)
# Among numbers these too are missing. As classes they may be "non-depressed" or "non-responder".
_NO_ANSWER = re.compile(r"(?i)(null|n\W?[dkr]|[dk]\W?[ka]|unk|tb[cd]|refused|not \w+)\W?")
_QUANTITY = r"\d+([.,]\d+)? ?[^\W\d]*"


def without_marks(classes: pd.Series) -> pd.Series:
    """Empty the cells that name no class. Beside a plus, a dash names one."""
    signed = classes.str.contains("+", regex=False).any()
    marks = [c for c in classes.unique() if _NO_CLASS.fullmatch(c) and not (signed and "-" in c)]
    return classes.mask(classes.isin(marks), "")


def check_na(labels: pd.Series, marks: Mapping[str, list[str]], path: Path, column: str) -> None:
    """R writes NA for missing, but it also stands for negative affect, among other things."""
    if [name for name, found in marks.items() if "NA" in found] != [column]:
        return
    absent, sizes = labels[labels == ""], labels[labels != ""].value_counts()
    if len(sizes) and len(absent) >= max(2, sizes.min() / 2):
        raise PlanumError(
            f"{path.name}, row {listing(absent.index, 5)}: {column} is 'NA' or empty in "
            f"{len(absent)} of {len(labels)} rows, and 'NA' counts as missing. If it is a class, "
            f"rename it. If not, leave those rows out with \"data.query={column} != ''\"."
        )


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
    # Such as -1 on a scale from 0, or 9 on one from 1 to 4.
    spelled = _spelled_as_code(values.to_numpy(float)) | (values == 9)
    low, high = values[~spelled].min(), values[~spelled].max()
    apart = ((values < 0) & (low >= 0)) | (values - high > 1.2 * (high - low))
    odd = values[spelled & apart & ~values.isin(named)].unique()
    if len(odd) and high > low:
        found = listing(f"{value:g}" for value in odd)
        note(f"{target} is {found} in some rows. If that is a code for missing, empty them")


def type_covariates(
    table: pd.DataFrame, columns: Iterable[str], path: Path, target: str | None
) -> None:
    """Make floats of the columns of quantities. A stray word or a code in one is missing."""
    dropped = []
    for column in columns:
        cells = table[column]
        if (stray := _strays(cells)) is None:
            if "NA" in table.attrs["marks"].get(column, ()):
                dropped.append(f"{column} 'NA'")
            if column != target and cells[cells != ""].str.fullmatch(_QUANTITY).mean() > 0.5:
                words = (cell for cell in cells.unique() if cell and not is_number(cell))
                note(f"{column} is read as names and not numbers, since it has {listing(words, 3)}")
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


def _spelled_as_code(values: np.ndarray) -> np.ndarray:
    return np.isin(values, [each for each in set(values) if _CODE.fullmatch(f"{each:.15g}")])


def _codes(values: np.ndarray) -> np.ndarray:
    """Which numbers are spelled like a code for missing, and lie far from all the others."""
    spelled = _spelled_as_code(values)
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
    strays = {cell for cell in distinct if not is_number(cell)}
    words = {c for c in strays if not (_NO_CLASS.fullmatch(c) or _NO_ANSWER.fullmatch(c))}
    n_numbers, stray = len(distinct - strays), cells.isin(strays)
    if not words:
        return stray if n_numbers or not any(cells) else None
    repeated = cells.isin(words).sum() > len(words)
    few_levels = n_numbers < 10 and repeated and cells.nunique() < len(cells) / 2
    lettered = n_numbers < 10 and all(re.fullmatch(r"\d[a-d]", word.lower()) for word in words)
    return stray if n_numbers > 2 * len(words) and not (few_levels or lettered) else None
