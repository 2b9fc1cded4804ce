"""The features that nothing was fitted for: their names, and how far the groups differ in them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from planum.core.inputs import TrackLayout
from planum.core.result import Result
from planum.report.contrasts import contrasts, group_means
from planum.report.page import Section, Table
from planum.report.wording import anatomical, band, interval, number

#: Wider features, such as voxels or a network's layers, mean nothing one by one.
_MOST_FEATURES = 1500
_MOST_ROWS = 10


def spectra_layout(result: Result, system: str) -> TrackLayout | None:
    layout = result.inputs[system].layout if system in result.inputs else None
    return layout if isinstance(layout, TrackLayout) and layout.form == "spectra" else None


def encoders_of(result: Result, system: str) -> Sequence[dict]:
    """The settings of a track view's candidate encoders."""
    view = result.settings.get("views", {}).get(system, {})
    return (view.get("features") or {}).get("encoders", ())


def bands_of(result: Result, system: str) -> Sequence[Sequence[float]]:
    """The ranges of normalised rank that a system reads, if it reads the same ones in all folds."""
    layout, encoders = spectra_layout(result, system), encoders_of(result, system)
    if not layout or len(encoders) != 1 or "bands" not in encoders[0]:
        return ()
    return encoders[0]["bands"] or layout.bands


def named_features(result: Result) -> Iterator[tuple[str, list[str], np.ndarray]]:
    """Each system's feature names and ``(row, feature)`` values, where rows are subjects' own."""
    if result.study.is_time_series or any(result.study.observers):
        return
    for system, values in result.features.items():
        if values.shape[1] <= _MOST_FEATURES:
            yield system, _names(result, system, values.shape[1]), values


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
    table = Table("Group differences in the features", header, rows, n_labels=2)
    return Section("Effect sizes", [text, table] if rows else [], {"effect_sizes": effects})


def _names(result: Result, system: str, n_features: int) -> list[str]:
    channels, encoders = result.inputs[system].layout.channels, encoders_of(result, system)
    names = [anatomical(channel) for channel in channels]
    if layout := spectra_layout(result, system):
        # The features are those of the first candidate.
        names = [f"rank {rank + 1}" for rank in range(layout.shape[-1])]
        if encoders and "bands" in encoders[0]:
            names = [f"band {band(ends)}" for ends in encoders[0]["bands"] or layout.bands]
        if len(layout.delays_frames) > 1:
            names = [f"{name}, delay {delay}" for delay in layout.delays_frames for name in names]
    return names if len(names) == n_features else [f"feature {i + 1}" for i in range(n_features)]
