"""One offline page, built from sections of text, tables and plots."""

import base64
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from planum.io.atomic import write_text
from planum.io.tables import write_table
from planum.report.drawing import save


@dataclass(frozen=True)
class Table:
    """Rows of ready text.

    Attributes
    ----------
    n_labels
        How many leading columns hold words. The rest are aligned as numbers.
    marked
        Indices of the rows to stress.
    shades
        A tint from 0 to 1 for each number cell, as in a confusion matrix.
    folded
        Whether the reader opens it with a click.
    """

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_labels: int = 1
    marked: Collection[int] = ()
    shades: Sequence[Sequence[float]] = ()
    folded: bool = False


@dataclass(frozen=True)
class Plot:
    """A figure, drawn when the page is written, and saved as ``figures/NAME.png`` and ``.pdf``."""

    name: str
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Points:
    """A list of sentences. ``kind`` is "plain", "warning", "references" or "verdict NAME"."""

    title: str
    items: Sequence[str]
    kind: str = "plain"


@dataclass(frozen=True)
class Headline:
    """A row of large figures, each a ``(value, meaning)`` pair."""

    items: Sequence[tuple[str, str]]


Block = str | Table | Plot | Points | Headline


@dataclass(frozen=True)
class Section:
    """A titled part of the page, left out if it has no blocks. A `str` block is a paragraph.

    Each frame in ``numbers`` is written to ``tables/NAME.csv``.
    """

    title: str
    blocks: Sequence[Block]
    numbers: Mapping[str, pd.DataFrame] = field(default_factory=dict)


def write_page(
    output_dir: Path, title: str, sections: Sequence[Section], *, simulated: bool
) -> dict[str, bytes]:
    """Write ``report.html``, ``figures/`` and ``tables/``. Returns each plot's PNG by name."""
    sections = [section for section in sections if section.blocks]
    pictures = {}
    for section in sections:
        for plot in (block for block in section.blocks if isinstance(block, Plot)):
            stem = output_dir / "figures" / slug(plot.name)
            pictures[plot.name] = save(plot.draw, stem, simulated=simulated)
        for name, frame in section.numbers.items():
            marked = frame.assign(simulated=True) if simulated else frame
            write_table(marked, output_dir / "tables" / f"{name}.csv")
    templates = templates_in(Path(__file__).parent)
    templates.filters |= {"slug": slug, "kind": lambda block: type(block).__name__}
    encoded = {name: base64.b64encode(png).decode() for name, png in pictures.items()}
    page = templates.get_template("page.html").render(
        title=title, sections=sections, simulated=simulated, pictures=encoded
    )
    write_text(output_dir / "report.html", page)
    return pictures


def templates_in(folder: Path) -> jinja2.Environment:
    """A folder's HTML templates, in which users' text stays text."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def slug(name: str) -> str:
    """A name as part of a file name or a link, such as ``cnn-temporal``."""
    return re.sub(r"\W+", "-", name).strip("-")
