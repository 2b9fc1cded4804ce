"""What may be permuted and what is resampled, derived from the study's table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import gammaln

from planum.core.design import blocks_of, linked_runs, rank_within
from planum.core.folds import Fold, fold_numbers
from planum.core.replicates import Replicates
from planum.core.study import Study
from planum.core.targets import Rating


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
    streams
        Which of a permutation's random numbers each unit takes. Listeners who had the same design
        take the same ones, and so get the same permutation.
    draws
        What the bootstrap resamples: the study's independent things.
    permuted, resampled
        The same in words.
    cross_validated
        False where the scores come from a model that was trained on other people.
    """

    study: Study
    units: np.ndarray
    clusters: np.ndarray
    strata: np.ndarray
    streams: np.ndarray
    draws: np.ndarray
    permuted: str
    resampled: str
    cross_validated: bool = True

    @classmethod
    def of(cls, study: Study, folds: Sequence[Fold] = ()) -> "Resampling":
        """Labels stay inside stratified folds, unless that leaves too few permutations.

        Otherwise the permuted studies would lose the balance that the real one was given. Ratings
        move freely, because their scores are centred on each training set's mean instead. Without
        ``folds``, the study is one that a finished model has scored.
        """
        nowhere = np.zeros(len(study), dtype=int)
        if not folds or (isinstance(study.target, Rating) and not study.is_time_series):
            return replace(cls._within(study, nowhere), cross_validated=bool(folds))
        fold_of = fold_numbers(folds)
        within = cls._within(study, fold_of)
        things = within.units if study.is_time_series else within.clusters
        if not folds[0].grouping.contiguous and within._log_arrangements(things) >= np.log(1000):
            return within
        return cls._within(study, nowhere)

    @classmethod
    def _within(cls, study: Study, fold_of: np.ndarray) -> "Resampling":
        if study.is_time_series:
            draws, linked = blocks_of(study), linked_runs(study)
            clusters = _combined(linked, fold_of)
            if pd.Series(draws).groupby(linked).nunique().max() == 1:  # Each run is one block.
                clusters = _combined(_first_of(study.codes("observer"), linked), fold_of)
            units = _combined(draws, clusters)
            streams = _first_of(rank_within(units, study.codes("observer")), units)
            name = "stimuli" if study.table["item"].duplicated().any() else "blocks"
            return cls(
                study, units, clusters, clusters, streams, draws, f"{name} within runs", name
            )

        subjects = study.codes("subject")
        units, permuted = study.codes("subject", "item"), "recordings within and between subjects"
        if study.one_label_per("subject"):
            units, permuted = subjects, "whole subjects"
        elif "visit" in study.table and study.one_label_per("subject", "visit"):
            units, permuted = study.codes("subject", "visit"), "visits within and between subjects"
        clusters = _combined(subjects, fold_of)
        return cls(study, units, clusters, fold_of, units, subjects, permuted, "subjects")

    def replicates(self, n_permutations: int, n_bootstraps: int, seed: int) -> Replicates:
        own = self.study.labels
        dtype = np.int16 if own.dtype.kind == "i" else np.float64
        labels = np.tile(own.astype(dtype), (1 + n_permutations + n_bootstraps, 1))
        counts = np.ones(labels.shape, dtype=np.int16)
        replicates = Replicates(labels, counts, n_permutations)
        shuffler, drawer = np.random.default_rng(seed).spawn(2)
        self._permute(labels[replicates.permutations], shuffler)
        self._draw(counts[replicates.bootstraps], drawer)
        return replicates

    @cached_property
    def draw_strata(self) -> np.ndarray:
        """For each thing drawn, its class if all have just one, which the bootstrap keeps."""
        strata = pd.Series(self.study.target.strata(self.study.labels)).groupby(self.draws)
        unmixed = strata.nunique().max() == 1
        return strata.first().to_numpy() if unmixed else np.zeros(strata.ngroups)

    def overlooks_class_sizes(self, folds: Sequence[Fold]) -> bool:
        """Whether fixed predictions would pass the test by telling which class a fold lacks."""
        classes, labels = self.study.target.classes, self.study.labels
        lacks_one = any(len(np.unique(labels[fold.test])) < len(classes) for fold in folds)
        folds_per_stratum = pd.Series(fold_numbers(folds)).groupby(self.strata).nunique()
        return lacks_one and folds_per_stratum.max() > 1

    def _log_arrangements(self, things: np.ndarray) -> float:
        """In how many ways the labels of ``things`` can be ordered within their strata."""
        first = np.unique(things, return_index=True)[1]
        strata, labels = self.strata[first], pd.factorize(self.study.labels[first])[0]
        alike = np.bincount(_combined(strata, labels))
        return gammaln(np.bincount(strata) + 1).sum() - gammaln(alike + 1).sum()

    def _permute(self, replicates: np.ndarray, rng: np.random.Generator) -> None:
        first = np.unique(self.units, return_index=True)[1]
        clusters, streams, labels = (
            self.clusters[first],
            self.streams[first],
            self.study.labels[first],
        )
        kind = _combined(self.strata[first], np.bincount(clusters)[clusters])
        places, permuted = np.lexsort([clusters, kind]), np.empty_like(labels)
        # A subject's mean rating can go to any other, however many visits each has.
        trades_means = isinstance(self.study.target, Rating) and not self.study.is_time_series
        means = np.zeros(clusters.max() + 1, dtype=labels.dtype)
        if trades_means:
            means = np.bincount(clusters, labels) / np.bincount(clusters)
        labels = labels - means[clusters]
        for row in replicates:
            keys = rng.random(len(first))[streams], rng.random(len(first))[clusters], kind
            permuted[places] = labels[np.lexsort(keys)]
            if trades_means:
                permuted += rng.permutation(means)[clusters]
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
