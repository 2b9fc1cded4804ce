"""Manifest columns as numbers, for confound baselines and for regressing out."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError
from planum.core.spec import Storable

log = logging.getLogger(__name__)

_LARGEST_CODE, _PEOPLE_PER_CODE = 12, 4
# The usual names of covariates. A category's numbers are codes, which have no order.
_MICROPHONES = re.compile("microphone|mic|device|recorder|phone")
_CIRCUMSTANCES = re.compile(
    f"site|centre|center|clinic|hospital|location|country|room|{_MICROPHONES.pattern}"
    "|camera|scanner|platform|codec|batch|interviewer|examiner|rater"
)
_CATEGORIES = re.compile(
    f"sex|gender|ethnicity|race|language|accent|dialect|{_CIRCUMSTANCES.pattern}"
)
_QUANTITIES = re.compile("age|education|medication|medicated|smoking|smoker|year|date|session")
_FILLERS = re.compile(
    "id|code|name|number|no|type|model|level|status|of|at|in|years|yrs|months|birth|baseline|visit"
    "|recording|recorded|study|scan|clinical|native|subject|participant|patient|speaker"
)


def is_usual_covariate(column: str) -> bool:
    """Whether a column is named like one, as ``gender``, ``site_id`` and ``age_years`` are."""
    return is_category(column) or bool(_QUANTITIES.fullmatch(_stem(column)))


def is_category(column: str) -> bool:
    """Whether a column's name says that any numbers in it are codes."""
    return bool(_CATEGORIES.fullmatch(_stem(column)))


def name_room_and_microphone(columns: Sequence[str]) -> bool:
    """Whether some columns say both where a recording was made and with what."""
    stems = [_stem(column) for column in columns]
    return "room" in stems and any(_MICROPHONES.fullmatch(stem) for stem in stems)


def _stem(column: str) -> str:
    words = re.findall(r"[^\W_]+", column.casefold())
    return " ".join(word for word in words if not _FILLERS.fullmatch(word))


def levels_of(column: pd.Series) -> pd.Series:
    """Each value as a category's name, so that 1, 1.0 and "01" are one. A gap is empty."""
    text = column.astype(object).fillna("").astype(str).str.strip().str.casefold()
    return text.str.replace(r"^0*(\d+)(\.0*)?$", r"\1", regex=True)


@dataclass(frozen=True)
class Regressors(Storable):
    """Quantities stay as they are. Text, and codes such as a site's, get an indicator per level.

    Attributes
    ----------
    levels
        For each column, its levels in the training study; none for a quantity.
    """

    levels: dict[str, tuple[str, ...]]

    @classmethod
    def of(cls, table: pd.DataFrame, columns: Sequence[str]) -> "Regressors":
        _require(table, columns)
        levels: dict[str, tuple[str, ...]] = dict.fromkeys(columns, ())
        for column in columns:
            if _holds_names(table, column):
                levels[column] = tuple(sorted(set(levels_of(table[column])) - {""}))
        return cls(levels)

    def matrix(self, table: pd.DataFrame) -> np.ndarray:
        """``(row, regressor)``, with NaN for a value that is missing or is not a known level."""
        _require(table, list(self.levels))
        blocks = [self._block(table, column) for column in self.levels]
        return np.hstack([np.empty((len(table), 0)), *blocks])

    def complete_matrix(self, table: pd.DataFrame, subjects: np.ndarray) -> np.ndarray | None:
        """The matrix for regressing out, which admits no gap; None without columns.

        A new site or device has no indicator set, which adjusts it as the mean of the known ones.
        """
        _require(table, list(self.levels))
        blocks = []
        for column, levels in self.levels.items():
            block, names = self._block(table, column), levels_of(table[column])
            new = np.isnan(block).any(axis=1) & (names != "").to_numpy()
            if levels and new.any() and _CIRCUMSTANCES.fullmatch(_stem(column)):
                block[new] = 0
                log.warning(
                    f"{column} is regressed out, and {', '.join(names[new].unique())} is new to "
                    f"the model. It is adjusted as the mean of {', '.join(levels)}."
                )
            if (gaps := np.isnan(block).any(axis=1)).any():
                raise PlanumError(
                    f"{column} is regressed out, and subject {subjects[gaps][0]} has "
                    f"'{table[column][gaps].iloc[0]}'. Expected {' or '.join(levels) or 'a number'}"
                    ": fill it in, or leave the row out with data.query."
                )
            blocks.append(block)
        return np.hstack(blocks) if blocks else None

    def _block(self, table: pd.DataFrame, column: str) -> np.ndarray:
        if not self.levels[column]:
            return pd.to_numeric(table[column], errors="coerce").to_numpy(float)[:, None]
        known = levels_of(pd.Series(self.levels[column])).to_numpy()
        hits = levels_of(table[column]).to_numpy()[:, None] == known
        return np.where(hits.any(axis=1, keepdims=True), hits, np.nan)


def _require(table: pd.DataFrame, columns: Sequence[str]) -> None:
    for column in columns:
        if column not in table:
            raise PlanumError(
                f"The manifest has no {column} column to use as a covariate. "
                f"Its columns are {', '.join(map(str, table.columns))}."
            )


def _holds_names(table: pd.DataFrame, column: str) -> bool:
    """Under an unknown name, a few small whole numbers that many people share are codes too."""
    if not pd.api.types.is_numeric_dtype(table[column]) or is_category(column):
        return True
    if is_usual_covariate(column) or "subject" not in table:
        return False
    values = table[column].dropna().unique()
    shared = 2 < len(values) <= table["subject"].nunique() / _PEOPLE_PER_CODE
    return shared and set(values) <= set(range(_LARGEST_CODE + 1))
