"""How a study is divided into folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from planum.core.covariates import levels_of
from planum.core.design import blocks_of, linked_runs, rank_within
from planum.core.errors import PlanumError
from planum.core.folds import Fold, Grouping, Splitter
from planum.core.study import Study
from planum.io.cells import column_name, listing


def kept_share(folds: Sequence[Fold]) -> float:
    """The share of the rows outside a test set that the gap leaves for training."""
    n_rows = len(folds[0].study)
    return sum(len(fold.train) for fold in folds) / max(n_rows * (len(folds) - 1), 1)


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Holds out subjects; in a time series, runs, or failing that stimuli or contiguous blocks.

    Parameters
    ----------
    n_folds
        By default one group is left out at a time up to 20 groups, and beyond that there are
        ten stratified folds. With shuffled stimuli it is doubled, up to 20, while the gap
        costs over half of the training rows.
    n_inner
        The most inner folds, from which the fusion learns and settings are chosen.
    gap_s
        In a time series, no training scan lies this near a test scan.
    hold_out
        A manifest column, such as ``site``, whose values are held out whole. No subject is
        trained on and tested, even one who has several of its values.
    """

    n_folds: int | None = None
    n_inner: int = 5
    gap_s: float | None = 12.0
    hold_out: str | None = None

    def __post_init__(self) -> None:
        for name, value in (("n_folds", self.n_folds), ("n_inner", self.n_inner)):
            if value is not None and value < 2:
                raise PlanumError(f"protocol.{name} is {value}, and must be at least 2.")

    def folds(self, study: Study, seed: int = 0) -> list[Fold]:
        groupings = self.groupings(study)
        if self.hold_out and column_name(self.hold_out) != "subject":
            groupings.insert(0, _by_column(study, column_name(self.hold_out)))
        splitter = Splitter(study, groupings, self.n_inner, self.gap_s, seed)
        rows = np.arange(len(study))
        folds = splitter.split(rows, self.count(study))
        # Scattered test stimuli each cost their neighbours, so fewer are held out at a time.
        while folds[0].grouping.name == "stimuli" and kept_share(folds) < 0.5 and len(folds) < 20:
            if len(more := splitter.split(rows, min(2 * len(folds), 20))) <= len(folds):
                break
            folds = more
        for fold in folds:
            if fault := fold.fault():
                groups = fold.grouping.name
                names = study.table["subject" if groups == "subjects" else "id"]
                if fold.grouping.column:
                    names = levels_of(study.covariates[fold.grouping.column])
                held = np.unique(names.to_numpy()[fold.test])
                blocks = ", and those that share a block of one label count as one"
                raise PlanumError(
                    f"With {groups} held out, the fold that tests {', '.join(held[:5])} has "
                    f"{fault} to train on. Each class needs usable samples from at least two "
                    f"{groups}{blocks if groups == 'stimuli' else ''}. Add data, or leave the "
                    "class out with data.query."
                )
        has_labels = len(np.unique(study.labels)) > 1  # An inverter's corpus has none.
        for fold in folds:
            if has_labels and len(seen := np.unique(study.labels[fold.train])) == 1:
                raise PlanumError(
                    f"Apart from {', '.join(np.unique(study.column('subject')[fold.test])[:5])}, "
                    f"everyone is rated {seen[0]:g}, which leaves nothing to learn when they are "
                    "held out. The rating must vary among more people."
                )
        return folds

    def count(self, study: Study) -> int | None:
        return self.n_folds

    def groupings(self, study: Study) -> list[Grouping]:
        """The ways to keep rows together, best first."""
        if not study.is_time_series:
            return [Grouping("subjects", study.codes("subject"))]
        # Each listener's first run goes with the others' first, so that all are in every fold.
        linked = linked_runs(study)
        turn = pd.Series(rank_within(linked, study.codes("observer")))
        runs = Grouping("runs", turn.groupby(linked).transform("max").to_numpy())
        if study.table["item"].duplicated().any():
            return [runs, Grouping("stimuli", blocks_of(study))]
        return [runs, Grouping("blocks", blocks_of(study), contiguous=True)]


def _by_column(study: Study, column: str) -> Grouping:
    if column not in study.covariates:
        raise PlanumError(
            f"protocol.hold_out is {column}, and the manifest has no such column. "
            f"It has {', '.join(map(str, study.covariates))}."
        )
    levels = levels_of(study.covariates[column]).to_numpy()
    if (levels == "").any():
        raise PlanumError(
            f"protocol.hold_out is {column}, which is empty for "
            f"{listing(np.unique(study.column('subject')[levels == '']))}. Fill it in, or leave "
            "those rows out with data.query."
        )
    names, groups = np.unique(levels, return_inverse=True)
    if len(names) < 2:
        raise PlanumError(
            f"protocol.hold_out is {column}, which is {names[0]} in every row. It needs two values."
        )
    name = "sites" if column == "site" else f"values of {column}"
    # A listener's model is their own, so they are on both sides by design.
    people = None if study.has_listeners else study.codes("subject")
    return Grouping(name, groups, column=column, people=people)


@dataclass(frozen=True, kw_only=True)
class LeaveOneOut(Protocol):
    """One subject, run, stimulus or block per fold, however many there are."""

    def count(self, study: Study) -> int:
        return len(study)


@dataclass(frozen=True, kw_only=True)
class LeaveOneSampleOut(Protocol):
    """The second paper's protocol. It leaks, because neighbouring utterances share scans."""

    gap_s: float | None = None

    def count(self, study: Study) -> int:
        return self.n_folds or len(study)

    def groupings(self, study: Study) -> list[Grouping]:
        return [Grouping("samples", study.codes("id"))]
