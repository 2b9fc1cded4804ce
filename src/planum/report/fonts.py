"""Users' words in figures, in whatever script: drawn by an installed font, or else romanised."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from anyascii import anyascii
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

log = logging.getLogger(__name__)
# Many fonts have no bold, and Matplotlib would say so for each title.
logging.getLogger("matplotlib.font_manager").addFilter(lambda r: "font weight" not in str(r.msg))

HOUSE_FONT = "DejaVu Sans"
#: It has every character, as a box.
_PLACEHOLDER = "lastresort"


def legible(text: str) -> str:
    """``text``, with Latin letters for the characters that no installed font has."""
    return "".join(c if _font_with(c) else anyascii(c) or "?" for c in text)


def make_legible(figure: Figure) -> None:
    """Give the figure's texts the fonts that they need."""
    texts = figure.findobj(Text)
    if (fonts := _fonts_for(text.get_text() for text in texts)) == [HOUSE_FONT]:
        return
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if labels != list(map(legible, labels)):
            axis.set_ticks(axis.get_ticklocs(), list(map(legible, labels)))
    for text in texts:
        text.set(text=legible(text.get_text()), fontfamily=list(filter(None, fonts)))


def _fonts_for(texts: Iterable[str]) -> list[str]:
    return [HOUSE_FONT, *sorted(set(map(_font_with, "".join(texts))) - {HOUSE_FONT})]


@cache
def _font_with(character: str) -> str:
    """The name of a font that draws it, or the empty text. Sans-serifs come first."""
    if character.isascii():
        return HOUSE_FONT
    files = defaultdict(list)  # Of each family, plain and bold.
    for font in fontManager.ttflist:
        is_real = _PLACEHOLDER not in font.name.lower().replace(" ", "")
        if is_real and font.style == "normal" and font.weight in (400, 700):
            files[font.name].append(font.fname)
    for name in sorted(files, key=lambda name: (name != HOUSE_FONT, "Sans" not in name, name)):
        if all(ord(character) in _characters(file) for file in files[name]):
            return name
    _say_once()
    return ""


@cache
def _characters(file: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(file).get_charmap())
    except (OSError, RuntimeError):  # It was uninstalled after Matplotlib listed it.
        return frozenset()


@cache
def _say_once() -> None:
    log.info(
        "No installed font has the characters of some names, so the figures spell them in Latin "
        "letters. The tables keep them as they are."
    )
