"""Tract variables as pictures, and the page of an inversion run."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from planum.report.board import write_board
from planum.report.drawing import COLOURS, GREY, key, panels
from planum.report.exclusions import exclusions_section
from planum.report.page import Block, Headline, Plot, Section, Table, write_page
from planum.report.wording import count, number

PLOTTED_S = 10
_MOST_PLOTS = 4
_SYSTEMS = {
    "inversion": "inversion is the network that this run trained.",
    "ridge": "ridge is a linear regression on the same features.",
    "untuned": "untuned is the model that the inversion setting names, before any training here.",
}


class Comparison(NamedTuple):
    """A held-out utterance's targets and estimates, each (channel, frame)."""

    name: str
    targets: np.ndarray
    estimates: np.ndarray


def spectrogram_figure(
    title: str, speech: np.ndarray, rate_hz: int, tracks: np.ndarray, channels: Sequence[str]
) -> Figure:
    """(channel, frame) under the spectrogram of ``speech``, for the first `PLOTTED_S` seconds."""
    figure, (top, *rows) = panels(title, 0.7 * len(channels) + 0.7, rows=len(channels) + 1)
    size = rate_hz // 125
    speech = np.pad(speech[: PLOTTED_S * rate_hz], (0, size))
    with np.errstate(divide="ignore"):
        image = top.specgram(speech, NFFT=size, Fs=rate_hz, noverlap=size // 2, cmap="Greys")[-1]
    peak_db = max(np.asarray(image.get_array()).max(), -150)
    image.set_clim(peak_db - 65, peak_db)
    top.set_yticks([0, 4000], ["0", "4"])
    top.set_ylabel("kHz")
    _draw(rows, tracks, channels, COLOURS[0])
    return figure


def comparison_figure(shown: Comparison, channels: Sequence[str]) -> Figure:
    figure, rows = panels(shown.name, 0.7 * len(channels), rows=len(channels), n_keys=2)
    _draw(rows, shown.targets, channels, GREY)
    _draw(rows, shown.estimates, channels, COLOURS[1])
    key(figure, rows[0].lines, ["Target", "Estimate"])
    return figure


def write_inversion_report(
    output_dir: Path,
    metrics: Mapping[str, Any],
    settings: Mapping[str, Any],
    qc: pd.DataFrame,
    shown: Sequence[Comparison],
) -> None:
    """Write ``report.html``, ``figures/`` and TensorBoard's summary."""
    systems = metrics["systems"]
    main = systems[metrics["main"]]
    channels = list(main["sample"]["channels"])
    people = (
        count(main["subject"]["n"], "speaker"),
        count(main["sample"]["n"], "held-out utterance"),
    )
    figures = [(number(main["sample"][name.lower()]), f"Mean {name}") for name in ("r", "RMSE")]
    result: list[Block] = [Headline([*figures, people]), *metrics["summary"]]
    result.append(" ".join(_SYSTEMS[name] for name in systems))
    for title in ("r", "RMSE"):
        rows = [
            [name, *(number(each[title.lower()]) for each in (s, *s["channels"].values()))]
            for name, system in systems.items()
            for s in [system["sample"]]
        ]
        result.append(
            Table(f"{title} per variable", ["System", "Mean", *channels], rows, marked=[0])
        )
    rows = [
        [name, *(number(s["speakers"][name]["r"]) for s in systems.values())]
        for name in main["speakers"]
    ]
    result.append(Table("r per speaker", ["Speaker", *systems], rows, folded=len(rows) > 10))
    plots = [
        Plot(
            f"tracks/{index}",
            "A fold's first held-out utterance.",
            partial(comparison_figure, each, channels),
        )
        for index, each in enumerate(shown[:_MOST_PLOTS])
    ]
    sections = [Section("Result", result), Section("Tracks", plots), exclusions_section(qc)]
    pictures = write_page(
        output_dir, metrics["experiment"], sections, simulated=metrics["simulated"]
    )
    write_board(output_dir, metrics, settings, pictures)


def _draw(rows: Sequence[Axes], tracks: np.ndarray, channels: Sequence[str], colour: str) -> None:
    tracks = tracks[:, : 100 * PLOTTED_S]
    for axes, track, name in zip(rows, tracks, channels, strict=True):
        axes.plot(np.arange(len(track)) / 100, track, color=colour, linewidth=1)
        axes.set_ylabel(name, fontsize=7.5)
        axes.yaxis.set_label_coords(-0.11, 0.5)
        axes.tick_params(labelsize=7)
    rows[-1].set(xlabel="Time (s)", xlim=(0, max(tracks.shape[1], 1) / 100))
