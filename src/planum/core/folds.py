"""Training and test rows, split by whatever must not be shared between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from planum.core.inputs import Inputs
from planum.core.study import Study
from planum.core.targets import Rating

_PARTS_OF_PEOPLE = 5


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
    column
        The manifest's column, if the user chose one. It divides only the outer folds.
    people
        A number per row, if a person may be in several groups. Nobody is trained on and tested.
    """

    name: str
    groups: np.ndarray
    contiguous: bool = False
    column: str = ""
    people: np.ndarray | None = None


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
            folds: list[Fold] = []
            for place in np.unique(places):
                sides = rows[places != place], rows[places == place]
                for train, test in self._strangers(*sides, grouping.people):
                    folds.append(Fold(self.apart(train, test), test, splitter, len(folds)))
            if grouping.column or not any(fold.fault() for fold in folds):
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

    def _strangers(
        self, train: np.ndarray, test: np.ndarray, people: np.ndarray | None
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Drop the tested people from training. If that costs much, test a few at a time."""
        if people is None:
            return [(train, test)]
        parts = [test]
        if len(train) and np.isin(people[train], people[test]).mean() > 1 / _PARTS_OF_PEOPLE:
            n_parts = min(_PARTS_OF_PEOPLE, len(np.unique(people[test])))
            places = self._deal(people[test], test, n_parts)
            parts = [test[places == place] for place in np.unique(places)]
        return [(train[~np.isin(people[train], people[part])], part) for part in parts]

    def _deal(self, groups: np.ndarray, rows: np.ndarray, n_folds: int) -> np.ndarray:
        """Sort the groups by label, in random order within one, and deal them out like cards."""
        distinct, groups = np.unique(groups, return_inverse=True)
        if n_folds == len(distinct):
            return groups
        label = np.bincount(groups, self.study.labels[rows]) / np.bincount(groups)
        chance = np.random.default_rng(self.seed).random(len(distinct))
        # Listeners who heard other stimuli need even folds too, or their null scores sink.
        cohort = pd.Series(self.study.codes("observer")[rows]).groupby(groups).min()
        lap, fold = np.divmod(np.argsort(np.lexsort([chance, cohort, label])), n_folds)
        if isinstance(self.study.target, Rating):  # Dealing back and forth evens out the means.
            fold = np.where(lap % 2, n_folds - 1 - fold, fold)
        return fold[groups]

    def _cut(self, groups: np.ndarray, rows: np.ndarray, n_folds: int) -> np.ndarray:
        runs = self.study.codes("observer", "run")[rows]
        order = pd.Series(self.study.column("onset_s")[rows]).groupby(runs)
        elapsed = (order.rank() - 0.5) / order.transform("size")
        return (elapsed.groupby(groups).transform("mean") * n_folds).to_numpy().astype(int)


@dataclass(frozen=True, eq=False)
class Fold:
    """Row numbers to train on and to score.

    Attributes
    ----------
    observer, whole
        For one observer's part of a fold: who that is, and the fold.
    outer
        For an inner fold, the fold whose training rows it divides.
    """

    train: np.ndarray
    test: np.ndarray
    splitter: Splitter
    number: int = 0
    observer: str = ""
    whole: "Fold | None" = None
    outer: "Fold | None" = None

    @property
    def study(self) -> Study:
        return self.splitter.study

    @property
    def grouping(self) -> Grouping:
        return self.splitter.groupings[0]

    @property
    def inner_grouping(self) -> Grouping:
        """What splits of the training rows keep together: within sites, that is still subjects."""
        return self._inner_splitter.groupings[0]

    @property
    def _inner_splitter(self) -> Splitter:
        if self.grouping.column:
            return replace(self.splitter, groupings=self.splitter.groupings[1:])
        return self.splitter

    def parts(self) -> list["Fold"]:
        """A part for each observer who has a test row; with nothing to test, for all of them."""
        codes, parts = self.study.codes("observer"), []
        for code in np.unique(codes[self.test] if len(self.test) else codes):
            train, test = self.train[codes[self.train] == code], self.test[codes[self.test] == code]
            observer = self.study.observers[code]
            parts.append(replace(self, train=train, test=test, observer=observer, whole=self))
        return parts

    @cached_property
    def inner(self) -> list["Fold"]:
        """Folds of the training rows, by `inner_grouping`."""
        folds = self._inner_splitter.split(self.train, self.splitter.n_inner)
        return [replace(f, observer=self.observer, whole=self.whole, outer=self) for f in folds]

    def rows(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The training and the test rows that have a view.

        A view that listeners share learns from the training samples of them all, each once.
        """
        train = self.train
        if inputs.shared and self.whole:
            items, train = self.study.codes("item"), self.whole.train
            train = train[~np.isin(items[train], items[self.test])]
            train = np.sort(train[np.unique(items[train], return_index=True)[1]])
        return train[inputs.present[train]], self.test[inputs.present[self.test]]

    def fault(self) -> str | None:
        """What an observer's training rows lack, that their test rows need."""
        target, labels = self.study.target, self.study.labels
        for part in self.parts():
            whose = f" of listener {part.observer}" if part.observer else ""
            if not len(part.train):
                return f"no sample{whose}"
            if len(np.unique(labels[part.train])) == 1 and part.observer:
                return f"only one label{whose}"
            lost = np.setdiff1d(target.strata(labels[part.test]), target.strata(labels[part.train]))
            if len(lost):
                return f"no sample{whose} in class {target.classes[lost[0]]!r}"
        return None


def with_same_class_sizes(folds: Sequence[Fold], units: np.ndarray) -> list[Fold]:
    """The same folds, with as many ``units`` of a class in each training set as in the others.

    Holding out a patient leaves the training set a patient short. A model that learns little else
    can give that away, and so be right about everyone. Here a random control is left out as well.
    """
    labels, rng = folds[0].study.labels, np.random.default_rng(folds[0].splitter.seed)
    dropped: list[list[int]] = [[] for _ in folds]
    for label in np.unique(labels):
        members = [np.unique(units[fold.train][labels[fold.train] == label]) for fold in folds]
        fewest = max(min(map(len, members)), 1)
        for own, gone in zip(members, dropped, strict=True):
            gone.extend(rng.permutation(own)[fewest:])
    return [
        replace(fold, train=fold.train[~np.isin(units[fold.train], gone)])
        for fold, gone in zip(folds, dropped, strict=True)
    ]


def fold_numbers(folds: Sequence[Fold]) -> np.ndarray:
    """For each row of the study, the fold that tests it."""
    numbers = np.zeros(len(folds[0].study), dtype=int)
    for fold in folds:
        numbers[fold.test] = fold.number
    return numbers
