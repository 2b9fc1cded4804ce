"""The calibration plot: stated probabilities against what happened."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import betaincinv

from planum.core.result import Result
from planum.report.drawing import GREY, dots, key, panels
from planum.report.page import Plot, Section
from planum.report.wording import control_first, joined, number

_FEWEST_CASES, _CASES_PER_BIN, _MOST_BINS = 12, 10, 8


def calibration_section(result: Result) -> Section:
    predictions, main = result.predictions, result.metrics["main"]
    stored = result.metrics.get("calibration")
    if not predictions.classes or not (stored or result.metrics.get("protocol")):
        return Section("Probabilities", [])
    if len(predictions.cases(main)[1]) < _FEWEST_CASES:
        return Section("Probabilities", [])
    probabilities, labels = predictions.probabilities(main)
    classes = predictions.classes
    shown = control_first(classes)[1:] if len(classes) == 2 else classes
    tables = {
        name: _bins(probabilities[:, classes.index(name)], labels == classes.index(name))
        for name in shown
    }
    found = shares(classes, np.bincount(labels, minlength=len(classes)) / len(labels))
    if stored:
        text = (
            f"The probabilities assume {shares(classes, stored['assumed_prevalence'].values())}, "
            f"and this study has {found}. The Brier score is {number(stored['brier'])}, where 0 "
            "is perfect."
        )
        if stored["slope"] is not None:
            text += (
                f" The calibration slope is {number(stored['slope'])}. Under 1 the probabilities "
                "are too sure, and over 1 too cautious."
            )
    else:
        text = (
            f"The stored model gives each new person a probability, which assumes this study's "
            f"mix of {found}. In a clinic where a class is rarer, its true probability is lower. "
            "In the plot, each case's probability comes from a curve fitted to the other cases."
        )
    cases = "people" if predictions.one_label_each(main) else "samples"
    caption = (
        f"The {len(labels):,} {cases} are grouped by the probability that {main} gave them. A "
        "point on the diagonal means that the probability was right: of those given 0.8, four in "
        "five had the class. Bars are 95% intervals."
    )
    numbers = pd.concat(tables, names=["class"]).reset_index("class")
    plot = Plot("calibration", caption, partial(_figure, tables))
    return Section("Probabilities", [text, plot], {"calibration": numbers})


def shares(classes: Sequence[str], values: Iterable[float]) -> str:
    """Such as "60% HC and 40% SZ"."""
    return joined([f"{100 * v:.3g}% {name}" for name, v in zip(classes, values, strict=True)])


def _bins(stated: np.ndarray, happened: np.ndarray) -> pd.DataFrame:
    """Groups of equal size, with Jeffreys' interval for each."""
    n_bins = np.clip(len(stated) // _CASES_PER_BIN, 2, _MOST_BINS)
    edges = np.quantile(stated, np.arange(1, n_bins) / n_bins)
    groups = pd.DataFrame({"stated": stated, "found": happened}).groupby(np.digitize(stated, edges))
    table = groups.mean().assign(n=groups.size())
    hits = table["found"] * table["n"]
    low, high = (betaincinv(hits + 0.5, table["n"] - hits + 0.5, q) for q in (0.025, 0.975))
    return table.assign(low=np.minimum(low, table["found"]), high=np.maximum(high, table["found"]))


def _figure(tables: dict[str, pd.DataFrame]) -> Figure:
    figure, (axes,) = panels("Calibration", 2.9, n_keys=len(tables))
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
    marks = []
    for index, table in enumerate(tables.values()):
        style = dots(index)
        axes.vlines(table["stated"], table["low"], table["high"], style["color"], alpha=0.4)
        marks += axes.plot(table["stated"], table["found"], **style, clip_on=False)
    key(figure, marks, list(tables))
    axes.set(xlabel="Stated probability", ylabel="Share that had the class")
    axes.margins(0.01)
    return figure
