"""Intervals, permutation tests and paired comparisons. See docs/reference/statistics.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from planum.core.errors import PlanumError
from planum.core.replicates import Replicates
from planum.core.targets import Target
from planum.stats.resampling import Resampling

#: From ``predicted``, ``labels`` and ``counts`` to a score per replicate.
Measure = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_MOST_REPLICATES = 100_000

# Each subject's label acts twice in cross-validation: as a test and in the others' training.
# Fixed predictions show only the first, so at chance their variance is doubled.
_TRAINING_FACTOR = 2.0


@dataclass(frozen=True, kw_only=True)
class Statistics:
    """How much resampling a run does.

    Parameters
    ----------
    permutations, bootstraps
        For the p-value and the interval; 0 switches either off. By default 1,000 and 200, or
        199 and 50 where refitting that many would overrun the budget.
    refit
        Whether each one refits the heads and the fusion. By default they do, unless even the
        smaller default counts would overrun the budget. Other libraries' estimators are refitted
        only if it is true.
    budget_s
        In nominal seconds of one core, estimated from the study's size, never measured.
    """

    permutations: int | None = None
    bootstraps: int | None = None
    refit: bool | None = None
    budget_s: float = 30.0

    def __post_init__(self) -> None:
        for name, least in (("permutations", 1), ("bootstraps", 20)):
            count = getattr(self, name)
            if count and not least <= count <= _MOST_REPLICATES:
                raise PlanumError(
                    f"statistics.{name} is {count}. Use {least} to {_MOST_REPLICATES:,}, or 0."
                )

    def counts(self, replicate_s: float) -> tuple[int, int, bool]:
        """The permutations, the bootstraps, and whether to refit, given what one refit costs."""
        full, reduced = (
            (
                p if self.permutations is None else self.permutations,
                b if self.bootstraps is None else self.bootstraps,
            )
            for p, b in ((1000, 200), (199, 50))
        )
        if self.refit is not False:
            if sum(full) * replicate_s <= self.budget_s:
                return *full, True
            if self.refit or self.permutations or sum(reduced) * replicate_s <= self.budget_s:
                return *reduced, True
        return *full, False


@dataclass(frozen=True, eq=False)
class ResampledScore:
    """One system's score under the study's labels, and under permutations and bootstraps of them.

    Attributes
    ----------
    predicted
        ``(replicate, row)``, with NaN for an unscored row. One replicate alone means that the
        system was not refitted.
    draws
        The independent thing, such as the subject, that each row belongs to.
    n_strata
        Of the bootstrap.
    units
        What bears each row's label. By default it is the row's draw.
    cross_validated
        False where the system was trained on other people, so that training adds no variance.
    measure, chance
        The score and its value by guessing, if not the target's headline. ``predicted`` is then
        whatever it takes.
    """

    predicted: np.ndarray
    replicates: Replicates
    target: Target
    draws: np.ndarray
    n_strata: int
    units: np.ndarray | None = None
    cross_validated: bool = True
    measure: Measure | None = None
    chance: float | None = None

    @classmethod
    def of(
        cls,
        predicted: np.ndarray,
        groups: np.ndarray,
        resampling: Resampling,
        replicates: Replicates,
    ) -> "ResampledScore":
        """Of a prediction per sample or subject. ``groups`` numbers them, for the study's rows."""
        first = np.unique(groups, return_index=True)[1]
        return cls(
            predicted.astype(np.float32),
            replicates.at(first),
            resampling.study.target,
            resampling.draws[first],
            len(np.unique(resampling.draw_strata)),
            resampling.units[first],
            resampling.cross_validated,
        )

    @property
    def refitted(self) -> bool:
        return len(self.predicted) > 1

    @property
    def scored(self) -> np.ndarray:
        return np.isfinite(self.predicted[0]).reshape(len(self.draws), -1).all(axis=1)

    @property
    def observed(self) -> float:
        return float(self._scores(slice(0, 1), self.scored, refitted=False)[0])

    def p_value(self) -> float | None:
        """One-sided: how often permuted labels score as well."""
        if not self.replicates.n_permutations:
            return None
        null = self._scores(self.replicates.permutations, self.scored, self.refitted)
        null = null[np.isfinite(null)]
        if self.cross_validated and not self.refitted and len(null):
            null = null.mean() + np.sqrt(_TRAINING_FACTOR) * (null - null.mean())
        return float((1 + (null >= self.observed - 1e-12).sum()) / (1 + len(null)))

    def interval(self) -> list[float] | None:
        """95%, at the bootstrap's effective sample size."""
        if not self.replicates.n_bootstraps:
            return None
        rows, score, n = self.scored, self.observed, self._n_units(self.scored)

        def bootstraps(refitted: bool) -> np.ndarray:
            scores = self._scores(self.replicates.bootstraps, rows, refitted)
            return self.target.stabilised(scores, score, n)

        variance = self._variance(bootstraps, rows, self.refitted, self._training_factor())
        return self.target.interval(score, variance, n, stdtrit(self._sizes(rows)[1], 0.975))

    def against(self, other: "ResampledScore") -> dict[str, Any] | None:
        """The paired difference on the rows that both scored, with a two-sided p-value."""
        rows = self.scored & other.scored
        if not rows.any():
            return None

        def differences(refitted: bool, which: slice = self.replicates.bootstraps) -> np.ndarray:
            return self._scores(which, rows, refitted) - other._scores(which, rows, refitted)

        difference = float(differences(False, slice(0, 1))[0])
        found = {"n": int(rows.sum()), "difference": difference}
        if not self.replicates.n_bootstraps:
            return found | {"interval": None, "p_value": None}
        refitted = self.refitted and other.refitted
        variance = self._variance(differences, rows, refitted, _TRAINING_FACTOR)
        error, freedom = np.sqrt(variance + 0.25 / self._n_units(rows) ** 2), self._sizes(rows)[1]
        half = stdtrit(freedom, 0.975) * error
        return found | {
            "interval": [float(difference - half), float(difference + half)],
            "p_value": float(2 * stdtr(freedom, -abs(difference) / error)),
        }

    def _scores(self, which: slice, rows: np.ndarray, refitted: bool) -> np.ndarray:
        labels, counts = self.replicates.labels[which], self.replicates.counts[which]
        fixed = np.broadcast_to(self.predicted[0], (len(labels), *self.predicted.shape[1:]))
        predicted = self.predicted[which] if refitted else fixed
        measure, step = self.measure or self.target.headline, 1 + 2**20 // self.predicted[0].size
        blocks = [slice(start, start + step) for start in range(0, len(labels), step)]
        scores = [measure(predicted[b], labels[b], counts[b] * rows) for b in blocks]
        return np.concatenate([np.empty(0), *scores])

    def _sizes(self, rows: np.ndarray) -> tuple[int, int]:
        n = len(np.unique(self.draws[rows]))
        return n, max(n - self.n_strata, 1)

    def _n_units(self, rows: np.ndarray) -> int:
        return len(np.unique((self.draws if self.units is None else self.units)[rows]))

    def _training_factor(self) -> float:
        """Two at chance and one for a perfect score, which other training people would not change.

        The course between is the cautious side of simulations. A score below chance is the work of
        training, and gets more than two.
        """
        chance = self.target.chance if self.chance is None else self.chance
        error_share = max(1 - self.observed, 0) / (1 - chance)
        return 1 + (_TRAINING_FACTOR - 1) * max(error_share, np.sqrt(error_share))

    def _variance(
        self,
        bootstraps: Callable[[bool], np.ndarray],
        rows: np.ndarray,
        refitted: bool,
        training_factor: float,
    ) -> float:
        """From ``bootstraps(refitted)``. The ``training_factor`` stands in for refits.

        Fixed predictions miss the variance of training. Refits overstate it, because a bootstrap
        leaves out a third of the people. The mean of the two has the right coverage.
        """
        n, freedom = self._sizes(rows)
        variance = np.nanvar(bootstraps(False), ddof=1)
        if refitted:
            variance = (variance + np.nanvar(bootstraps(True), ddof=1)) / 2
        elif self.cross_validated:
            variance *= training_factor
        return float(variance * n / freedom)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for the number of comparisons."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return stepped.clip(max=1)[np.argsort(order)].tolist()
