"""What drives each system on held-out samples: channels, or pairs of them at a lag."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from planum.core.inputs import TrackLayout
from planum.core.result import Result
from planum.report.drawing import COLOURS, key, named_rows, panels, room_in, short
from planum.report.page import Block, Plot, Section, Table
from planum.report.wording import METRICS, anatomical, joined, number

_MOST_CHANNELS = 25
_MOST_PAIRS = 5
_PER_CHANNEL = {"channels": "importance", "attention": "attention"}
_CAVEAT = (
    "These show what each trained model leaned on when it scored held-out samples. They describe "
    "the model, not a cause, and mean little where the model is no better than chance."
)


def explanations_section(result: Result) -> Section:
    blocks: list[Block] = []
    tables: dict[str, list[pd.DataFrame]] = {}
    for system, arrays in result.explanations.items():
        layout = result.inputs[system].layout
        if kinds := [kind for kind in _PER_CHANNEL if kind in arrays]:
            channels = channel_table(layout.channels, {kind: arrays[kind] for kind in kinds})
            tables.setdefault("channels", []).append(channels.assign(system=system))
            top_three = joined(list(channels["name"][:3]))
            caption = f"{_scored(result, system)} leans most on {top_three}."
            draw = partial(_channels_figure, channels, system)
            blocks.append(Plot(f"channels/{system}", caption, draw))
        if "pairs" in arrays and isinstance(layout, TrackLayout):
            pairs = pair_table(arrays["pairs"], layout)
            tables.setdefault("pairs", []).append(pairs.assign(system=system))
            top = pairs.iloc[0]
            partner = "its own past" if top["first"] == top["second"] else top.second_name
            caption = (
                f"Each pair's share of the importance, over all lags. {system} leans most on "
                f"{top.first_name} with {partner}, at a lag of {top.lag_ms:.0f} ms."
            )
            blocks.append(Plot(f"pairs/{system}", caption, partial(_pairs_figure, pairs, system)))
    for pairs in tables.get("pairs", ()):
        rows = [
            [row.first_name, row.second_name, f"{row.lag_ms:.0f} ms", f"{row.share:.1%}"]
            for row in pairs.head(_MOST_PAIRS).itertuples()
        ]
        header = ["Earlier", "Later", "Peak lag", "Share"]
        blocks.append(Table(f"The top pairs of {pairs['system'][0]}", header, rows, n_labels=2))
    numbers = {name: pd.concat(t).set_index("system").reset_index() for name, t in tables.items()}
    return Section("Explanations", [_CAVEAT, *blocks] if blocks else [], numbers)


def channel_table(channels: Sequence[str], arrays: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Each channel's share of the importance or of the attention, largest first."""
    shares = {_PER_CHANNEL[kind]: _shares(values) for kind, values in arrays.items()}
    names = [anatomical(channel) for channel in channels]
    table = pd.DataFrame({"channel": channels, "name": names, **shares})
    return table.sort_values(next(iter(shares)), ascending=False, ignore_index=True)


def pair_table(pairs: np.ndarray, layout: TrackLayout) -> pd.DataFrame:
    """Each pair's share of ``(channel, channel, lag)`` importance, largest first.

    Both orders of a pair count as one. At its peak, ``second`` follows ``first`` by ``lag_ms``.
    """
    rows = []
    for a, b in zip(*np.triu_indices(len(pairs)), strict=True):
        first, second = (a, b) if pairs[a, b].max() >= pairs[b, a].max() else (b, a)
        rows.append(
            {
                "first": layout.channels[first],
                "second": layout.channels[second],
                "first_name": anatomical(layout.channels[first]),
                "second_name": anatomical(layout.channels[second]),
                "lag_ms": 1000 * pairs[first, second].argmax() / layout.rate_hz,
                "share": pairs[a, b].sum() + pairs[b, a].sum() * (a != b),
            }
        )
    table = pd.DataFrame(rows).sort_values("share", ascending=False, ignore_index=True)
    return table.assign(share=_shares(table["share"].to_numpy()))


def _scored(result: Result, system: str) -> str:
    """Such as "tv (UAR 0.71)", so that a map of noise can be told from a finding."""
    metric, scores = result.metrics["metric"], result.metrics["systems"].get(system, {})
    return f"{system} ({METRICS[metric]} {number(scores.get('sample', {}).get(metric))})"


def _shares(values: np.ndarray) -> np.ndarray:
    """Of all that helped. What pulled towards the wrong answer has a negative share."""
    return values / (values.clip(0).sum() or 1)


def _channels_figure(channels: pd.DataFrame, system: str) -> Figure:
    shown = channels.head(_MOST_CHANNELS)
    kinds = [kind for kind in _PER_CHANNEL.values() if kind in shown]
    n_keys = len(kinds) * (len(kinds) > 1)
    figure, axes = named_rows(f"Channels that drive {system}", list(shown["name"]), n_keys=n_keys)
    height = 0.72 / len(kinds)
    bars = [
        axes.barh(shown.index - 0.36 + (i + 0.5) * height, 100 * shown[kind], height, color=colour)
        for i, (kind, colour) in enumerate(zip(kinds, COLOURS, strict=False))
    ]
    if n_keys:
        key(figure, bars, kinds)
    axes.set_xlabel(f"Share of the {' or '.join(kinds)} (%)")
    return figure


def _pairs_figure(pairs: pd.DataFrame, system: str) -> Figure:
    half = pairs.pivot_table("share", "first", "second")
    shares = half.combine_first(half.T)
    shown = sorted(shares.max().nlargest(_MOST_CHANNELS).index)
    names, places = [short(anatomical(channel), 22) for channel in shown], np.arange(len(shown))
    room = room_in(names) * (0.85 if len(names) > 12 else 1)
    figure, (axes,) = panels(
        f"Pairs that drive {system}", 2.8, left_in=room, right_in=0.7, bottom_in=0.8 * room
    )
    values = 100 * shares.loc[shown, shown].to_numpy()
    mesh = axes.pcolormesh(places, places, values, cmap="Blues", vmin=0)
    figure.colorbar(mesh, axes.inset_axes((1.04, 0, 0.04, 1)), format="%g%%")
    axes.set_xticks(places, names, rotation=50, ha="right", rotation_mode="anchor")
    axes.set_yticks(places, names)
    axes.tick_params(length=0, labelsize=7.5 if len(names) > 12 else 9)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    return figure
