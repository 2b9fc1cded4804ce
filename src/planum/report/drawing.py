"""The look that all figures share. Each is one column wide, so it stays legible on a phone."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.cells import cell_len

from planum.io.atomic import write_bytes
from planum.report.fonts import HOUSE_FONT, legible, make_legible

#: Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#B8A800")
GREY = "#6B7280"
WIDTH_IN = 4.8
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "os^Dv"
_STYLE = {
    "text.parse_math": False,  # A class may be named $x_$.
    "font.family": [HOUSE_FONT],
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Placing a title by itself lays out every tick a second time.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": "black",
    "ytick.labelcolor": "black",
    "grid.color": "#E5E8EC",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.columnspacing": 1.2,
}


def panels(
    title: str,
    height_in: float,
    *,
    rows: int = 1,
    left_in: float = 0.7,
    right_in: float = 0.15,
    bottom_in: float = 0.55,
    n_keys: int = 0,
) -> tuple[Figure, list[Axes]]:
    """A figure of stacked axes, ``height_in`` tall in all, with room for a `key` of ``n_keys``."""
    top_in = 0.45 + 0.19 * -(-n_keys // _key_columns(n_keys))
    total_in = height_in + top_in + bottom_in
    figure = Figure((WIDTH_IN, total_in))
    figure.text(0.01, 1 - 0.2 / total_in, short(title, 44), weight="bold", size=10)
    margins = {
        "left": left_in / WIDTH_IN,
        "right": 1 - right_in / WIDTH_IN,
        "top": 1 - top_in / total_in,
        "bottom": bottom_in / total_in,
        "hspace": 0.12,
    }
    axes = figure.subplots(rows, sharex=True, squeeze=False, gridspec_kw=margins)
    return figure, list(axes[:, 0])


def named_rows(title: str, names: Sequence[str], *, n_keys: int = 0) -> tuple[Figure, Axes]:
    """Axes with a row per name, the first on top, at ``y = 0, 1, ...``."""
    names = [short(name) for name in names]
    height_in = max(0.19 * len(names), min(0.34 * len(names), 2.4), 0.7)
    figure, (axes,) = panels(title, height_in, left_in=room_in(names), n_keys=n_keys)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure, axes


def key(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """A legend under the title, where it can hide no data."""
    columns = _key_columns(len(names))
    figure.legend(
        handles,
        [short(name, 60 // columns) for name in names],
        loc="upper left",
        bbox_to_anchor=(0, 1 - 0.25 / figure.get_figheight()),
        ncols=columns,
    )


def line(index: int) -> dict[str, Any]:
    """The style of the ``index``-th curve. Dashes tell curves apart in grey print too."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}


def dots(index: int) -> dict[str, Any]:
    """The style of the ``index``-th set of points, for ``Axes.plot``."""
    colour, marker = COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]
    return {"color": colour, "marker": marker, "linestyle": "", "markeredgewidth": 0}


def short(text: str, limit: int = 30) -> str:
    """Text on one line. A long one loses its middle, as names often differ only at the end."""
    text = legible(" ".join(text.split()))
    return text if len(text) <= limit else f"{text[: limit * 2 // 3]}…{text[1 - limit // 3 :]}"


def room_in(names: Sequence[str]) -> float:
    """The margin that tick labels need."""
    return 0.25 + max((sum(map(_width_in, legible(name))) for name in names), default=0)


def save(draw: Callable[[], Figure], stem: Path, *, simulated: bool) -> bytes:
    """Draw a figure in the house style, write it as PNG and PDF, and return the PNG."""
    with matplotlib.style.context(["default", _STYLE]):
        figure = draw()
        if simulated:
            patch = {"facecolor": "#FDF0C8", "edgecolor": "none", "pad": 2.5}
            corner = (1 - 0.06 / figure.get_figwidth(), 1 - 0.19 / figure.get_figheight())
            figure.text(*corner, "SIMULATED", ha="right", size=8, bbox=patch)
        make_legible(figure)
        png, pdf = io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=200, pil_kwargs={"compress_level": 3})
        figure.savefig(pdf, format="pdf", dpi=200, metadata={"CreationDate": None})
    write_bytes(stem.with_suffix(".pdf"), pdf.getvalue())
    write_bytes(stem.with_suffix(".png"), png.getvalue())
    return png.getvalue()


def _width_in(character: str) -> float:
    if cell_len(character) == 2:
        return 0.13
    return 0.068 if character.islower() or character == " " else 0.095


def _key_columns(n_keys: int) -> int:
    return 3 if n_keys == 3 or n_keys > 8 else 2
