"""Manifest columns as numbers, for confound baselines and for regressing out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError
from planum.core.spec import Storable

# The usual names of covariates. A category's numbers are codes, which have no order.
_CATEGORIES = re.compile(
    "sex|gender|ethnicity|race|language|accent|dialect|site|centre|center|clinic|hospital|location"
    "|country|room|microphone|mic|device|recorder|phone|camera|scanner|platform|codec|batch"
    "|interviewer|examiner|rater"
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


def _stem(column: str) -> str:
    words = re.findall(r"[^\W_]+", column.casefold())
    return " ".join(word for word in words if not _FILLERS.fullmatch(word))


@dataclass(frozen=True)
class Regressors(Storable):
    """Quantities stay as they are. Text, and codes such as a site's, get an indicator per level.

    Attributes
    ----------
    levels
        For each column, its levels in the training study; none for a number.
    """

    levels: dict[str, tuple[str, ...]]

    @classmethod
    def of(cls, table: pd.DataFrame, columns: Sequence[str]) -> "Regressors":
        _require(table, columns)
        return cls({column: _levels(table[column]) for column in columns})

    def matrix(self, table: pd.DataFrame) -> np.ndarray:
        """``(row, regressor)``, with NaN for a value that is missing or is not a known level."""
        _require(table, list(self.levels))
        blocks = [np.empty((len(table), 0))]
        for column, levels in self.levels.items():
            if levels:
                hits = _text(table[column]).to_numpy()[:, None] == np.array(levels)
                blocks.append(np.where(hits.any(axis=1, keepdims=True), hits, np.nan))
            else:
                blocks.append(
                    pd.to_numeric(table[column], errors="coerce").to_numpy(float)[:, None]
                )
        return np.hstack(blocks)

    def complete_matrix(self, table: pd.DataFrame, subjects: np.ndarray) -> np.ndarray | None:
        """The matrix for regressing out, which admits no gap; None without columns."""
        for column, levels in self.levels.items():
            gaps = np.isnan(Regressors({column: levels}).matrix(table)).any(axis=1)
            if gaps.any():
                raise PlanumError(
                    f"{column} is regressed out, and subject {subjects[gaps][0]} has "
                    f"'{table[column][gaps].iloc[0]}'. Expected {' or '.join(levels) or 'a number'}"
                    ": fill it in, or leave the row out with data.query."
                )
        return self.matrix(table) if self.levels else None


def _levels(column: pd.Series) -> tuple[str, ...]:
    if pd.api.types.is_numeric_dtype(column) and not is_category(str(column.name)):
        return ()
    return tuple(sorted(set(_text(column)) - {""}))


def _text(column: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(column):
        column = column.map("{:.15g}".format, na_action="ignore")
    return column.astype(object).fillna("").astype(str).str.strip().str.casefold()


def _require(table: pd.DataFrame, columns: Sequence[str]) -> None:
    for column in columns:
        if column not in table:
            raise PlanumError(
                f"The manifest has no {column} column to use as a covariate. "
                f"Its columns are {', '.join(map(str, table.columns))}."
            )
