import io
import re
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import pandas as pd
import pytest
from rich.console import Console
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from planum.report import drawing
from planum.report.console import print_result
from planum.report.write import write_report

AWKWARD = ("$x_$", "<script>", "=1+1")


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.addresses, self.texts = set(), [], []
        self.source = (folder / "report.html").read_text(encoding="utf-8")
        self.feed(self.source)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts += [data.strip()] * bool(data.strip())


@pytest.fixture(scope="module")
def written(make_result, tmp_path_factory):
    """A report whose classes and subjects have awkward names, and the text in each figure."""
    folder, result = tmp_path_factory.mktemp("report"), make_result(AWKWARD, n_subjects=15)
    texts, savefig = {}, drawing.Figure.savefig

    def spy(figure, *args, **kwargs):
        savefig(figure, *args, **kwargs)
        texts[figure] = [text.get_text() for text in figure.findobj(matplotlib.text.Text)]

    # The user's own matplotlib settings must not reach the report.
    with pytest.MonkeyPatch.context() as patch, matplotlib.rc_context({"text.usetex": True}):
        patch.setattr(drawing.Figure, "savefig", spy)
        write_report(result, folder)
    return result, folder, list(texts.values())


def test_the_page_loads_nothing_and_runs_nothing(written):
    page = Page(written[1])
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert not page.tags & {"script", "iframe", "object", "embed"}
    assert not re.search(r"url\(|@import", page.source)


def test_awkward_names_stay_text_in_the_page_the_figures_and_the_tables(written):
    _, folder, figures = written
    assert {*AWKWARD, "<script>alert(1)</script>"} <= set(Page(folder).texts)
    assert any(set(AWKWARD) <= set(texts) for texts in figures)
    for name in ("spectra", "effect_sizes"):
        groups = set(pd.read_csv(folder / "tables" / f"{name}.csv")["group"])
        assert "'=1+1" in groups and "=1+1" not in groups


def test_the_result_its_confound_and_its_shortcuts_come_before_any_table(written):
    result, folder, _ = written
    top = Page(folder).text.partition("Scores on held-out samples")[0]
    main = result.metrics["systems"]["fused"]
    assert f"{main['sample']['uar']:.2f}" in top
    assert "{:.2f} to {:.2f}".format(*main["interval"]) in top
    assert top.index("Verdict: confounded Age could account for it.") < top.index("95% interval")
    assert "standardised over all samples" in top
    assert "not a diagnostic device" in top


def test_a_simulated_study_is_marked_in_every_output(written):
    _, folder, figures = written
    assert "Simulated data." in Page(folder).texts
    assert len(figures) == 8 and all("SIMULATED" in texts for texts in figures)
    assert all(pd.read_csv(path)["simulated"].all() for path in (folder / "tables").iterdir())


def test_every_figure_is_also_a_png_and_a_pdf(written):
    names = ["scores", "confusion", "roc", "subjects", "spectrum-tv", "channels-tv", "pairs-tv"]
    names.append("calibration")
    files = {path.name for path in (written[1] / "figures").iterdir()}
    assert files == {f"{name}.{suffix}" for name in names for suffix in ("png", "pdf")}


def test_the_page_gives_index_ranges_pairs_and_exclusions(written):
    text = Page(written[1]).text
    assert "0\N{EN DASH}0.03, 0.95\N{EN DASH}1" in text
    assert "lip aperture with tongue tip degree, at a lag of 70 ms" in text
    assert "the face was never tracked" in text


def test_tensorboard_reads_the_scores_the_figures_and_flat_settings(written):
    result, folder, _ = written
    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    (score,) = events.Tensors("main/uar")[0].tensor_proto.float_val
    assert score == pytest.approx(result.metrics["systems"]["fused"]["sample"]["uar"])
    assert "spectrum/tv" in events.PluginTagToContent("images")
    content = events.PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    hparams = metadata.parse_session_start_info_plugin_data(content).hparams
    assert (hparams["head"].string_value, hparams["head.kernel"].string_value) == ("SVM", "rbf")


def test_a_real_rating_study_without_statistics_gets_predicted_against_true(make_result, tmp_path):
    result = make_result(classes=())
    for system in result.metrics["systems"].values():
        system |= {"interval": None, "p_value": None}
    result.metrics.update(verdict=None, checks=[], comparisons=[], shortcuts=[], simulated=False)
    study = replace(result.study, simulated=False)
    write_report(replace(result, study=study, explanations={}), tmp_path)
    figures = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert figures == {"scores", "ratings", "spectrum-tv"}
    assert not re.search(r"imulated data|does as well|\bnan\b|\bNone\b", Page(tmp_path).text)


def test_subjects_with_several_classes_get_their_recall_per_class(make_result, tmp_path):
    result = replace(make_result(mixed=True), inputs={}, methods={}, features={}, explanations={})
    write_report(result, tmp_path)
    rows = result.predictions.samples("fused").query("subject == 'p0'")
    hc, sz = ((rows["predicted"][rows["label"] == name] == name).mean() for name in ("HC", "SZ"))
    assert f"p0 8 {hc:.2f} {sz:.2f} {(hc + sz) / 2:.2f}" in Page(tmp_path).text


def printed(metrics):
    console = Console(file=io.StringIO(), width=80)
    print_result(metrics, console)
    return " ".join(console.file.getvalue().split())


def test_the_console_reads_no_markup_in_users_text(make_result):
    text = printed(make_result(views=("[red]tv[/x]",)).metrics)
    assert text.startswith("Verdict: confounded.")
    assert "[red]tv[/x] 96" in text
    assert "[bold]A sentence[/x] on <script>." in text


def test_the_console_prints_an_inversion_run():
    systems = {"inversion": {"sample": {"n": 40, "r": 0.761, "rmse": 1.5}}}
    text = printed({"main": "inversion", "systems": systems})
    assert "System n r RMSE" in text
    assert text.endswith("inversion 40 0.76 1.50")
