"""Training and test rows, split by whatever must not be shared between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from planum.core.study import Study


@dataclass(frozen=True, eq=False)
class Grouping:
    """What a split keeps together.

    Attributes
    ----------
    name
        In the plural, such as "subjects".
    groups
        A number per row.
    contiguous
        Whether each fold is one stretch of every run, rather than a stratified draw.
    """

    name: str
    groups: np.ndarray
    contiguous: bool = False


@dataclass(frozen=True, eq=False)
class Splitter:
    """Splits rows by the first of ``groupings`` that leaves every training set all its classes.

    In a time series, rows within ``gap_s`` of a test row's scans are dropped from training.
    """

    study: Study
    groupings: Sequence[Grouping]
    n_inner: int
    gap_s: float | None
    seed: int

    def split(self, rows: np.ndarray, n_folds: int | None) -> list["Fold"]:
        """Without ``n_folds``, leave one group out up to 20 groups, and else make ten folds."""
        for start, grouping in enumerate(self.groupings):
            n_groups = len(np.unique(grouping.groups[rows]))
            default = n_groups if n_groups <= 20 and not grouping.contiguous else 10
            deal = self._cut if grouping.contiguous else self._deal
            places = deal(grouping.groups[rows], rows, min(n_folds or default, n_groups))
            splitter = replace(self, groupings=self.groupings[start:])
            folds = []
            for place in np.unique(places):
                test = rows[places == place]
                folds.append(Fold(self.apart(rows[places != place], test), test, splitter))
            if not any(fold.fault() for fold in folds):
                break
        return folds

    def apart(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """The training rows that share no sample with a test row, nor lie near one in its run."""
        samples = self.study.codes("id")
        train = train[~np.isin(samples[train], samples[test])]
        if self.gap_s is None or not self.study.is_time_series:
            return train
        runs = self.study.codes("observer", "run")
        onset, offset = self.study.column("onset_s"), self.study.column("offset_s")
        near = np.zeros(len(train), dtype=bool)
        for run in np.unique(runs[test]):
            here, held = runs[train] == run, test[runs[test] == run]
            after = onset[train[here], None] - offset[held]
            before = onset[held] - offset[train[here], None]
            near[here] = (np.maximum(after, before) < self.gap_s).any(axis=1)
        return train[~near]

    def _deal(self, groups: np.ndarray, rows: np.ndarray, n_folds: int) -> np.ndarray:
        """Sort the groups by label, in random order within one, and deal them out like cards."""
        distinct, groups = np.unique(groups, return_inverse=True)
        if n_folds == len(distinct):
            return groups
        label = np.bincount(groups, self.study.targets[rows]) / np.bincount(groups)
        chance = np.random.default_rng(self.seed).random(len(distinct))
        # Listeners who heard other stimuli need even folds too, or their null scores sink.
        cohort = pd.Series(self.study.codes("observer")[rows]).groupby(groups).min()
        lap, seat = np.divmod(np.argsort(np.lexsort([chance, cohort, label])), n_folds)
        if not self.study.classes:  # Dealing back and forth evens out the folds' mean ratings.
            seat = np.where(lap % 2, n_folds - 1 - seat, seat)
        return seat[groups]

    def _cut(self, groups: np.ndarray, rows: np.ndarray, n_folds: int) -> np.ndarray:
        runs = self.study.codes("observer", "run")[rows]
        order = pd.Series(self.study.column("onset_s")[rows]).groupby(runs)
        elapsed = (order.rank() - 0.5) / order.transform("size")
        return (elapsed.groupby(groups).transform("mean") * n_folds).to_numpy().astype(int)


@dataclass(frozen=True, eq=False)
class Fold:
    """Row numbers to train on and to score."""

    train: np.ndarray
    test: np.ndarray
    splitter: Splitter

    @property
    def grouping(self) -> Grouping:
        return self.splitter.groupings[0]

    @property
    def observers(self) -> list[str]:
        """Those who have a test row."""
        study = self.splitter.study
        return [study.observers[code] for code in np.unique(study.codes("observer")[self.test])]

    def of(self, observer: str) -> "Fold":
        """The part that is one observer's."""
        study = self.splitter.study
        mine = study.codes("observer") == study.observers.index(observer)
        return replace(self, train=self.train[mine[self.train]], test=self.test[mine[self.test]])

    def inner(self) -> list["Fold"]:
        """Folds of the training rows, grouped alike."""
        return self.splitter.split(self.train, self.splitter.n_inner)

    def fault(self) -> str | None:
        """What an observer's training rows lack, that their test rows need."""
        study = self.splitter.study
        for observer in self.observers:
            part, whose = self.of(observer), f" of listener {observer}" if observer else ""
            if not len(part.train):
                return f"no sample{whose}"
            if len(np.unique(study.targets[part.train])) == 1 and observer:
                return f"only one label{whose}"
            lost = np.setdiff1d(study.targets[part.test], study.targets[part.train])
            if study.classes and len(lost):
                return f"no sample{whose} in class {study.classes[lost[0]]!r}"
        return None


def fold_numbers(folds: Sequence[Fold]) -> np.ndarray:
    """For each row of the study, the fold that tests it."""
    numbers = np.zeros(len(folds[0].splitter.study), dtype=int)
    for number, fold in enumerate(folds):
        numbers[fold.test] = number
    return numbers
