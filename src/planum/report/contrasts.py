"""Differences between two groups of subjects, some or all of whom may be in both.

Groups are ``(subject, feature)`` arrays over the same subjects, with NaN rows for non-members.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from planum.core.flow import middle_rating
from planum.core.study import Study
from planum.report.wording import control_first

#: With fewer in a group there are too few sign flips, and a band would cover too rarely.
FEWEST_FOR_BAND = 5
_N_DRAWS = 2000


@dataclass(frozen=True, eq=False)
class Contrast:
    """The first group's mean minus the second's. Welch's test, the paired test, or in between."""

    first: np.ndarray
    second: np.ndarray

    @property
    def members(self) -> np.ndarray:
        """``(group, subject)``."""
        return np.isfinite([self.first[:, 0], self.second[:, 0]])

    @property
    def sizes(self) -> np.ndarray:
        return self.members.sum(axis=1)

    @property
    def difference(self) -> np.ndarray:
        return np.nanmean(self.first, axis=0) - np.nanmean(self.second, axis=0)

    @property
    def standard_error(self) -> np.ndarray:
        return np.linalg.norm(np.subtract(*self._influences()), axis=0)

    def effect_size(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Hedges' g and the ends of its approximate 95% interval. NaN where nothing varies.

        The unit is the pooled spread between subjects, for paired groups too.
        """
        n, shared = self.sizes, self.members.all(axis=0).sum()
        if n.min() < 2:
            return (np.full(self.first.shape[1], np.nan),) * 3
        squares = (self._influences() ** 2).sum(axis=1) * (n * (n - 1))[:, None]
        spread = np.sqrt(squares.sum(axis=0) / (n.sum() - 2))
        spread[spread <= 1e-12 * np.abs(np.nanmean(self.first, axis=0))] = np.nan
        g = (1 - 3 / (4 * (n.sum() - 2) - 1)) * self.difference / spread
        freedom = n.sum() - shared - 2 + (shared > 0)
        error = np.sqrt((self.standard_error / spread) ** 2 + g**2 / (2 * freedom))
        half = special.stdtrit(freedom, 0.975) * error
        return g, g - half, g + half

    def half_band(self, alpha: float = 0.05) -> np.ndarray:
        """Half the width of a band that holds the whole true curve with chance ``1 - alpha``.

        Each subject's residual curve is flipped in sign at random, and the critical value is a
        quantile of the largest t statistic over the features. NaN if a group is too small.
        """
        if self.sizes.min() < FEWEST_FOR_BAND:
            return np.full(self.first.shape[1], np.nan)
        involved = self.members.any(axis=0)
        members, influences = self.members[:, involved], self._influences()[:, involved]
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_N_DRAWS, involved.sum()))
        joint = influences[0] - influences[1]
        n, shared = self.sizes, members.all(axis=0).sum()
        a, b = signs @ influences / n[:, None, None]
        with_a, with_b = (signs * members[:, None]) @ joint
        # The squared error of each draw about its own group means, expanded into matrix products.
        variance = (joint**2).sum(axis=0) + a * (n[0] * a - 2 * with_a - 2 * shared * b)
        variance += b * (n[1] * b + 2 * with_b)
        shift = a * np.sqrt(n[0] * (n[0] - 1)) - b * np.sqrt(n[1] * (n[1] - 1))
        largest = (shift**2 / variance.clip(1e-300)).max(axis=1)
        return np.sqrt(np.quantile(largest, 1 - alpha)) * self.standard_error

    def _influences(self) -> np.ndarray:
        """``(group, subject, feature)`` residuals, whose squares sum to a mean's variance."""
        groups = np.stack([self.first, self.second])
        n = self.sizes[:, None, None]
        residuals = np.nan_to_num(groups - np.nanmean(groups, axis=1, keepdims=True))
        return residuals / np.sqrt(n * (n - 1))


def group_means(study: Study, values: np.ndarray) -> dict[str, np.ndarray]:
    """Each subject's mean of ``(row, feature)`` values in each group, the reference group first.

    The groups are the classes, or the ratings on either side of their median. Rows with a NaN
    are left out, and so is a group with no other rows.
    """
    groups, names = study.column("label"), control_first(study.target.classes)
    if not study.target.classes:
        cut = middle_rating(study.table)
        names = [f"rating \N{LESS-THAN OR EQUAL TO} {cut:g}", f"rating > {cut:g}"]
        groups = np.where(groups <= cut, *names)
    whole, subjects = np.isfinite(values).all(axis=1), study.codes("subject")
    means = {}
    for name in names:
        if (rows := whole & (groups == name)).any():
            by_subject = pd.DataFrame(values[rows], dtype=float).groupby(subjects[rows]).mean()
            means[name] = by_subject.reindex(range(subjects.max() + 1)).to_numpy()
    return means


def contrasts(means: dict[str, np.ndarray]) -> dict[str, Contrast]:
    """Each later group against the first."""
    reference = next(iter(means), "")
    return {name: Contrast(means[name], means[reference]) for name in list(means)[1:]}
