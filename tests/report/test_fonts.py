import pytest
from matplotlib.font_manager import fontManager

from planum.report import fonts
from planum.report.drawing import key, named_rows, save


@pytest.fixture(autouse=True)
def only_matplotlibs_own_fonts(monkeypatch):
    own = [font for font in fontManager.ttflist if "mpl-data" in font.fname]
    monkeypatch.setattr(fontManager, "ttflist", own)
    fonts._font_with.cache_clear()
    yield
    fonts._font_with.cache_clear()


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize(
    ("name", "drawn"),
    [("抑郁", "YiYu"), ("норма", "норма"), ("Ⓐ", "Ⓐ")],  # The last is in STIX, and not in DejaVu.
)
def test_a_name_is_drawn_in_a_font_that_has_it_or_else_romanised(tmp_path, name, drawn):
    found = []

    def draw():
        figure, axes = named_rows(name, [name], n_keys=1)
        key(figure, axes.plot([0], [0]), [name])
        axes.set_xticks([0], [name])
        axes.set_xlabel(name)
        found.append(axes)
        return figure

    save(draw, tmp_path / "figure", simulated=False)
    (axes,) = found
    texts = [*axes.get_xticklabels(), *axes.get_yticklabels(), axes.xaxis.label]
    assert [text.get_text() for text in texts] == [drawn] * 3
