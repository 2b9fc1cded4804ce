"""Columns of the manifest as a view, to ask what a recording adds to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from planum.core.covariates import Regressors
from planum.core.errors import NoFiles, PlanumError
from planum.core.inputs import Inputs, Layout
from planum.core.study import Study
from planum.io.cells import column_name, listing
from planum.io.workspace import Workspace
from planum.views.base import View


@dataclass(frozen=True, kw_only=True, eq=False)
class ColumnLayout(Layout):
    """A value per number, and an indicator per level that the training study had."""

    regressors: Regressors


@dataclass(frozen=True, kw_only=True)
class ColumnsView(View):
    """What is known without a recording. A row with a gap, or an unknown level, lacks this view.

    Parameters
    ----------
    names
        Columns of numbers or of categories.
    """

    names: Sequence[str] = ("age", "sex")

    def __post_init__(self) -> None:
        if isinstance(self.names, str) or not self.names:
            raise PlanumError(f"The columns' names are {self.names!r}. List some, as [age,sex].")

    def in_words(self) -> str:
        return f"the manifest's {', '.join(self.names)}"

    def inputs(
        self, name: str, study: Study, workspace: Workspace, trained: Layout | None = None
    ) -> Inputs:
        columns, target = list(map(column_name, self.names)), getattr(study.source, "target", None)
        if given_away := {"label", column_name(target or "label")} & set(columns):
            raise PlanumError(f"{min(given_away)} is the target, so it cannot be a feature too.")
        if lacking := [column for column in columns if column not in study.covariates]:
            raise NoFiles(
                f"the manifest has no {listing(lacking)} column. Choose with views.{name}.names."
            )
        known = trained if isinstance(trained, ColumnLayout) else None
        regressors = known.regressors if known else Regressors.of(study.covariates, columns)
        values = regressors.matrix(study.covariates)
        channels = tuple(
            f"{column} is {level}" if level else column
            for column, levels in regressors.levels.items()
            for level in levels or [""]
        )
        layout = ColumnLayout(shape=values.shape[1:], channels=channels, regressors=regressors)
        return Inputs([row if np.isfinite(row).all() else None for row in values], layout)
