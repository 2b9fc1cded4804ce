"""From one fold's embeddings to scores: a head per view, then the fusers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from planum.core.replicates import Replicates
from planum.core.spec import Storable
from planum.core.study import Study
from planum.heads.base import Head, Machine
from planum.heads.fusion import Fuser, Fusion, agreement


class Embedding(NamedTuple):
    """One encoder's features for one split of the rows.

    ``values`` has a line for each of the sorted ``rows``, which cover ``train`` and ``test``.
    """

    train: np.ndarray
    test: np.ndarray
    rows: np.ndarray
    values: np.ndarray

    def take(self, rows: np.ndarray) -> np.ndarray:
        return self.values[np.searchsorted(self.rows, rows)]


@dataclass(frozen=True, eq=False)
class Embedded:
    """A view in one fold.

    Attributes
    ----------
    candidates
        For each candidate encoder, its embedding of the fold and then of each inner fold.
    label_free
        Whether the embeddings also hold under other labels, so that every replicate is refitted.
    """

    candidates: Sequence[Sequence[Embedding]]
    heads: Sequence[Head]
    label_free: bool = True


@dataclass(frozen=True, eq=False)
class Scorer(Storable):
    """A fitted head, behind the removal of what the covariates explain."""

    machine: Machine
    slope: np.ndarray | None = None

    def scores(self, features: np.ndarray, covariates: np.ndarray | None) -> np.ndarray:
        return self.machine.scores(_adjusted(features, covariates, self.slope))


@dataclass(frozen=True, eq=False)
class Stacked:
    """One fold's ``(replicate, test row, class)`` scores by system, and what was fitted.

    ``chosen`` has each view's candidate encoder and head under the study's own labels.
    """

    scores: dict[str, np.ndarray] = field(default_factory=dict)
    scorers: dict[str, Scorer] = field(default_factory=dict)
    chosen: dict[str, tuple[int, int]] = field(default_factory=dict)
    fusers: dict[str, Fuser] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class Stacker:
    """Fits heads and fusers to all replicates of the labels. It picks no split of its own.

    Parameters
    ----------
    fusions
        Each fused system's views.
    covariates
        ``(row, regressor)`` to regress out of each view in ``adjusted``, on training rows.
    balanced
        Weight classes equally, and subjects equally within a class.
    leaky_scaling
        Standardise over test rows too, as the first paper did.
    """

    study: Study
    replicates: Replicates
    fusion: Fusion
    fusions: Mapping[str, Sequence[str]]
    covariates: np.ndarray | None = None
    adjusted: Sequence[str] = ()
    balanced: bool = True
    leaky_scaling: bool = False

    def needs_inner_folds(self, view: str, n_candidates: int) -> bool:
        return n_candidates > 1 or (self.fusion.out_of_fold and self._is_fused(view))

    def weights(self, replicates: Replicates, rows: np.ndarray) -> np.ndarray:
        """``(replicate, row)`` training weights."""
        if not self.balanced:
            return replicates.counts[:, rows].astype(float)
        # A listener's rows all have one subject, and an utterance has none.
        subjects = self.study.codes("subject")[rows] * (self.study.observers == ("",))
        return replicates.at(rows).balanced_weights(subjects, len(self.study.classes))

    def fit(self, views: Mapping[str, Embedded], train: np.ndarray, test: np.ndarray) -> Stacked:
        """Score ``test``. The fusers learn from the views' scores of ``train``."""
        stacked, evidence = Stacked(), {}
        for name, view in views.items():
            plain = self if name in self.adjusted else replace(self, covariates=None)
            evidence[name] = plain._fit_view(name, view, train, test, stacked)
        n_classes = len(self.study.classes)
        unit = "subject" if self.study.one_label_per("subject") else "item"
        n_units = len(np.unique(self.study.codes(unit)[train]))
        for name, members in self.fusions.items():
            n = min(len(evidence[member]) for member in members)
            replicates = self.replicates if n > 1 else self.replicates.observed
            fuser = stacked.fusers[name] = self.fusion.fit(
                np.stack([evidence[member][:n] for member in members], axis=2),
                replicates.targets[:, train],
                self.weights(replicates, train),
                n_classes,
                n_units,
            )
            held_out = [stacked.scores[member][:n] for member in members]
            stacked.scores[name] = fuser.scores(np.stack(held_out, axis=2))
        return stacked

    def _fit_view(
        self, name: str, view: Embedded, train: np.ndarray, test: np.ndarray, stacked: Stacked
    ) -> np.ndarray:
        """Add the view to ``stacked``, and return its scores of ``train`` for the fusers."""
        replicates = self.replicates if view.label_free else self.replicates.observed
        pairs = list(product(range(len(view.candidates)), range(len(view.heads))))
        evidence, best = self._blank(replicates, train), np.zeros(len(replicates), dtype=int)
        record = np.full(len(replicates), -np.inf)
        for number, (encoder, head) in enumerate(pairs):
            scores = self._blank(replicates, train)
            for inner in view.candidates[encoder][1:]:
                if scorer := self._scorer(inner, view.heads[head], replicates):
                    scores[:, np.searchsorted(train, inner.test)] = self._score(
                        scorer, inner, inner.test
                    )
            merit = np.zeros(len(replicates))
            if len(pairs) > 1:
                targets, weights = replicates.targets[:, train], self.weights(replicates, train)
                merit = agreement(scores, targets, weights, len(self.study.classes))
            wins = merit > record
            evidence[wins], best[wins], record[wins] = scores[wins], number, merit[wins]

        stacked.scores[name], stacked.chosen[name] = self._blank(replicates, test), pairs[best[0]]
        for number in np.unique(best):
            (encoder, head), which = pairs[number], np.flatnonzero(best == number)
            outer = view.candidates[encoder][0]
            theirs = Replicates(replicates.targets[which], replicates.counts[which])
            if not (scorer := self._scorer(outer, view.heads[head], theirs)):
                continue
            stacked.scorers.setdefault(name, scorer)
            places = np.ix_(which, np.searchsorted(test, outer.test))
            stacked.scores[name][places] = self._score(scorer, outer, outer.test)
            if self._is_fused(name) and not self.fusion.out_of_fold:
                seen = np.isin(train, outer.rows)
                evidence[np.ix_(which, seen)] = self._score(scorer, outer, train[seen])
        return evidence

    def _scorer(self, split: Embedding, head: Head, replicates: Replicates) -> Scorer | None:
        """None where too few training rows have the view to tell anything apart."""
        rows = self._at_most(head.max_rows, split.train)
        if len(np.unique(self.study.targets[rows])) < 2:
            return None
        features, slope = split.take(rows), None
        if self.covariates is not None:
            centred = self.covariates[rows] - self.covariates[rows].mean(axis=0)
            slope = np.linalg.lstsq(centred, features - features.mean(axis=0))[0]
            features = _adjusted(features, self.covariates[rows], slope)
        everyone = None
        if self.leaky_scaling:
            both = np.union1d(split.train, split.test)
            everyone = _adjusted(split.take(both), self._covariates(both), slope)
        targets, weights = replicates.targets[:, rows], self.weights(replicates, rows)
        return Scorer(
            head.solve(features, targets, weights, len(self.study.classes), everyone), slope
        )

    def _score(self, scorer: Scorer, split: Embedding, rows: np.ndarray) -> np.ndarray:
        return scorer.scores(split.take(rows), self._covariates(rows))

    def _at_most(self, limit: int | None, rows: np.ndarray) -> np.ndarray:
        """Thin the rows at random, taking from the subjects who have most."""
        if limit is None or len(rows) <= limit:
            return rows
        rows = np.random.default_rng(0).permutation(rows)
        turn = pd.Series(rows).groupby(self.study.codes("subject")[rows]).cumcount()
        return np.sort(rows[np.argsort(turn.to_numpy(), kind="stable")[:limit]])

    def _covariates(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.covariates is None else self.covariates[rows]

    def _blank(self, replicates: Replicates, rows: np.ndarray) -> np.ndarray:
        return np.full((len(replicates), len(rows), len(self.study.classes) or 1), np.nan)

    def _is_fused(self, view: str) -> bool:
        return any(view in members for members in self.fusions.values())


def _adjusted(
    features: np.ndarray, covariates: np.ndarray | None, slope: np.ndarray | None
) -> np.ndarray:
    return features if slope is None or covariates is None else features - covariates @ slope
