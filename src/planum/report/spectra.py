"""The spectrum and difference plots of Siriwardena et al. (2021), with their uncertainty."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from planum.core.inputs import Inputs
from planum.core.result import Result
from planum.core.study import Study
from planum.report.contrasts import FEWEST_FOR_BAND, contrasts, group_means
from planum.report.drawing import GREY, key, line, panels, short
from planum.report.features import bands_of, spectra_layout
from planum.report.page import Block, Plot, Section
from planum.report.wording import joined

_TICKS = (0, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1)
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_INTRODUCTION = (
    "A spectrum shows how a person's movements share their variation. When the first few "
    "eigenvalues are large and the last are small, the channels move together in few, simple "
    "ways. A flatter spectrum means more complex coordination. Each subject is averaged first, "
    "and so counts once in a group."
)


def spectra_section(result: Result) -> Section:
    blocks: list[Block] = []
    frames = []
    for system, inputs in result.inputs.items():
        if not (layout := spectra_layout(result, system)) or not inputs.present.any():
            continue
        scale = len(layout.delays_frames) // 2
        delay_ms = round(1000 * layout.delays_frames[scale] / layout.rate_hz)
        curves, bands = spectrum_table(result.study, inputs, scale), bands_of(result, system)
        frames.append(curves.assign(system=system, delay_ms=delay_ms))
        title = f"Eigenspectrum of {system}, delay {delay_ms} ms"
        draw = partial(spectrum_figure, curves, title, bands)
        blocks.append(Plot(f"spectrum/{system}", _caption(curves, bool(bands)), draw))
    if not frames:
        return Section("Coordination", [])
    numbers = pd.concat(frames).set_index(["system", "delay_ms"]).reset_index()
    return Section("Coordination", [_INTRODUCTION, *blocks], {"spectra": numbers})


def spectrum_table(study: Study, inputs: Inputs, scale: int) -> pd.DataFrame:
    """A row per group and rank. The bands hold for all ranks and all groups at once."""
    spectra = np.full((len(study), inputs.layout.shape[-1]), np.nan)
    rows = np.flatnonzero(inputs.present)
    for row, array in zip(rows, inputs.read(rows), strict=True):
        spectra[row] = array[scale]
    means = group_means(study, spectra)
    others, frames = contrasts(means), []
    for group, values in means.items():
        frame = pd.DataFrame({"group": group, "rank": np.arange(spectra.shape[1]) + 1})
        frame["subjects"], frame["mean"] = np.isfinite(values[:, 0]).sum(), np.nanmean(values, 0)
        if contrast := others.get(group):
            difference, half = contrast.difference, contrast.half_band(0.05 / len(others))
            frame = frame.assign(difference=difference, low=difference - half)
            frame = frame.assign(high=difference + half, hedges_g=contrast.effect_size()[0])
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def spectrum_figure(curves: pd.DataFrame, title: str, bands: Sequence[Sequence[float]]) -> Figure:
    groups = dict(list(curves.groupby("group", sort=False)))
    figure, axes = panels(title, 4.7, rows=3, left_in=0.8, n_keys=len(groups))
    spectrum, difference, effect = axes
    x = _stretch(np.linspace(0, 1, curves["rank"].max()))
    for panel in axes:
        for ends in bands:
            panel.axvspan(*_stretch(ends), color="#ECEEF1", linewidth=0, zorder=0)
        panel.yaxis.set_label_coords(-0.12, 0.5)
    handles = []
    for index, rows in enumerate(groups.values()):
        style = line(index)
        handles += spectrum.plot(x, rows["mean"].clip(1e-12), **style, linewidth=1.3)
        if index:
            low, high, g = rows[["low", "high", "hedges_g"]].to_numpy().T
            difference.fill_between(x, low, high, color=style["color"], alpha=0.18, linewidth=0)
            difference.plot(x, rows["difference"], **style, linewidth=1.3)
            effect.plot(x, g, **style, linewidth=1.3)
            clear = (low > 0) | (high < 0)
            effect.plot(x[clear], g[clear], "o", color=style["color"], markersize=3, clip_on=False)
    for panel in (difference, effect):
        panel.axhline(0, color=GREY, linewidth=0.8)
        panel.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    spectrum.set(yscale="log", ylabel="Eigenvalue")
    spectrum.yaxis.set(major_locator=LogLocator(numticks=5), minor_locator=NullLocator())
    spectrum.yaxis.set_major_formatter(FuncFormatter(_power_of_ten))
    difference.set_ylabel(f"Difference from\n{short(next(iter(groups)), 18)}")
    effect.set(xlim=(0, 1), ylabel="Effect size g", xlabel="Normalised rank, stretched at the ends")
    effect.set_xticks(_stretch(_TICKS), [f"{tick:g}" for tick in _TICKS])
    names = [f"{short(name, 18)} (n = {rows['subjects'].iloc[0]})" for name, rows in groups.items()]
    key(figure, handles, names)
    return figure


def _caption(curves: pd.DataFrame, has_bands: bool) -> str:
    sizes = curves.groupby("group", sort=False)["subjects"].first()
    caption = (
        f"Top: each group's mean spectrum. Middle: its difference from {sizes.index[0]}, in a 95% "
        "band that holds for all ranks and groups at once. Bottom: the difference in standard "
        "deviations between subjects, with dots where the band excludes zero."
    )
    caption += " Grey columns are the ranks that the model reads." * has_bands
    if small := list(sizes.index[sizes < FEWEST_FOR_BAND]):
        caption += f" A band needs {FEWEST_FOR_BAND} subjects a group; {joined(small)} had fewer."
    return caption


def _stretch(ranks: Sequence[float] | np.ndarray) -> np.ndarray:
    """Widen both ends of the axis, where the paper zooms in."""
    return np.arcsin(np.sqrt(ranks)) / (np.pi / 2)


def _power_of_ten(value: float, _: int) -> str:
    power = round(np.log10(value))
    return f"{value:g}" if abs(power) <= 2 else f"10{str(power).translate(_RAISED)}"
