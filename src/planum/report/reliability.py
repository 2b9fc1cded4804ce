"""Whether a feature comes out the same when a person is measured again."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import fdtri

from planum.core.result import Result
from planum.core.study import Study
from planum.report.features import named_features
from planum.report.page import Section, Table
from planum.report.wording import interval, number

_FEWEST_UNITS = 3
_MOST_ROWS = 8


def icc(values: np.ndarray, units: np.ndarray, *, of_mean: bool = False) -> np.ndarray:
    """The one-way intraclass correlation of ``(measurement, feature)`` values.

    Returns ``(3, feature)``: Shrout and Fleiss's ICC(1,1), or with ``of_mean`` their ICC(1,k),
    and the ends of its 95% interval. Units may differ in their number of measurements.
    """
    grouped = pd.DataFrame(values, dtype=float).groupby(units)
    sizes, fitted = grouped.size().to_numpy(), grouped.transform("mean").to_numpy()
    between, within = len(sizes) - 1, len(values) - len(sizes)
    k = (len(values) - (sizes**2).sum() / len(values)) / between
    quantiles = np.array([1, fdtri(between, within, 0.975), fdtri(between, within, 0.025)])
    signal = ((fitted - fitted.mean(axis=0)) ** 2).sum(axis=0) / between / quantiles[:, None]
    noise = ((values - fitted) ** 2).sum(axis=0) / within
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = (signal - noise) / (signal + (not of_mean) * (k - 1) * noise)
    # The correction for halves has no lower bound, but no correlation is under -1.
    return np.where(np.ptp(values, axis=0) > 0, estimate.clip(-1), np.nan)


def reliability(study: Study, values: np.ndarray) -> Iterator[tuple[str, int, np.ndarray]]:
    """Each kind of reliability that the study allows, with its number of units and its `icc`."""
    whole = np.isfinite(values).all(axis=1)
    frame = pd.DataFrame(values[whole], dtype=float)
    person = ["subject", "label"] if study.target.classes else ["subject"]
    visit = ["visit"] if "visit" in study.table else []
    occasion = study.codes("subject", "label", *visit)[whole]
    order = frame.groupby(occasion)
    later = order.cumcount() >= pd.Series(occasion).map(order.size()) / 2
    repeats = {"split-half": [occasion, later.to_numpy()]}
    if visit:
        repeats["between visits"] = [study.codes(*person)[whole], study.codes(*visit)[whole]]
    for kind, keys in repeats.items():
        means = frame.groupby(keys).mean()
        units = means.index.get_level_values(0)
        twice = units.duplicated(keep=False)
        if (n := units[twice].nunique()) >= _FEWEST_UNITS:
            measured = means.to_numpy()[twice]
            yield kind, n, icc(measured, units[twice].to_numpy(), of_mean=kind == "split-half")


def reliability_section(result: Result) -> Section:
    frames, rows = [], []
    for system, names, values in named_features(result):
        for kind, n, (estimate, low, high) in reliability(result.study, values):
            columns = {"system": system, "feature": names, "kind": kind, "n": n}
            frames.append(pd.DataFrame(columns).assign(icc=estimate, low=low, high=high))
            shown = list(zip(names, estimate, zip(low, high, strict=True), strict=True))
            if len(names) > _MOST_ROWS:
                median = frames[-1]["icc"].median()
                shown = [(f"median of {len(names):,} features", median, (np.nan, np.nan))]
            rows += [
                [f"{system}: {name}", kind, f"{n:,}", number(value), interval(ends)]
                for name, value, ends in shown
            ]
    if not frames:
        return Section("Reliability", [])
    text = (
        "The intraclass correlation (ICC) is 1 if a feature comes out the same each time a person "
        "is measured, and 0 if it is noise. Split-half compares the earlier and the later half of "
        "a subject's samples in one visit, corrected to the whole visit."
    )
    if any(row[1] == "between visits" for row in rows):
        text += " Between visits compares the visits' means, so a real change lowers it."
    header = ["Feature", "Kind", "n", "ICC", "95% interval"]
    table = Table("Reliability of the features", header, sorted(rows, key=lambda r: r[1]), 2)
    return Section("Reliability", [text, table], {"reliability": pd.concat(frames)})
