"""Manifest columns as numbers, for confound baselines and for regressing out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError
from planum.core.spec import Storable


@dataclass(frozen=True)
class Regressors(Storable):
    """Numbers stay as they are, and text gets an indicator per level.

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
    return () if pd.api.types.is_numeric_dtype(column) else tuple(sorted(set(_text(column)) - {""}))


def _text(column: pd.Series) -> pd.Series:
    return column.fillna("").astype(str).str.strip().str.casefold()


def _require(table: pd.DataFrame, columns: Sequence[str]) -> None:
    for column in columns:
        if column not in table:
            raise PlanumError(
                f"The manifest has no {column} column to use as a covariate. "
                f"Its columns are {', '.join(map(str, table.columns))}."
            )
