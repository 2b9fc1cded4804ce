"""Intervals, permutation tests and paired comparisons. docs/statistics.md gives the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from planum.core.errors import PlanumError
from planum.core.replicates import Replicates
from planum.core.targets import Target

_MOST_REPLICATES = 100_000

# Each subject's label acts twice in cross-validation: as a test and in the others' training.
# Fixed predictions show only the first, so their variance is doubled.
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
    """

    predicted: np.ndarray
    replicates: Replicates
    target: Target
    draws: np.ndarray
    n_strata: int

    @property
    def refitted(self) -> bool:
        return len(self.predicted) > 1

    @property
    def scored(self) -> np.ndarray:
        return np.isfinite(self.predicted[0])

    def p_value(self) -> float | None:
        """One-sided: how often permuted labels score as well."""
        if not self.replicates.n_permutations:
            return None
        observed = self._scores(slice(0, 1), self.scored, self.refitted)[0]
        null = self._scores(self.replicates.permutations, self.scored, self.refitted)
        if not self.refitted:
            null = null.mean() + np.sqrt(_TRAINING_FACTOR) * (null - null.mean())
        return float((1 + (null >= observed - 1e-12).sum()) / (1 + len(null)))

    def interval(self) -> list[float] | None:
        """95%, at the bootstrap's effective sample size."""
        rows = self.scored
        score = self._scores(slice(0, 1), rows, self.refitted)[0]
        resampled = self._scores(self.replicates.bootstraps, rows, self.refitted)
        if not len(resampled):
            return None
        n, freedom = self._sizes(rows)
        variance = partial(self._variance, rows=rows, refitted=self.refitted)
        return self.target.interval(score, resampled, variance, n, stdtrit(freedom, 0.975))

    def against(self, other: "ResampledScore") -> dict[str, Any] | None:
        """The paired difference on the rows that both scored, with a two-sided p-value."""
        rows, refitted = self.scored & other.scored, self.refitted and other.refitted
        if not rows.any():
            return None
        difference, resampled = (
            self._scores(which, rows, refitted) - other._scores(which, rows, refitted)
            for which in (slice(0, 1), self.replicates.bootstraps)
        )
        found = {"n": int(rows.sum()), "difference": float(difference[0])}
        if not len(resampled):
            return found | {"interval": None, "p_value": None}
        n, freedom = self._sizes(rows)
        error = np.sqrt(self._variance(resampled, rows, refitted) + 0.25 / n**2)
        half = stdtrit(freedom, 0.975) * error
        return found | {
            "interval": [float(difference[0] - half), float(difference[0] + half)],
            "p_value": float(2 * stdtr(freedom, -abs(difference[0]) / error)),
        }

    def _scores(self, which: slice, rows: np.ndarray, refitted: bool) -> np.ndarray:
        labels, counts = self.replicates.labels[which], self.replicates.counts[which]
        predicted = (
            self.predicted[which] if refitted else np.broadcast_to(self.predicted[0], labels.shape)
        )
        step = 1 + 2**20 // len(rows)
        blocks = [slice(start, start + step) for start in range(0, len(labels), step)]
        scores = [self.target.headline(predicted[b], labels[b], counts[b] * rows) for b in blocks]
        return np.concatenate([np.empty(0), *scores])

    def _sizes(self, rows: np.ndarray) -> tuple[int, int]:
        n = len(np.unique(self.draws[rows]))
        return n, max(n - self.n_strata, 1)

    def _variance(self, resampled: np.ndarray, rows: np.ndarray, refitted: bool) -> float:
        n, freedom = self._sizes(rows)
        return float(
            np.nanvar(resampled, ddof=1) * n / freedom * (1 if refitted else _TRAINING_FACTOR)
        )


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for the number of comparisons."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return stepped.clip(max=1)[np.argsort(order)].tolist()
