"""The result and its uncertainty, the papers' tables, and the paired comparisons."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from planum.core.inputs import TrackLayout
from planum.core.result import Result
from planum.report.console import score_rows
from planum.report.drawing import COLOURS, GREY, named_rows
from planum.report.page import Block, Headline, Plot, Points, Section, Table
from planum.report.wording import METRICS, band, count, interval, listing, number, p_value

_MEANINGS = {
    "uar": "UAR (unweighted average recall) is the share of each class's samples that were "
    "labelled correctly, averaged over the classes. A perfect score is 1.",
    "r": "r is the correlation between the predicted and the true ratings. A perfect score is 1. "
    "MAE and RMSE are typical errors in the rating's own units, and CCC is the concordance.",
}


def result_section(result: Result) -> Section:
    metrics = result.metrics
    name, metric = metrics["main"], metrics["metric"]
    main, label = metrics["systems"][name], METRICS[metric]
    chance = number(metrics["chance"])
    headline = [(number(main["sample"][metric]), f"{label} of {name}; chance is {chance}")]
    if main.get("interval"):
        headline.append((interval(main["interval"]), "95% interval"))
    if main.get("p_value") is not None:
        headline.append((p_value(main["p_value"]), "p-value against chance"))
    people = result.study.table["subject"].nunique()
    noun = "listener" if any(result.study.observers) else "subject"
    headline.append((count(people, noun), count(main["sample"]["n"], "held-out sample")))
    rivals = [
        f"{row['against'].removeprefix('confound/')} alone scores {label} "
        f"{number(metrics['systems'][row['against']]['sample'][metric])}, which {row['system']} "
        "does not clearly beat."
        for row in metrics.get("confounds", ())
        if row["as_good"]
    ]
    caption = (
        f"Each system's {label} on held-out samples, with its 95% interval where one was "
        "computed. The dashed line is chance. Hollow points are baselines that use no features, "
        "such as confounds."
    )
    blocks: list[Block] = [
        Headline(headline),
        Points("A confound does as well, so the result may come from it", rivals, "warning"),
        Points(
            "This replication takes shortcuts that can inflate its score",
            metrics.get("shortcuts", ()),
            "warning",
        ),
        Points("", metrics.get("summary", ())),
        Plot("scores", caption, partial(_scores_figure, metrics)),
        _MEANINGS[metric],
    ]
    return Section("Result", blocks)


def systems_section(result: Result) -> Section:
    metrics = result.metrics
    header, rows = score_rows(metrics)
    marked = [list(metrics["systems"]).index(metrics["main"])]
    blocks: list[Block] = [Table("Scores on held-out samples", header, rows, marked=marked)]
    if result.predictions.classes:
        blocks += _class_tables(result)
    for name in featured(metrics):
        system = metrics["systems"][name]
        if weights := system.get("weights"):
            shares = listing([f"{view} {number(weight)}" for view, weight in weights.items()])
            blocks.append(f"Over the folds, {name} gave its views these mean weights: {shares}.")
    chosen = [
        [name, candidate, str(n_folds)]
        for name, system in metrics["systems"].items()
        for candidate, n_folds in (system.get("chosen") or {}).items()
    ]
    header = ["System", "Candidate", "Folds"]
    blocks.append(Table("What the inner folds chose", header, chosen, n_labels=2, folded=True))
    return Section("Systems", blocks)


def comparisons_section(result: Result) -> Section:
    metrics = result.metrics
    header = ["System", "Against", "n", "Difference", "95% interval", "p"]
    pairs = [[*_pair(row), p_value(row["p_holm"])] for row in metrics.get("comparisons", ())]
    confounds = [
        [*_pair(row), "yes" if row["as_good"] else "no"] for row in metrics.get("confounds", ())
    ]
    rivals = [index for index, row in enumerate(confounds) if row[-1] == "yes"]
    blocks: list[Block] = [
        f"Each difference in {METRICS[metrics['metric']]} is taken on the n samples that both "
        "systems scored. Above zero, the first system did better.",
        Table("Between systems", [*header, "p, Holm-corrected"], pairs, n_labels=2),
        Table("Against confounds", [*header, "Does as well"], confounds, n_labels=2, marked=rivals),
    ]
    return Section("Comparisons", blocks if pairs or confounds else [])


def featured(metrics: Mapping[str, Any]) -> list[str]:
    """The main system and the views that it fuses."""
    members = metrics["systems"][metrics["main"]].get("members") or ()
    names = dict.fromkeys([metrics["main"], *members])
    return [name for name in names if name in metrics["systems"]]


def is_model(system: Mapping[str, Any]) -> bool:
    return system["role"] in ("view", "fusion")


def _pair(row: Mapping[str, Any]) -> list[str]:
    return [
        row["system"],
        row["against"],
        f"{row['n']:,}",
        number(row["difference"], signed=True),
        interval(row.get("interval")),
        p_value(row.get("p_value")),
    ]


def _class_tables(result: Result) -> list[Table]:
    """Siriwardena et al.'s Table 4, and Wu et al.'s Table 3."""
    classes, main = result.predictions.classes, result.metrics["main"]
    scores = {name: s["sample"] for name, s in result.metrics["systems"].items() if is_model(s)}
    marked = [index for index, name in enumerate(scores) if name == main]

    def per_class(values: Mapping[str, float]) -> list[str]:
        return [number(values.get(name)) for name in classes]

    recalls = [[name, *per_class(s["recall"]), number(s["uar"])] for name, s in scores.items()]
    ranges = {name: ", ".join(map(band, _bands(result, name))) for name in scores}
    f1 = [
        [
            name,
            *[ranges[name] or number(None)] * any(ranges.values()),
            number(s["accuracy"]),
            number(s.get("fold_mean_accuracy")),
            *per_class(s["f1"]),
        ]
        for name, s in scores.items()
    ]
    labels = ["System", *["Index ranges"] * any(ranges.values())]
    header = [*labels, "Accuracy", "Mean over folds", *(f"F1 {name}" for name in classes)]
    return [
        Table("Recall per class", ["System", *classes, "UAR"], recalls, marked=marked),
        Table("Accuracy, and F1 per class", header, f1, len(labels), marked, folded=len(f1) > 8),
    ]


def _bands(result: Result, system: str) -> Sequence[Sequence[float]]:
    layout = result.inputs[system].layout if system in result.inputs else None
    return layout.bands if isinstance(layout, TrackLayout) and layout.form == "spectra" else ()


def _scores_figure(metrics: Mapping[str, Any]) -> Figure:
    systems, metric = metrics["systems"], metrics["metric"]
    names = sorted(systems, key=lambda name: (name != metrics["main"], not is_model(systems[name])))
    figure, axes = named_rows("Held-out scores", names)
    scores = np.array([systems[name]["sample"][metric] for name in names], dtype=float)
    ends = np.array([systems[name].get("interval") or (None, None) for name in names], dtype=float)
    models = [is_model(systems[name]) for name in names]
    colours = [COLOURS[1], *(COLOURS[0] if model else GREY for model in models[1:])]
    fills = [colour if model else "white" for colour, model in zip(colours, models, strict=True)]
    axes.axvline(metrics["chance"], color=GREY, linestyle="--", linewidth=1)
    axes.hlines(range(len(names)), *ends.T, colors=colours, linewidth=2)
    axes.scatter(scores, range(len(names)), 40, fills, edgecolors=colours, zorder=3, clip_on=False)
    axes.get_yticklabels()[0].set_fontweight("bold")
    axes.set(xlim=(0 if metric == "uar" else -1, 1), xlabel=METRICS[metric])
    return figure
