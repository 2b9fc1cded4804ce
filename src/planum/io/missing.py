"""Values that stand for no value in a manifest: stray words, and codes such as -99."""

import re

import numpy as np
import pandas as pd

from planum.io.cells import NO_NUMBER, is_number

_CODE = re.compile(r"-?(9+[6-9]|88+|77+|666+)|-[1789]")


def codes(values: np.ndarray) -> np.ndarray:
    """Which numbers are spelled like a code for missing, and lie far from all the others."""
    spelled = np.array([bool(_CODE.fullmatch(f"{value:.15g}")) for value in values], bool)
    rest = values[~spelled & ~np.isnan(values)]
    if not len(rest):
        return np.zeros(len(values), bool)
    far = np.abs(values) > 2.5 * max(np.abs(rest).max(), 1)
    below_a_scale = (rest.min() >= 0) & (values < 0) & (values < rest.min() - 6.5)
    return spelled & (far | below_a_scale)


def strays(cells: pd.Series) -> pd.Series | None:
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
