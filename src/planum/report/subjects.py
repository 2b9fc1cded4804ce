"""The main system's held-out scores, person by person."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from planum.core.result import Result
from planum.report.drawing import GREY, dots, key, named_rows, panels
from planum.report.page import Block, Plot, Section, Table
from planum.report.wording import control_first, count, number

#: With more people than this, a figure gives no names and no single samples.
MOST_NAMED = 32


def subjects_section(result: Result) -> Section:
    if not result.predictions.classes:
        return Section("Subjects", _ratings(result))
    if result.study.has_listeners:
        return Section("Listeners", _recalls(result, "observer", "listener"))
    if result.study.one_label_per("subject"):
        return Section("Subjects", _scores(result))
    return Section("Subjects", _recalls(result, "subject", "subject"))


def _scores(result: Result) -> list[Block]:
    """Where each subject has one class."""
    predictions, main = result.predictions, result.metrics["main"]
    people, samples = predictions.subjects(main), predictions.samples(main)
    right = (samples["label"] == samples["predicted"]).groupby(samples["subject"]).sum()
    people["right"] = people["subject"].map(right)
    rows = [
        [
            *(person[column] for column in ("subject", "label", "predicted")),
            f"{person['right']} of {person['samples']}",
            *(number(person[column], signed=True) for column in predictions.score_columns),
        ]
        for person in people.sort_values(["label", "subject"]).to_dict("records")
    ]
    wrong = [index for index, row in enumerate(rows) if row[1] != row[2]]
    header = ["Subject", "True", "Predicted", "Samples right"]
    header += [f"Score {name}" for name in predictions.classes]
    caption = (
        f"Each subject's mean score from {main}"
        f"{', with their samples as faint marks' * (len(people) <= MOST_NAMED)}. The line is the "
        "decision boundary. A score is not a probability."
    )
    title = f"Each subject's scores ({len(wrong)} of {len(rows)} misjudged, in bold)"
    return [
        Plot("subjects", caption, partial(_scores_figure, people, samples, predictions.classes)),
        Table(title, header, rows, n_labels=3, marked=wrong, folded=True),
    ]


def _recalls(result: Result, column: str, noun: str) -> list[Block]:
    """Where a person has samples of several classes."""
    table, main = result.predictions.table, result.metrics["main"]
    rows = table[(table["system"] == main) & ((table["observer"] != "") == (column == "observer"))]
    if rows[column].nunique() < 2:
        return []
    right = (rows["label"] == rows["predicted"]).groupby([rows[column], rows["label"]])
    recalls, sizes = right.mean().unstack(), rows.groupby(column).size()
    means = recalls.mean(axis=1).sort_values(ascending=False)
    cells = [
        [name, f"{sizes[name]:,}", *map(number, values), number(means[name])]
        for name, values in zip(recalls.index, recalls.to_numpy(), strict=True)
    ]
    caption = (
        f"The share of each {noun}'s held-out samples that {main} labelled correctly"
        f"{' before the vote' * (column == 'observer')}, averaged over their classes. The dashed "
        "line is chance."
    )
    header = [noun.capitalize(), "n", *recalls.columns, "Mean"]
    return [
        Plot("subjects", caption, partial(_recalls_figure, means, result.metrics["chance"], noun)),
        Table(f"Each {noun}'s recall per class", header, cells, folded=True),
    ]


def _ratings(result: Result) -> list[Block]:
    samples = result.predictions.samples(result.metrics["main"])
    grouped = samples.astype({"label": float, "predicted": float}).groupby(["subject", "label"])
    means = grouped["predicted"].agg(["size", "mean"]).reset_index()
    rows = [
        [subject, f"{n:,}", number(truth), number(mean), number(mean - truth, signed=True)]
        for subject, truth, n, mean in means.itertuples(index=False)
    ]
    caption = (
        "Each large point is the mean of one subject's held-out samples that share a rating. "
        "Perfect predictions would lie on the diagonal."
    )
    header = ["Subject", "Samples", "True", "Predicted", "Error"]
    return [
        Plot("ratings", caption, partial(_ratings_figure, means, samples, result.metrics["main"])),
        Table("Each subject's ratings", header, rows, folded=True),
    ]


def _people_axes(noun: str, names: list[str], n_keys: int = 0) -> tuple[Figure, Axes]:
    if len(names) <= MOST_NAMED:
        return named_rows(f"Each {noun}", names, n_keys=n_keys)
    figure, (axes,) = panels(f"Each {noun}", 3.4, left_in=0.4, n_keys=n_keys)
    axes.set(yticks=[], ylabel=f"{count(len(names), noun)}, in order")
    axes.invert_yaxis()
    return figure, axes


def _lead(rows: pd.DataFrame, classes: list[str]) -> np.ndarray:
    """The second class's score, or among several, the true class's lead over the best other."""
    scores = rows[[f"score_{name}" for name in classes]].to_numpy(dtype=float)
    if len(classes) == 2:
        return scores[:, 1]
    own = rows["label"].to_numpy()[:, None] == np.array(classes)
    return scores[own] - np.where(own, -np.inf, scores).max(axis=1)


def _scores_figure(people: pd.DataFrame, samples: pd.DataFrame, names: tuple[str, ...]) -> Figure:
    classes = control_first(names)
    people = people.assign(lead=_lead(people, classes), rank=people["label"].map(classes.index))
    people = people.sort_values(["rank", "lead"], ignore_index=True)
    figure, axes = _people_axes("subject", list(people["subject"]), len(classes))
    axes.axvline(0, color=GREY, linewidth=1)
    named, handles = len(people) <= MOST_NAMED, []
    for index, name in enumerate(classes):
        mine = people[people["label"] == name]
        if named:
            own = samples[samples["label"] == name]
            places = own["subject"].map(pd.Series(mine.index, mine["subject"]))
            colour = dots(index)["color"]
            axes.plot(_lead(own, classes), places, "|", color=colour, alpha=0.4)
        handles += axes.plot(mine["lead"], mine.index, **dots(index), ms=7 if named else 3.5)
    key(figure, handles, classes)
    axes.set_xlabel(
        f"Score: {classes[0][:20]} below zero, {classes[1][:20]} above"
        if len(classes) == 2
        else "Lead of the true class: correct above zero"
    )
    return figure


def _recalls_figure(means: pd.Series, chance: float, noun: str) -> Figure:
    figure, axes = _people_axes(noun, list(means.index))
    axes.axvline(chance, color=GREY, linestyle="--", linewidth=1)
    size = 7 if len(means) <= MOST_NAMED else 3.5
    axes.plot(means.to_numpy(), range(len(means)), **dots(0), ms=size, clip_on=False)
    axes.set(xlim=(0, 1), xlabel="Mean recall")
    return figure


def _ratings_figure(means: pd.DataFrame, samples: pd.DataFrame, system: str) -> Figure:
    figure, (axes,) = panels(f"Ratings predicted by {system}", 3.4, n_keys=2)
    points = samples[["label", "predicted"]].to_numpy(dtype=float)
    ends = [np.nanmin(points), np.nanmax(points)]
    axes.plot(ends, ends, color=GREY, linewidth=0.7)
    faint = axes.plot(*points.T, ".", color=GREY, ms=3, alpha=0.3, rasterized=len(points) > 2000)
    size = 7 if len(means) <= MOST_NAMED else 3.5
    large = axes.plot(means["label"], means["mean"], **dots(0), ms=size)
    key(figure, [*large, *faint], ["subject", "sample"])
    axes.set(xlabel="True rating", ylabel="Predicted rating")
    return figure
