"""The features that nothing was fitted for: their names, and how far the groups differ in them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from planum.core.inputs import TrackLayout
from planum.core.result import Result
from planum.report.contrasts import contrasts, group_means
from planum.report.page import Section, Table
from planum.report.wording import anatomical, interval, number

#: Wider features, such as voxels or a network's layers, mean nothing one by one.
_MOST_FEATURES = 1500
_MOST_ROWS = 10


def spectra_layout(result: Result, system: str) -> TrackLayout | None:
    layout = result.inputs[system].layout if system in result.inputs else None
    return layout if isinstance(layout, TrackLayout) and layout.form == "spectra" else None


def bands_of(result: Result, system: str) -> Sequence[Sequence[float]]:
    """The ranges of normalised rank that a system reads, if it reads the same ones in all folds."""
    return result.methods[system].bands if system in result.methods else ()


def named_features(result: Result) -> Iterator[tuple[str, list[str], np.ndarray]]:
    """Each system's feature names and ``(row, feature)`` values, where rows are subjects' own."""
    if result.study.is_time_series or result.study.has_listeners:
        return
    for system, values in result.features.items():
        if values.shape[1] <= _MOST_FEATURES:
            numbered = [f"feature {number + 1}" for number in range(values.shape[1])]
            yield system, list(map(anatomical, result.methods[system].names)) or numbered, values


def effects_section(result: Result) -> Section:
    frames = []
    for system, names, values in named_features(result):
        means = group_means(result.study, values)
        for group, contrast in contrasts(means).items():
            g, low, high = contrast.effect_size()
            columns = {
                "system": system,
                "feature": names,
                "group": group,
                "reference": next(iter(means)),
                "n_group": contrast.sizes[0],
                "n_reference": contrast.sizes[1],
                "difference": contrast.difference,
            }
            frames.append(pd.DataFrame(columns).assign(hedges_g=g, low=low, high=high))
    if not frames:
        return Section("Effect sizes", [])
    effects = pd.concat(frames, ignore_index=True)
    known = effects.dropna(subset="hedges_g")
    largest = known.sort_values("hedges_g", key=abs, ascending=False).groupby("system")
    shown = largest.head(_MOST_ROWS).sort_index()
    rows = [
        [
            f"{row.system}: {row.feature}",
            f"{row.group} against {row.reference}",
            number(row.hedges_g, signed=True),
            interval([row.low, row.high]),
        ]
        for row in shown.itertuples()
    ]
    text = (
        "These are the single numbers that the models read, such as one eigenvalue at one delay. "
        "Hedges' g is the difference between two groups' means, in standard deviations between "
        "subjects. Each subject counts once in a group. The intervals are not corrected for "
        "their number."
    )
    if len(shown) < len(known):
        text += (
            f" Only each system's {_MOST_ROWS} largest effects are shown, and picking the "
            "largest overstates them."
        )
    header = ["Feature", "Groups", "g", "95% interval"]
    folded = len(shown) < len(known)
    table = Table("Group differences in the features", header, rows, n_labels=2, folded=folded)
    return Section("Effect sizes", [text, table] if rows else [], {"effect_sizes": effects})
