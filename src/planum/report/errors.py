"""Where the main system is right and wrong: confusions, ROC curves, and each subject's scores."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import auc, roc_curve

from planum.core.result import Result
from planum.report.drawing import GREY, key, line, panels, room_in, short
from planum.report.page import Block, Plot, Section, Table
from planum.report.scores import featured, is_model
from planum.report.wording import control_first, number


def errors_section(result: Result) -> Section:
    classes, main = result.predictions.classes, result.metrics["main"]
    if not classes:
        return Section("Errors", [])
    systems, shown = result.metrics["systems"], featured(result.metrics)
    counts = {
        name: np.array(systems[name]["sample"]["confusion"])
        for name in dict.fromkeys([*shown, *systems])
        if is_model(systems[name]) or name == main
    }
    blocks: list[Block] = [
        Plot(
            "confusion",
            "Held-out samples by true and predicted class. The shade is the share of its row, so "
            "a good system is dark on the diagonal.",
            partial(_confusion_figure, counts.pop(main), classes, main),
        ),
        Plot(
            "roc",
            "What each threshold on the score would find, and how many false alarms it would "
            "raise. AUC is the area under a curve: 0.5 is chance. Scores are pooled over folds.",
            partial(_roc_figure, result),
        ),
    ]
    header = ["True \\ predicted", *classes]
    rest: list[list[str]] = []
    tints: list[list[float]] = []
    for name, matrix in counts.items():
        rows = [[label, *map(str, row)] for label, row in zip(classes, matrix, strict=True)]
        shades = _shares(matrix).tolist()
        if name in shown:
            blocks.append(Table(f"Confusions of {name}", header, rows, shades=shades))
        else:
            rest += [[name * (index == 0), *row] for index, row in enumerate(rows)]
            tints += shades
    title = "Confusions of the other systems"
    blocks.append(Table(title, ["System", *header], rest, n_labels=2, shades=tints, folded=True))
    return Section("Errors", blocks)


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=1, keepdims=True).clip(1)


def _confusion_figure(counts: np.ndarray, classes: tuple[str, ...], system: str) -> Figure:
    names = [short(name, 18) for name in classes]
    slanted = len(names) * max(map(len, names)) > 38
    figure, (axes,) = panels(
        f"Confusions of {system}",
        3.1,
        left_in=room_in(names) + 0.25,
        bottom_in=0.35 + 0.7 * room_in(names) if slanted else 0.55,
    )
    shares, places = _shares(counts), np.arange(len(names))
    axes.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    for (row, column), n in np.ndenumerate(counts if len(names) <= 12 else np.empty((0, 0))):
        ink = "white" if shares[row, column] > 0.6 else "black"
        size = 12 if len(names) <= 4 else 8
        axes.text(column, row, str(n), ha="center", va="center", color=ink, size=size)
    anchor = "right" if slanted else "center"
    axes.set_xticks(places, names, rotation=40 * slanted, ha=anchor, rotation_mode="anchor")
    axes.set_yticks(places, names)
    axes.set(xlabel="Predicted", ylabel="True", ylim=(len(names) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def roc_curves(result: Result) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """False and true positive rates: per featured system for two classes, else per class."""
    classes, main = control_first(result.predictions.classes), result.metrics["main"]
    wanted = {name: (main, name) for name in classes}
    if len(classes) == 2:
        wanted = {name: (name, classes[1]) for name in featured(result.metrics)}
    samples = {system: result.predictions.samples(system) for system, _ in wanted.values()}
    curves = {}
    for name, (system, positive) in wanted.items():
        rows = samples[system].dropna(subset=f"score_{positive}")
        truth = (rows["label"] == positive).to_numpy()
        if 0 < truth.sum() < len(truth):
            curves[name] = roc_curve(truth, rows[f"score_{positive}"])[:2]
    return curves


def _roc_figure(result: Result) -> Figure:
    curves, classes = roc_curves(result), control_first(result.predictions.classes)
    title = f"ROC for {classes[1]}" if len(classes) == 2 else "ROC, each class against the rest"
    figure, (axes,) = panels(title, 2.9, n_keys=len(curves))
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
    lines = [axes.plot(*curve, **line(i))[0] for i, curve in enumerate(curves.values())]
    names = [f"{short(name, 18)}, AUC {number(auc(*curve))}" for name, curve in curves.items()]
    key(figure, lines, names)
    axes.set(xlabel="False alarms (1 \N{MINUS SIGN} specificity)", ylabel="Found (sensitivity)")
    axes.margins(0.01)
    return figure
