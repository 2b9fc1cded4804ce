"""What may be permuted and what is resampled, derived from the study's table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import gammaln

from planum.core.folds import Fold, fold_numbers
from planum.core.replicates import Replicates
from planum.core.study import Study
from planum.evaluation.design import episodes, linked_runs, rank_within


@dataclass(frozen=True, eq=False)
class Resampling:
    """Each array has a number per row.

    Attributes
    ----------
    units
        What carries one label, and is permuted whole. Never a window.
    clusters
        Labels are shuffled among the units of a cluster, such as one subject's recordings.
    strata
        Clusters of equal size also trade their labels, within a stratum.
    seats
        Units with equal seats draw the same random numbers, so that listeners who had the same
        design get the same permutation.
    draws
        What the bootstrap resamples: the study's independent things.
    permuted, resampled
        The same in words.
    """

    targets: np.ndarray
    n_classes: int
    units: np.ndarray
    clusters: np.ndarray
    strata: np.ndarray
    seats: np.ndarray
    draws: np.ndarray
    permuted: str
    resampled: str

    @classmethod
    def of(cls, study: Study, folds: Sequence[Fold]) -> "Resampling":
        """Labels stay inside stratified folds, unless that leaves too few permutations.

        Otherwise the permuted studies would lose the balance that the real one was given.
        """
        fold_of = fold_numbers(folds)
        within = cls._within(study, fold_of)
        things = within.units if study.is_time_series else within.clusters
        if not folds[0].grouping.contiguous and within._log_arrangements(things) >= np.log(1000):
            return within
        return cls._within(study, np.zeros_like(fold_of))

    @classmethod
    def _within(cls, study: Study, fold_of: np.ndarray) -> "Resampling":
        known = study.targets, len(study.classes)
        if study.is_time_series:
            draws, linked = episodes(study), linked_runs(study)
            clusters = _combined(linked, fold_of)
            if pd.Series(draws).groupby(linked).nunique().max() == 1:  # Each run is one block.
                clusters = _combined(_first_of(study.codes("observer"), linked), fold_of)
            units = _combined(draws, clusters)
            seats = _first_of(rank_within(units, study.codes("observer")), units)
            name = "stimuli" if study.table["item"].duplicated().any() else "blocks"
            return cls(*known, units, clusters, clusters, seats, draws, f"{name} within runs", name)

        subjects = study.codes("subject")
        units, permuted = study.codes("subject", "item"), "recordings within and between subjects"
        if study.one_label_per("subject"):
            units, permuted = subjects, "whole subjects"
        elif "visit" in study.table and study.one_label_per("subject", "visit"):
            units, permuted = study.codes("subject", "visit"), "visits within and between subjects"
        clusters = _combined(subjects, fold_of)
        return cls(*known, units, clusters, fold_of, units, subjects, permuted, "subjects")

    def replicates(self, n_permutations: int, n_bootstraps: int, seed: int) -> Replicates:
        dtype = np.int16 if self.n_classes else np.float64
        targets = np.tile(self.targets.astype(dtype), (1 + n_permutations + n_bootstraps, 1))
        counts = np.ones(targets.shape, dtype=np.int16)
        replicates = Replicates(targets, counts, n_permutations)
        shuffler, drawer = np.random.default_rng(seed).spawn(2)
        self._permute(targets[replicates.permutations], shuffler)
        self._draw(counts[replicates.bootstraps], drawer)
        return replicates

    @property
    def draw_strata(self) -> np.ndarray:
        """For each thing drawn, its class if all have just one, which the bootstrap keeps."""
        labels = pd.Series(self.targets).groupby(self.draws)
        stratified = self.n_classes and labels.nunique().max() == 1
        return labels.first().to_numpy() if stratified else np.zeros(labels.ngroups)

    def _log_arrangements(self, things: np.ndarray) -> float:
        """In how many ways the labels of ``things`` can be ordered within their strata."""
        first = np.unique(things, return_index=True)[1]
        strata, labels = self.strata[first], pd.factorize(self.targets[first])[0]
        alike = np.bincount(_combined(strata, labels))
        return gammaln(np.bincount(strata) + 1).sum() - gammaln(alike + 1).sum()

    def _permute(self, targets: np.ndarray, rng: np.random.Generator) -> None:
        first = np.unique(self.units, return_index=True)[1]
        clusters, seats, labels = self.clusters[first], self.seats[first], self.targets[first]
        kind = _combined(self.strata[first], np.bincount(clusters)[clusters])
        places, permuted = np.lexsort([clusters, kind]), np.empty_like(labels)
        for row in targets:
            keys = rng.random(len(first))[seats], rng.random(len(first))[clusters], kind
            permuted[places] = labels[np.lexsort(keys)]
            row[:] = permuted[self.units]

    def _draw(self, counts: np.ndarray, rng: np.random.Generator) -> None:
        strata = self.draw_strata
        drawn = np.empty((len(counts), len(strata)), dtype=counts.dtype)
        for stratum in np.unique(strata):
            n = (strata == stratum).sum()
            drawn[:, strata == stratum] = rng.multinomial(n, np.full(n, 1 / n), size=len(counts))
        counts[:] = drawn[:, self.draws]


def _combined(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.unique(a * (b.max() + 1) + b, return_inverse=True)[1]


def _first_of(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return pd.Series(values).groupby(groups).transform("min").to_numpy()
