"""The rows that every metric and report reads."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Predictions:
    """``predictions.csv`` in memory.

    Attributes
    ----------
    table
        ``system, fold, subject, id, observer, label, predicted``, then ``score_CLASS`` for each
        class. ``observer`` is empty after the vote, and where there are no listeners.
    classes
        Empty for regression, where ``predicted`` is the only score.
    """

    table: pd.DataFrame
    classes: tuple[str, ...]

    @property
    def systems(self) -> list[str]:
        return list(self.table["system"].unique())

    @property
    def score_columns(self) -> list[str]:
        return [f"score_{name}" for name in self.classes]

    def samples(self, system: str) -> pd.DataFrame:
        """One system's rows after the vote: one per sample."""
        return self.table[(self.table["system"] == system) & (self.table["observer"] == "")]

    def subjects(self, system: str) -> pd.DataFrame:
        """One row per subject, decided by the mean of their samples' scores."""
        rows = self.samples(system).groupby("subject", sort=False)
        pooled = rows[self.score_columns or ["predicted"]].mean()
        if self.classes:
            pooled.insert(0, "predicted", np.array(self.classes)[pooled.to_numpy().argmax(axis=1)])
        pooled.insert(0, "label", rows["label"].first().where(rows["label"].nunique() == 1))
        pooled.insert(0, "samples", rows.size())
        return pooled.reset_index()

    def by_subject(self) -> pd.DataFrame:
        """`subjects` of every system, in one table."""
        tables = {system: self.subjects(system) for system in self.systems}
        return pd.concat(tables, names=["system"]).reset_index("system").reset_index(drop=True)
