"""The clinical measures, group by group."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from planum.core.inputs import Inputs, MeasureLayout
from planum.core.result import Result
from planum.core.study import Study
from planum.report.contrasts import contrasts, group_means
from planum.report.drawing import GREY, dots, key, named_rows
from planum.report.page import Block, Plot, Section, Table
from planum.report.wording import anatomical, interval, number

_MOST_DRAWN = 24
_INTRODUCTION = (
    "Each person is averaged first, and so counts once in a group. Hedges' g is the difference "
    "between two groups' means, in standard deviations between people. Its intervals are not "
    "corrected for their number, so about one in twenty excludes zero by chance. Where only "
    "some of a group have a measure, n says how many."
)


def measures_section(result: Result) -> Section:
    blocks: list[Block] = []
    frames = []
    for system, inputs in result.inputs.items():
        if not isinstance(inputs.layout, MeasureLayout) or result.study.has_listeners:
            continue
        table = measure_table(result.study, inputs, inputs.layout)
        frames.append(table.assign(system=system))
        if table["hedges_g"].notna().any():
            reference = table["group"].iloc[0]
            caption = (
                f"How each group differs from {reference}, with 95% intervals. A point to the "
                f"right of zero means a higher value than in {reference}."
            )
            blocks.append(Plot(f"measures/{system}", caption, partial(_figure, table, system)))
        blocks.append(_as_text(table, system))
    if not frames:
        return Section("Measures", [])
    numbers = pd.concat(frames).set_index("system").reset_index()
    blocks.sort(key=lambda block: isinstance(block, Table))
    return Section("Measures", [_INTRODUCTION, *blocks], {"measures": numbers})


def measure_table(study: Study, inputs: Inputs, layout: MeasureLayout) -> pd.DataFrame:
    """A row per measure and group. Each later group is set against the first."""
    values, rows = np.full((len(study), len(layout.channels)), np.nan), []
    values[inputs.present] = list(inputs.read(np.flatnonzero(inputs.present)))
    # A group that lacks one measure keeps its place, or another would become the reference.
    groups = group_means(study, np.where(inputs.present, 0, np.nan)[:, None])
    nobody = {group: np.full_like(people, np.nan) for group, people in groups.items()}
    for name, title, unit, column in zip(
        layout.channels, layout.titles, layout.units, values.T, strict=True
    ):
        means = nobody | group_means(study, column[:, None])
        against, (first, _, rest) = contrasts(means), title.partition(" ")
        title = f"{anatomical(first).replace('_', ' ')} {rest}".strip()
        for group, people in means.items():
            own = pd.Series(people[:, 0])
            g = np.ravel(against[group].effect_size()) if group in against else [np.nan] * 3
            about = [name, title[0].upper() + title[1:], unit, group]
            rows.append([*about, own.count(), own.mean(), own.std(), *g])
    columns = ["measure", "title", "unit", "group", "n", "mean", "sd", "hedges_g", "low", "high"]
    return pd.DataFrame(rows, columns=columns)


def _as_text(table: pd.DataFrame, system: str) -> Table:
    groups, rows = list(table["group"].unique()), []
    sizes = table.groupby("group")["n"].max()
    for (title, unit), own in table.groupby(["title", "unit"], sort=False):
        by_group = own.set_index("group").reindex(groups)
        means = [
            _mean_in_words(row.mean, row.sd, row.n, sizes[row.Index])
            for row in by_group.itertuples()
        ]
        effects = [
            f"{number(row.hedges_g, signed=True)} ({interval([row.low, row.high])})"
            if np.isfinite(row.hedges_g)
            else number(None)
            for row in by_group[1:].itertuples()
        ]
        rows.append([title, unit, *means, *effects])
    header = ["Measure", "Unit", *groups, *(f"g of {group} (95% interval)" for group in groups[1:])]
    caption = f"Each group's mean (and standard deviation) in {system}"
    return Table(caption, header, rows, n_labels=2, folded="/" in system)


def _mean_in_words(mean: float, sd: float, n: int, group_size: int) -> str:
    if n < 2:
        return number(None)
    text = f"{_rounded(mean, 3)} ({_rounded(sd, 2)})"
    return text if n == group_size else f"{text}, n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{n}"


def _rounded(value: float, digits: int) -> str:
    """To so many significant digits, with 120 for 1.2e+02."""
    text = f"{value:#.{digits}g}"
    if "e+" in text:
        text = f"{float(text):.0f}"
    return text.removesuffix(".").replace("-", "\N{MINUS SIGN}")


def _figure(table: pd.DataFrame, system: str) -> Figure:
    """The first measures, which are the voice's, and not the largest, which would mislead."""
    known = table.dropna(subset="hedges_g")
    titles = list(known["title"].unique()[:_MOST_DRAWN])
    groups = dict(list(known[known["title"].isin(titles)].groupby("group", sort=False)))
    figure, axes = named_rows(f"Effect sizes in {system}", titles, n_keys=len(groups))
    axes.axvline(0, color=GREY, linewidth=1)
    handles = []
    for index, rows in enumerate(groups.values()):
        places = rows["title"].map(titles.index) + 0.5 * ((index + 0.5) / len(groups) - 0.5)
        axes.hlines(places, rows["low"], rows["high"], color=dots(index)["color"], linewidth=1.2)
        handles += axes.plot(rows["hedges_g"], places, **dots(index), ms=5)
    key(figure, handles, list(groups))
    axes.set_xlabel(f"Hedges' g against {table['group'].iloc[0][:20]}")
    return figure
