"""From one fold's features to scores: a head per view, then the fusions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from planum.core.folds import Fold
from planum.core.replicates import Replicates
from planum.core.spec import Storable
from planum.core.spread import Spread
from planum.core.study import Study
from planum.heads.adjustment import AdjustedHead, adjusted, explained, feature_slopes, score_slopes
from planum.heads.base import Head
from planum.heads.fusion import FittedFusion, FittedWeightedFusion, Fusion, agreement
from planum.training.encoder import Encoder
from planum.training.system import ViewSystem

#: A smaller score is a tie. Its sign is left by rounding, and can tell which class was held out.
_ROUNDING = 1e-12


class Features(NamedTuple):
    """What one encoder made of the sorted ``rows``: ``values`` is ``(row, feature)``."""

    rows: np.ndarray
    values: np.ndarray
    label_free: bool = True
    encoder: Encoder | None = None

    def take(self, rows: np.ndarray) -> np.ndarray:
        return self.values[np.searchsorted(self.rows, rows)]


@dataclass(frozen=True, eq=False)
class FoldResult(Storable):
    """What one fold found. Each mapping is by system.

    Attributes
    ----------
    scores
        ``(replicate, row, output)`` for the test ``rows``.
    chosen
        The numbers of the encoder and the head that won under the study's own labels.
    weights
        Of each fusion that has them.
    explanations
        Summed over the test rows.
    distances
        Of the features of the test rows that have the view, from those of the training rows.
    states, spreads, heads, fusions
        What a model needs. Only the fit to all the data keeps them.
    """

    rows: np.ndarray
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    chosen: dict[str, tuple[int, int]] = field(default_factory=dict)
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    explanations: dict[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
    states: dict[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
    distances: dict[str, np.ndarray] = field(default_factory=dict)
    spreads: dict[str, Spread] = field(default_factory=dict)
    heads: dict[str, AdjustedHead] = field(default_factory=dict)
    fusions: dict[str, FittedFusion] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class Stacker:
    """Fits heads and fusions to all replicates of the labels. It picks no split of its own.

    Parameters
    ----------
    fusions
        Each fused system's members.
    covariates
        ``(row, regressor)`` to regress out of each view, on training rows.
    balanced
        Weight classes equally, and subjects equally within a class.
    leaky_scaling
        Standardise over test rows too, as the first paper did.
    refit_slow_heads
        Whether heads that are not `Head.quick` are fitted to every replicate too.
    """

    study: Study
    systems: Mapping[str, ViewSystem]
    replicates: Replicates
    fusion: Fusion
    fusions: Mapping[str, Sequence[str]]
    covariates: np.ndarray | None = None
    balanced: bool = True
    leaky_scaling: bool = False
    refit_slow_heads: bool = False

    def splits(self, name: str, fold: Fold) -> list[Fold]:
        """The fold, and its inner folds if a choice, a fusion or a covariate needs their scores."""
        system = self.systems[name]
        feeds = self.fusion.out_of_fold and self._is_fused(name)
        adjusts = self.covariates is not None and system.view
        return [fold, *fold.inner] if feeds or adjusts or system.n_candidates > 1 else [fold]

    def only(self, name: str) -> "Stacker":
        """Just one system and its members, under the study's own labels."""
        members = self.fusions.get(name, [name])
        return replace(
            self,
            systems={member: self.systems[member] for member in members},
            fusions={name: members} if name in self.fusions else {},
            replicates=self.replicates.observed,
        )

    def refits(self, heads: Iterable[Head]) -> bool:
        """Whether these heads are fitted to every replicate, given features that allow it."""
        return self.refit_slow_heads or all(head.quick for head in heads)

    def can_learn(self, rows: np.ndarray) -> bool:
        """Whether some training rows have two labels to tell apart."""
        return len(np.unique(self.study.labels[rows])) > 1

    def fit(self, features: Mapping[str, Sequence[Sequence[Features]]], fold: Fold) -> FoldResult:
        """``features`` has, for each system and each of its `splits`, the candidates' features."""
        result = FoldResult(fold.test)
        evidence = {name: self._fit_view(name, features[name], fold, result) for name in features}
        unit = "subject" if self.study.one_label_per("subject") else "item"
        n_units = len(np.unique(self.study.codes(unit)[fold.train]))
        for name, members in self.fusions.items():
            n = min(len(evidence[member]) for member in members)
            replicates = self.replicates if n > 1 else self.replicates.observed
            fusion = self.fusion.fit(
                np.stack([evidence[member][:n] for member in members], axis=2),
                replicates.at(fold.train).labels,
                self._weights(replicates, fold.train),
                self.study.target,
                n_units,
            )
            held_out = [result.scores[member][:n] for member in members]
            result.scores[name] = fusion.scores(np.stack(held_out, axis=2))
            if isinstance(fusion, FittedWeightedFusion):
                result.weights[name] = fusion.weights[0]
            if not len(fold.test):
                result.fusions[name] = fusion
        for name, scores in result.scores.items():
            if self.study.target.classes:
                scores = np.where(np.abs(scores) < _ROUNDING, 0, scores)
            result.scores[name] = scores.astype(np.float32)
        return result

    def _fit_view(
        self, name: str, features: Sequence[Sequence[Features]], fold: Fold, result: FoldResult
    ) -> np.ndarray:
        """Add a system to ``result``, and return its scores of the training rows, for fusion."""
        system, outer = self.systems[name], features[0]
        label_free = all(each.label_free for each in outer) if outer else system.label_free
        refit = label_free and self.refits(system.heads)
        replicates = self.replicates if refit else self.replicates.observed
        pairs = list(product(range(len(outer) or 1), range(len(system.heads))))
        best, evidence = self._choose(name, pairs, features, fold, replicates)

        result.scores[name] = self._blank(replicates, fold.test)
        result.chosen[name] = pairs[best[0]]
        train, test = fold.rows(system.inputs)
        for number in np.unique(best) if self.can_learn(train) else ():
            (encoder, head), which = pairs[number], np.flatnonzero(best == number)
            own = Replicates(replicates.labels[which], replicates.counts[which])
            fitted = self._fit_head(system, system.heads[head], outer[encoder], train, test, own)
            if self.covariates is not None and system.view:
                covariates = self.covariates[fold.train]
                slopes = score_slopes(evidence[which], covariates, self._weights(own, fold.train))
                evidence[which] -= explained(covariates, slopes)
                fitted = replace(fitted, remainder=slopes)
            places = np.ix_(which, np.searchsorted(fold.test, test))
            result.scores[name][places] = self._scores(fitted, outer[encoder], test)
            if self._is_fused(name) and not self.fusion.out_of_fold:
                has = system.inputs.present[fold.train]
                evidence[np.ix_(which, has)] = self._scores(fitted, outer[encoder], fold.train[has])
            if not len(fold.test):
                result.heads[name] = fitted
        if system.view and self.can_learn(train):
            winner = outer[result.chosen[name][0]]
            spread = Spread.of(winner.take(train))
            result.distances[name] = spread.distances(winner.take(test))
            if not len(fold.test):
                result.spreads[name] = spread
        if outer and (chosen := outer[result.chosen[name][0]].encoder):
            if len(test):
                arrays = system.inputs.read(test)
                result.explanations[name] = chosen.explain(arrays, self.study.labels[test])
            elif not len(fold.test):
                result.states[name] = {k: v.numpy() for k, v in chosen.state_dict().items()}
        return evidence

    def _choose(
        self,
        name: str,
        pairs: Sequence[tuple[int, int]],
        features: Sequence[Sequence[Features]],
        fold: Fold,
        replicates: Replicates,
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each replicate, the pair that does best in the inner folds, and its scores there."""
        system = self.systems[name]
        inner = [
            (candidates, *split.rows(system.inputs))
            for candidates, split in zip(features[1:], self.splits(name, fold)[1:], strict=True)
        ]
        evidence, best = self._blank(replicates, fold.train), np.zeros(len(replicates), dtype=int)
        record = np.full(len(replicates), -np.inf)
        for number, (encoder, head) in enumerate(pairs):
            scores = self._blank(replicates, fold.train)
            for candidates, train, test in inner:
                if self.can_learn(train):
                    own = candidates[encoder]
                    fitted = self._fit_head(
                        system, system.heads[head], own, train, test, replicates, inner=True
                    )
                    scores[:, np.searchsorted(fold.train, test)] = self._scores(fitted, own, test)
            merit = np.zeros(len(replicates))
            if len(pairs) > 1:
                labels = replicates.at(fold.train).labels
                weights = self._weights(replicates, fold.train)
                merit = agreement(scores, labels, weights, self.study.target)
            wins = merit > record
            evidence[wins], best[wins], record[wins] = scores[wins], number, merit[wins]
        return best, evidence

    def _fit_head(
        self,
        system: ViewSystem,
        head: Head,
        features: Features,
        train: np.ndarray,
        test: np.ndarray,
        replicates: Replicates,
        inner: bool = False,
    ) -> AdjustedHead:
        rows = self._at_most(head.n_used(len(train), inner=inner), train)
        values, slope, everyone = features.take(rows), None, None
        labels, weights = replicates.at(rows).labels, self._weights(replicates, rows)
        if self.covariates is not None and system.view:
            slope = feature_slopes(values, self.covariates[rows])
            values = adjusted(values, self.covariates[rows], slope)
        if self.leaky_scaling:
            both = np.union1d(train, test)
            everyone = adjusted(features.take(both), self._covariates(both), slope)
        return AdjustedHead(head.solve(values, labels, weights, self.study.target, everyone), slope)

    def _scores(self, head: AdjustedHead, features: Features, rows: np.ndarray) -> np.ndarray:
        return head.scores(features.take(rows), self._covariates(rows))

    def _weights(self, replicates: Replicates, rows: np.ndarray) -> np.ndarray:
        own = replicates.at(rows)
        return self.study.weights(rows, own.labels, own.counts, self.balanced)

    def _at_most(self, limit: int, rows: np.ndarray) -> np.ndarray:
        """Thin the rows at random, taking from the subjects who have most."""
        if len(rows) <= limit:
            return rows
        rows = np.random.default_rng(0).permutation(rows)
        turn = pd.Series(rows).groupby(self.study.codes("subject")[rows]).cumcount()
        return np.sort(rows[np.argsort(turn.to_numpy(), kind="stable")[:limit]])

    def _covariates(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.covariates is None else self.covariates[rows]

    def _blank(self, replicates: Replicates, rows: np.ndarray) -> np.ndarray:
        return np.full((len(replicates), len(rows), self.study.target.n_outputs), np.nan)

    def _is_fused(self, name: str) -> bool:
        return any(name in members for members in self.fusions.values())


def join_scores(results: Sequence[FoldResult], n_rows: int) -> dict[str, np.ndarray]:
    """Each system's ``(replicate, row, output)`` over the study; NaN where no fold scored."""
    joined = {}
    for name, first in results[0].scores.items():
        joined[name] = np.full((len(first), n_rows, first.shape[2]), np.nan, first.dtype)
        for result in results:
            joined[name][:, result.rows] = result.scores[name]
    return joined
