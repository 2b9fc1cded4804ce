import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.stats import norm

import planum
from planum.cli import main
from planum.core.errors import PlanumError
from planum.core.flow import flow_table
from planum.core.inputs import Inputs, Layout, MeasureLayout
from planum.core.study import Study
from planum.encoders.ranks import NormalScores
from planum.io.workspace import Workspace
from planum.report.measures import _as_text, measure_table
from planum.studies.interviews import Interviews
from planum.studies.simulated import voice
from planum.views.columns import ColumnsView
from planum.views.measures import MeasuresView

QUICK = ["protocol.n_folds=3", "protocol.n_inner=2", "workers.jobs=1", "statistics.permutations=19"]
QUICK += ["statistics.bootstraps=20", "views.speech_encoder.model=no/such-model"]
FISHER_ALONE = ["~views.measures", "~views.tv"]


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Patients read slowly, and their vowels are like anyone's. Two people gave no vowel."""
    folder, rng, rows = tmp_path_factory.mktemp("clinic"), np.random.default_rng(0), []
    for person in range(18):
        ill = person % 2
        for task, scale in (("reading", 9 if ill else 4), ("Vowel /a/", 400))[: 1 + (person > 1)]:
            sound = voice.speak(voice.wander(rng, 6, 300, scale), rng, rate_hz=8000)
            soundfile.write(folder / (name := f"{person}{task[0]}.wav"), np.pad(sound, 800), 8000)
            about = {"label": "PD" if ill else "HC", "score": 10 * ill + rng.normal()}
            rows.append({"subject": f"p{person}", **about, "task": task, "audio": name})
    pd.DataFrame(rows).to_csv(folder / "study.csv", index=False)
    return folder


def train(clinic, output_dir, *settings):
    places = [f"cache_dir={clinic}/cache", f"output_dir={output_dir}"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("planum.nn.speech_encoder.require", lacking)
        main(
            [
                "train",
                "experiment=clinical",
                f"data.manifest={clinic}/study.csv",
                *QUICK,
                *places,
                *settings,
            ]
        )
    return json.loads((output_dir / "metrics.json").read_text())


def lacking(module, extra):
    raise PlanumError(f"This needs {module}.")


def test_tasks_are_scored_apart_and_fused_per_person(clinic, tmp_path):
    metrics = train(clinic, tmp_path / "run")
    systems = metrics["systems"]
    assert {"measures", "fisher", "tv", "tv/reading", "task/Vowel a"} <= set(systems)
    assert metrics["main"] == "fused"
    assert [systems[name]["sample"]["n"] for name in ("fused", "task/Vowel a")] == [18, 16]
    assert (
        systems["task/reading"]["sample"]["uar"] > 0.85 > systems["task/Vowel a"]["sample"]["uar"]
    )
    assert "The speech_encoder view is left out" in " ".join(metrics["notes"])
    page = (tmp_path / "run/report.html").read_text()
    assert all(words in page for words in ("Each task alone", "Speech rate", "9 of 9"))
    reading = systems["task/reading"]
    assert reading["p_holm"] > reading["p_value"]
    assert f"{reading['p_holm']:.3f}" in page.partition("Each task alone")[2].split("</tr>")[2]

    shutil.move(tmp_path / "run/model", tmp_path / "moved")
    model, workspace = planum.Model.load(tmp_path / "moved"), Workspace.at(clinic / "cache")
    read = model.predict(
        clinic / "study.csv", workspace=workspace, data={"query": "task == 'reading'"}
    )
    people = read.subjects("fused")
    assert (people["predicted"] == people["label"]).all()
    other = pd.read_csv(clinic / "study.csv").assign(task="singing")
    other.to_csv(clinic / "other.csv", index=False)
    with pytest.raises(PlanumError, match="has the task singing"):
        model.predict(clinic / "other.csv", workspace=workspace)


def test_a_task_that_only_patients_did_is_listed_without_a_score_or_a_weight(clinic, tmp_path):
    table = pd.read_csv(clinic / "study.csv").query("task == 'reading' or label == 'HC'")
    table.replace({"HC": "ALS", "PD": "HC"}).to_csv(clinic / "uneven.csv", index=False)
    metrics = train(clinic, tmp_path, f"data.manifest={clinic}/uneven.csv", *FISHER_ALONE)
    assert "fisher/Vowel a has no score of its own: too few subjects in class HC" in str(metrics)
    page = (tmp_path / "report.html").read_text(encoding="utf-8").partition("Each task alone")[2]
    vowel, reading = (re.sub("<[^>]*>", " ", row).split() for row in page.split("</tr>")[1:3])
    assert vowel == ["Vowel", "a", *"\N{EN DASH}" * 5]
    assert (reading[:2], reading[-1]) == (["reading", "18"], "1.00")


def test_a_rating_needs_only_its_column(clinic, tmp_path):
    metrics = train(clinic, tmp_path, "data.target=score", "data.regression=true")
    fused = metrics["systems"]["fused"]
    assert fused["interval"][0] > 0
    assert fused["sample"]["mae"] < metrics["systems"]["baseline/mean"]["sample"]["mae"]


def test_extract_writes_the_measures_by_name(clinic, tmp_path):
    places = [f"data.manifest={clinic}/study.csv", f"cache_dir={clinic}/cache"]
    main(["extract", "experiment=clinical", "view=[measures]", *places, f"output_dir={tmp_path}"])
    table = pd.read_csv(tmp_path / "features/measures_reading.csv").groupby("label")
    assert "audio" not in table.obj
    speeds = table["LA_speed_per_s"].mean()
    assert speeds["PD"] < speeds["HC"]
    assert table["speech_rate_per_s"].mean().between(0.3, 8).all()


def test_check_speaks_of_losses_only_where_recordings_are_lost(clinic, capsys):
    places = [f"data.manifest={clinic}/study.csv", f"cache_dir={clinic}/cache", "workers.jobs=1"]
    main(["check", "experiment=clinical", "view=[fisher,fau]", "optional_views=[fau]", *places])
    printed = capsys.readouterr().out
    assert "The fau view is left out" in printed
    assert printed.endswith("No problem stops this study.\n")


def test_a_tasks_name_can_be_part_of_a_file_name(lab):
    rows = [{"task": task, "tract": lab.table()} for task in ('Part 1: "why?"', "a\\i|u")]
    assert set(lab.load(*rows).tasks) == {"Part 1 why", "a i u"}


def test_measures_are_set_against_the_controls_even_where_those_lack_one():
    labels = np.repeat(["HC", "ALS", "PD"], 3)
    study = Study(table=pd.DataFrame({"subject": list("abcdefghi"), "label": labels}))
    pauses = [np.nan] * 3 + [1, 2, 3, 5, 6, np.nan]
    areas = [1000, 1200, 1400, 1200, 1400, 1600, 800, 1000, 1200]
    names = ("pause", "area")
    layout = MeasureLayout(shape=(2,), channels=names, titles=names, units=("s", "st²"))
    table = measure_table(study, Inputs(list(np.c_[pauses, areas]), layout), layout)
    assert table.query("measure == 'pause'")["hedges_g"].isna().all()
    assert table.query("measure == 'area'")["hedges_g"][1:].tolist() == pytest.approx([0.8, -0.8])
    text = _as_text(table, "measures")
    assert text.header[2:5] == ["HC", "ALS", "PD"]
    assert text.rows[1][2] == "1200 (200)"
    assert text.rows[0][3:5] == ["2.00 (1.0)", "5.50 (0.71), n\xa0=\xa02"]


def test_the_flow_splits_a_rating_at_the_median_person(lab):
    people = [("a", 1), ("b", 2), ("c", 3), *[("d", 4)] * 5]
    rows = [{"subject": who, "score": score, "tract": lab.table()} for who, score in people]
    study = lab.load(*rows, target="score", regression=True)
    flow = flow_table(study, [MeasuresView().inputs("measures", study, lab.workspace)])
    assert flow["people"].to_dict() == {"rating up to 2.5": 2, "rating over 2.5": 2}


def test_movement_measures_are_a_known_tracks_speed_and_range(lab):
    wave = 3 * np.sin(2 * np.pi * 2 * np.arange(2000) / 100)[None]
    study = lab.load({"tract": lab.table(values=wave, channels=["LA"])})
    inputs = MeasuresView().inputs("measures", study, lab.workspace)
    found = dict(zip(inputs.layout.channels, inputs.items[0], strict=True))
    assert found["LA_speed_per_s"] == pytest.approx(4 * 3 * 2, rel=0.01)
    assert found["LA_range"] == pytest.approx(2 * 3 * np.sin(0.45 * np.pi), rel=0.01)


def test_normal_scores_ignore_the_scale_and_hide_who_lacks_a_measure():
    class Data:
        def arrays(self):
            return np.c_[np.exp(3 * deviates), deviates[::-1]]

    deviates = np.random.default_rng(0).normal(size=4000)
    encoder = NormalScores(Layout(shape=(2,)), 2)
    encoder.fit(Data())
    scores = encoder.embed(np.c_[np.exp(3 * deviates), np.full(4000, np.nan)])
    middle = np.abs(deviates) < 1.5
    np.testing.assert_allclose(scores[middle, 0], deviates[middle], atol=0.2)
    np.testing.assert_allclose(
        np.quantile(scores[:, 1], [0.1, 0.5, 0.9]), norm.ppf([0.1, 0.5, 0.9]), atol=0.15
    )
    rounded = encoder.embed(np.c_[np.exp(3 * deviates) * (1 + 1e-6), np.full(4000, np.nan)])
    assert (rounded[:, 1] == scores[:, 1]).mean() > 0.99, "rounding errors redraw no gap"


def test_columns_keep_the_training_levels_and_never_give_the_target(lab):
    def study(*sexes):
        rows = [{"sex": sex, "age": 30 + n, "tract": lab.table()} for n, sex in enumerate(sexes)]
        return lab.load(*rows)

    trained = ColumnsView().inputs("columns", study("F", "M"), lab.workspace)
    later = ColumnsView().inputs("columns", study("m", ""), lab.workspace, trained.layout)
    assert later.layout.channels == ("age", "sex is f", "sex is m")
    assert (later.items[0].tolist(), later.items[1]) == ([30, 0, 1], None)
    with pytest.raises(PlanumError, match="label is the target"):
        ColumnsView(names=["label"]).inputs("columns", study("F"), lab.workspace)


def test_default_sz_fusion_keeps_everyone_in_torgo(data, workspace):
    study = Interviews(manifest=data / "torgo/manifest.csv").load(workspace)
    assert len({sample.subject for sample in study.samples if sample.windows}) == 15
