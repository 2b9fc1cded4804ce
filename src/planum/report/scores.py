"""The result and its uncertainty, the papers' tables, and the paired comparisons."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from planum.core.result import Result
from planum.core.significance import ALPHA
from planum.report.console import score_rows
from planum.report.drawing import COLOURS, GREY, named_rows
from planum.report.features import bands_of
from planum.report.page import Block, Headline, Plot, Points, Section, Table
from planum.report.summary import named
from planum.report.wording import (
    METRICS,
    band,
    confound,
    count,
    glossary,
    interval,
    joined,
    number,
    p_value,
)

_MOST_FEATURED = 7
_MEANINGS = {
    "uar": "UAR (unweighted average recall) is the share of each class's samples that were "
    "labelled correctly, averaged over the classes. A perfect score is 1. AUC is how often "
    "someone in a class gets a higher score for it than someone outside it: 0.5 is guessing.",
    "r": "r is the correlation between the predicted and the true ratings. A perfect score is 1. "
    "MAE and RMSE are typical errors in the rating's own units, and CCC is the concordance. "
    "R² is the share of the squared error of guessing the mean that a system removes.",
}
_KINDS = {"confound": "confound", "rival": "rival", "column": "other column"}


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
    noun = "listener" if result.study.has_listeners else "subject"
    headline.append((count(people, noun), count(main["sample"]["n"], "held-out sample")))
    caption = (
        f"Each system's {label} on held-out samples, with its 95% interval where one was "
        "computed. The dashed line is chance. Hollow points are baselines, which try to predict "
        "the label from one other thing alone, such as age."
    )
    sentences, verdict = list(metrics.get("summary", ())), []
    if metrics.get("verdict"):
        title, _, reason = sentences.pop(0).partition(". ")
        verdict = [Points(title, [reason], f"verdict {metrics['verdict']}")]
    blocks: list[Block] = [
        _question(result),
        *verdict,
        Headline(headline),
        Points(
            "This replication takes shortcuts that can inflate its score",
            metrics.get("shortcuts", ()),
            "warning",
        ),
        Points("", [*sentences, *_losses(result)]),
        Plot("scores", caption, partial(_scores_figure, metrics)),
        Points("The words on this page", _terms(metrics)),
    ]
    return Section("Result", blocks)


def systems_section(result: Result) -> Section:
    metrics = result.metrics
    header, rows = score_rows(metrics)
    blocks: list[Block] = [*_system_tables("Scores on held-out samples", header, rows, metrics)]
    if result.predictions.classes:
        blocks += [*_people_table(metrics), *_class_tables(result)]
    for name in featured(metrics):
        system = metrics["systems"][name]
        if weights := system.get("weights"):
            shares = joined([f"{view} {number(weight)}" for view, weight in weights.items()])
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
    blocks = [*_check_blocks(metrics), *_contribution_blocks(metrics)]
    pairs = [
        [
            f"{row['system']} \N{MINUS SIGN}\xa0{row['against']}",
            number(row["difference"], signed=True),
            interval(row["interval"]),
            p_value(row["p_holm"]),
            f"{row['n']:,}",
        ]
        for row in metrics.get("comparisons", ())
    ]
    if pairs:
        header = ["Systems", "Difference", "95% interval", "p", "n"]
        blocks += [
            f"Each difference in {METRICS[metrics['metric']]} is taken on the n samples that both "
            "systems scored. Above zero, the first system did better. The intervals are not "
            "corrected for their number.",
            Table("Between systems, with p corrected for their number", header, pairs),
        ]
    return Section("Comparisons", blocks)


def featured(metrics: Mapping[str, Any]) -> list[str]:
    """The main system and the views that it fuses, unless they are too many to tell apart."""
    members = metrics["systems"][metrics["main"]].get("members") or ()
    members = members if len(members) <= _MOST_FEATURED else ()
    names = dict.fromkeys([metrics["main"], *members])
    return [name for name in names if name in metrics["systems"]]


def is_model(system: Mapping[str, Any]) -> bool:
    return system["role"] in ("view", "fusion")


def _question(result: Result) -> str:
    if classes := result.predictions.classes:
        return f"Can the recordings tell {joined(classes)} apart?"
    target = result.settings.get("data", {}).get("target") or "the rating"
    return f"Can the recordings predict {target}?"


def _terms(metrics: Mapping[str, Any]) -> list[str]:
    name = metrics["main"]
    terms = [
        "A sample is what gets one prediction, such as a stretch of speech or a brain image. It is "
        "held out when the model that scores it has not learned from it.",
        _MEANINGS[metrics["metric"]],
    ]
    if views := glossary(metrics["systems"]):
        terms.append(f"A view is one way to describe a sample: {'; '.join(views)}.")
    members = metrics["systems"][name].get("members")
    combines = f", which combines {joined(members)}" if members else ""
    return [*terms, f"A system is anything that is scored. The main one is {name}{combines}."]


def _system_tables(
    caption: str, header: list[str], rows: list[list[str]], metrics: Mapping[str, Any]
) -> list[Table]:
    """Rows that start with a system's name. The baselines' are folded away, below the others."""
    models = [row for row in rows if is_model(metrics["systems"][row[0]])]
    baselines = [row for row in rows if row not in models]
    marked = [index for index, row in enumerate(models) if row[0] == metrics["main"]]
    return [
        Table(caption, header, models, marked=marked),
        Table("The same for the baselines", header, baselines, folded=True),
    ]


def _losses(result: Result) -> list[str]:
    n_lost = 0 if result.qc.empty else (result.qc["status"] == "left out").sum()
    share = f"{n_lost:,} of the {count(len(result.qc), 'recording')}"
    return [f"The analysis left out {share}. Exclusions, below, says why."] if n_lost else []


def _check_blocks(metrics: Mapping[str, Any]) -> list[Block]:
    checks = metrics.get("checks", ())
    rows = [
        [
            named(check),
            _KINDS[check["kind"]],
            _finding(check),
            f"{check['label_share']:.0%}",
            p_value(check["label_p_value"]),
            number(check["partial_r"]),
            p_value(check["p_value"]),
        ]
        for check in checks
    ]
    if not rows:
        return []
    header = ["Allowing for", "Kind", "Finding", "Link to the label", "p of the link"]
    header += ["Partial r", "p"]
    marked = [n for n, c in enumerate(checks) if c["kind"] == "confound" and c["could_explain"]]
    return [
        "A model can score well by picking up something else that goes with the label, such as age "
        "or background noise. The link to the label is the share of the label's variance that such "
        "a thing explains alone. The partial r says how well the model still predicts the label "
        "among people who are alike in that respect: 0 is not at all.",
        "Only confounds count towards the verdict. A rival is behaviour that an illness may itself "
        "change, such as how much someone says.",
        Table("Could something else explain the result?", header, rows, 3, marked),
    ]


def _finding(check: Mapping[str, Any]) -> str:
    if check["could_explain"]:
        return "inseparable from the label" if check["complete"] else "could account for it"
    if check["set_aside"]:
        return f"the result holds without {joined(check['set_aside'])}"
    holds = check["p_value"] is not None and check["p_value"] < ALPHA
    return "the result holds" if holds else "no clear link to the label"


def _contribution_blocks(metrics: Mapping[str, Any]) -> list[Block]:
    rows = [
        [
            row["system"],
            row["view"],
            number(row["partial_r"]),
            p_value(row["p_holm"]),
            str(row["n"]),
        ]
        for row in metrics.get("contributions", ())
    ]
    if not rows:
        return []
    return [
        "A view adds to the others if it passes two tests: it is better than chance by itself, and "
        "it still predicts the label after allowing for the other views. The table gives the "
        "larger p-value, with the second test corrected for the number of views. Two views that "
        "say the same thing each add nothing, however good they are.",
        Table("What each view adds", ["Fusion", "View", "Partial r", "p", "n"], rows, n_labels=2),
    ]


def _people_table(metrics: Mapping[str, Any]) -> list[Block]:
    """Where each subject has one class."""
    systems = {name: s.get("subject", {}) for name, s in metrics["systems"].items()}
    systems = {name: people for name, people in systems.items() if "auc" in people}
    if not systems:
        return []

    def figure(people: Mapping[str, Any], key: str) -> str:
        ends = people[f"{key}_interval"]
        return f"{number(people[key])} ({interval(ends)})" if ends else number(people[key])

    rows = [
        [
            name,
            str(people["n"]),
            *(figure(people, key) for key in ("auc", "sensitivity", "specificity")),
            p_value(people["p_value"]),
        ]
        for name, people in systems.items()
    ]
    control = next(iter(systems.values()))["control"]
    header = ["System", "Subjects", "AUC", "Sensitivity", "Specificity", "p of the AUC"]
    return [
        *_system_tables("Person by person, with 95% intervals", header, rows, metrics),
        f"Each person is judged by the mean of their samples' scores. Specificity is the share of "
        f"{control} who were called {control}, and sensitivity is the share of the others who "
        "were not.",
    ]


def _class_tables(result: Result) -> list[Table]:
    """Siriwardena et al.'s Table 4, and Wu et al.'s Table 3."""
    classes, main = result.predictions.classes, result.metrics["main"]
    scores = {name: s["sample"] for name, s in result.metrics["systems"].items() if is_model(s)}
    marked = [index for index, name in enumerate(scores) if name == main]

    def per_class(values: Mapping[str, float]) -> list[str]:
        return [number(values.get(name)) for name in classes]

    recalls = [[name, *per_class(s["recall"]), number(s["uar"])] for name, s in scores.items()]
    ranges = {name: ", ".join(map(band, bands_of(result, name))) for name in scores}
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


def _in_words(system: str) -> str:
    return f"{confound(system)} alone" if system.startswith("confound/") else system


def _scores_figure(metrics: Mapping[str, Any]) -> Figure:
    systems, metric = metrics["systems"], metrics["metric"]
    names = sorted(systems, key=lambda name: (name != metrics["main"], not is_model(systems[name])))
    figure, axes = named_rows("Held-out scores", [_in_words(name) for name in names])
    scores = np.array([systems[name]["sample"][metric] for name in names], dtype=float)
    ends = np.array([systems[name].get("interval") or (None, None) for name in names], dtype=float)
    models = [is_model(systems[name]) for name in names]
    colours = [COLOURS[1], *(COLOURS[0] if model else GREY for model in models[1:])]
    fills = [colour if model else "white" for colour, model in zip(colours, models, strict=True)]
    axes.axvline(metrics["chance"], color=GREY, linestyle="--", linewidth=1)
    axes.hlines(range(len(names)), ends[:, 0], ends[:, 1], colors=colours, linewidth=2)
    axes.scatter(scores, range(len(names)), 40, fills, edgecolors=colours, zorder=3, clip_on=False)
    axes.get_yticklabels()[0].set_fontweight("bold")
    axes.set(xlim=(0 if metric == "uar" else -1, 1), xlabel=METRICS[metric])
    return figure
