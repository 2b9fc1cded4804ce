import json
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.stats import norm

import planum
from planum.cli import main
from planum.core.errors import PlanumError
from planum.core.inputs import Layout
from planum.encoders.ranks import NormalScores
from planum.io.workspace import Workspace
from planum.studies.interviews import Interviews
from planum.studies.simulated import voice
from planum.views.columns import ColumnsView
from planum.views.measures import MeasuresView

QUICK = ["protocol.n_folds=3", "protocol.n_inner=2", "workers.jobs=1", "statistics.permutations=19"]
QUICK += ["statistics.bootstraps=20", "views.speech_encoder.model=no/such-model"]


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


def test_a_rating_needs_only_its_column(clinic, tmp_path):
    metrics = train(clinic, tmp_path, "data.target=score", "data.regression=true")
    assert metrics["systems"]["fused"]["sample"]["r"] > 0.7


def test_extract_writes_the_measures_by_name(clinic, tmp_path):
    places = [f"data.manifest={clinic}/study.csv", f"cache_dir={clinic}/cache"]
    main(["extract", "experiment=clinical", "view=[measures]", *places, f"output_dir={tmp_path}"])
    table = pd.read_csv(tmp_path / "features/measures_reading.csv").groupby("label")
    speeds = table["LA_speed_per_s"].mean()
    assert speeds["PD"] < speeds["HC"]
    assert table["speech_rate_per_s"].mean().between(0.3, 8).all()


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
