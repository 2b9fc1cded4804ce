"""What only a rating has: the mean to beat, r within groups, and change within a person."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from planum.core.vote import pool
from planum.stats.conditional import Partial, Units
from planum.stats.confounds import Alternative
from planum.stats.resampling import Resampling


def centred(scores: np.ndarray, means: np.ndarray) -> np.ndarray:
    """``(replicate, row, 1)`` predictions, less the mean rating of their training sets.

    Holding out a high rating lowers the mean of the rest, and with it the prediction. That pulls
    r below zero, and to -1 for a system that predicts the mean.
    """
    scores, means = scores.astype(np.float64), means[: len(scores)]
    if np.nanstd(scores[0]) < np.nanstd(means[0]) / 2:  # It does not follow the mean.
        return scores
    differences = scores - means
    if len(scores) == 1 and np.nanstd(differences) < 2 * np.nanstd(means):
        differences = scores - _followed_share(scores, means) * means
        differences -= np.nanmean(differences)
    rounding = 1e-6 * np.nanmax(np.abs(means[0]))
    return np.where(np.abs(differences) <= rounding, 0, differences)


def _followed_share(scores: np.ndarray, means: np.ndarray) -> float:
    """How far nearly constant predictions move with the training mean, from 0 to 1.

    Taking away more than that would write the held-out rating into them, and only a test that
    refits could tell. A training median, say, moves less than the mean does.
    """
    known = np.isfinite(scores + means)
    (spread, shared), _ = np.cov(means[known], scores[known])
    return float(np.clip(shared / spread, 0, 1))


def complete(
    system: dict[str, Any],
    scores: np.ndarray,
    tested: np.ndarray,
    means: np.ndarray | None,
    resampling: Resampling,
    others: Sequence[Alternative],
) -> None:
    """Add a rating's own figures to a system of ``metrics.json``.

    ``scores``, their centred form ``tested``, and the training sets' ``means`` are ``(row, 1)``.
    Without those means, the mean to beat is that of the ratings at hand.
    """
    study = resampling.study
    labels, is_model = study.labels[:, None], system["role"] in ("view", "fusion")
    if means is None:
        means = np.full(labels.shape, labels.mean())
    for level, column, owner in (("sample", "id", system), ("subject", "subject", None)):
        if (found := system.get(level)) is None:
            continue
        codes = study.codes(column)
        values = pool(np.column_stack([labels, scores, means])[None], codes, codes.max() + 1)[0]
        truth, predicted, mean = values[np.isfinite(values).all(axis=1)].T
        spread = max(((mean - truth) ** 2).sum(), 1e-24)
        found["r2"] = float(1 - ((predicted - truth) ** 2).sum() / spread)
        found["mae_of_mean"] = float(np.abs(mean - truth).mean())
        if not is_model:  # A baseline says little more than the mean, so its plain r misleads.
            found["ccc"] *= found["r_centred"] / found["r"] if found["r"] else 0
            found["r"] = found["r_centred"]
        if ends := (owner or found)["interval"]:
            ends[:] = min(ends[0], found["r"]), max(ends[1], found["r"])
    if is_model and not study.is_time_series:
        by_name = {other.name: other for other in others}
        if "label" in by_name:
            system["within_groups"] = _within_groups(tested, by_name["label"], resampling)
        if "visit" in by_name and not study.one_label_per("subject"):
            system["change"] = _change(tested, by_name["visit"], resampling)


def _within_groups(
    scores: np.ndarray, groups: Alternative, resampling: Resampling
) -> dict[str, Any] | None:
    units = Units.of(resampling)
    scores, shares = units.means(scores), units.means(groups.values)
    if not (pooled := _figures(units.partial(scores, [shares]))):
        return None
    pooled["groups"] = {
        name: _figures(units.partial(np.where(shares[:, [number]] > 0.5, scores, np.nan)))
        for number, name in enumerate(groups.levels)
    }
    return pooled


def _change(
    scores: np.ndarray, visit: Alternative, resampling: Resampling
) -> dict[str, Any] | None:
    """Whether a person's prediction rises and falls with their rating, from visit to visit."""
    units = Units.of(resampling, resampling.study.codes("subject", "visit"))
    scores = units.means(scores)
    if not (found := _figures(units.partial(scores, within=True))):
        return None
    drift = [units.means(visit.values)]
    return found | {"given_visit": _figures(units.partial(scores, drift, within=True))}


def _figures(partial: Partial | None) -> dict[str, Any] | None:
    return {"n": partial.n, "r": partial.r, "p_value": partial.p_value} if partial else None
