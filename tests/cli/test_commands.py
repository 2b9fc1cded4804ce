"""The commands, on a small simulated study of tract, OpenFace and RTTM files."""

import errno
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import planum
from benchmarks.null_studies import Group, write_study
from planum.cli import main
from planum.core.errors import PlanumError
from planum.io.workspace import Workspace
from planum.storage import models

GROUPS = Group(speech_s=45), Group(speech_s=45, speed=1.6)
FEW_FOLDS = ["protocol.n_folds=2", "protocol.n_inner=2", "workers.jobs=1"]


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("étude, 2024_01")
    path = write_study(folder, GROUPS, 0, per_group=4)
    table = pd.read_csv(path).assign(age=[30, 41, 52, 33, 44, 55, 36, 27])
    table.loc[:1, "subject"] = ["=1+1", "007"]
    table.to_csv(path, index=False)
    return path


def run(command, manifest, output_dir, *settings):
    quick = ["statistics.permutations=19", "statistics.bootstraps=20"] * (command == "train")
    places = [
        f"data.manifest={manifest}",
        f"output_dir={output_dir}",
        f"cache_dir={manifest.parent}/cache",
    ]
    main([command, *places, *quick, *settings])


def edited(manifest, name, change):
    change(pd.read_csv(manifest, dtype=str)).to_csv(manifest.with_name(name), index=False)
    return manifest.with_name(name)


@pytest.fixture(scope="module")
def trained(manifest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    run("train", manifest, folder, "regress_out=[age]")
    return folder


def test_a_run_writes_every_output(trained):
    names = {path.name for path in trained.iterdir()}
    assert {
        "predictions.csv",
        "metrics.json",
        "qc.csv",
        "report.html",
        "figures",
        "model",
        "tensorboard",
    } <= names
    metrics = json.loads((trained / "metrics.json").read_text())
    assert (metrics["format"], metrics["main"], metrics["simulated"]) == (1, "fused", False)
    assert {"tv", "fau", "fused", "confound/age"} <= set(metrics["systems"])
    rows = pd.read_csv(trained / "predictions.csv", dtype=str)
    assert list(rows) == [
        "system",
        "fold",
        "subject",
        "id",
        "observer",
        "label",
        "predicted",
        "score_A",
        "score_B",
    ]
    assert "007" in set(rows["subject"])
    assert not rows["subject"].str.startswith("=").any()


def test_changed_data_does_not_overwrite_a_result(manifest, tmp_path):
    twin = edited(manifest, "changing.csv", lambda table: table)
    run("train", twin, tmp_path)
    edited(
        manifest, "changing.csv", lambda table: table.assign(label=table["label"][::-1].to_numpy())
    )
    with pytest.raises(SystemExit, match="earlier run with other data"):
        run("train", twin, tmp_path)


def test_a_moved_model_gives_the_same_scores_in_a_new_process(manifest, trained, tmp_path):
    new = edited(manifest, "new.csv", lambda table: table.drop(columns="label"))
    here = planum.Model.load(trained / "model").predict(
        new, workspace=Workspace.at(manifest.parent / "cache")
    )
    shutil.copytree(trained / "model", tmp_path / "moved")
    command = [
        "predict",
        "model=moved",
        f"data.manifest={new}",
        "output_dir=scores",
        "cache_dir=cache",
    ]
    subprocess.run(
        [sys.executable, "-c", f"from planum.cli import main; main({command})"],
        cwd=tmp_path,
        check=True,
    )
    there = pd.read_csv(tmp_path / "scores/predictions.csv")
    np.testing.assert_allclose(there["score_B"], here.table["score_B"], atol=1e-9)
    subjects = pd.read_csv(tmp_path / "scores/subjects.csv").query("system == 'fused'")
    assert subjects["predicted"].tolist() == pd.read_csv(manifest)["label"].tolist()


def test_a_model_scores_recordings_that_lack_a_view(manifest, trained):
    new = edited(manifest, "voice.csv", lambda table: table.drop(columns="face"))
    scored = planum.Model.load(trained / "model").predict(
        new, workspace=Workspace.at(manifest.parent / "cache")
    )
    assert scored.systems == ["fused", "tv"]
    assert len(scored.samples("fused")) == len(scored.samples("tv"))


def test_a_model_refuses_other_channels_and_a_missing_covariate(manifest, trained, tmp_path):
    pd.read_csv(manifest.with_name("s00_tract.csv")).iloc[:, :-1].to_csv(
        manifest.with_name("five.csv"), index=False
    )
    fewer = edited(manifest, "fewer.csv", lambda table: table[:1].assign(tract="five.csv"))
    with pytest.raises(SystemExit, match="TBCL"):
        run("predict", fewer, tmp_path, f"model={trained}/model")
    ageless = edited(manifest, "ageless.csv", lambda table: table.drop(columns="age"))
    with pytest.raises(SystemExit, match="no age column"):
        run("predict", ageless, tmp_path, f"model={trained}/model")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": {"$class": "subprocess.Popen", "args": "touch ran"}}, "not a view, an encoder"),
        ({"model": {"$partial": "planum.core.spec.importlib"}}, "not a part of planum"),
        ({"model": {"$array": "absent"}}, "not a whole model"),
        ({"format": 3}, "has format 3"),
    ],
)
def test_loading_builds_nothing_but_a_model(trained, tmp_path, change, message):
    shutil.copytree(trained / "model", tmp_path, dirs_exist_ok=True)
    described = json.loads((tmp_path / "model.json").read_text()) | change
    described["checksum"] = models.checksum(described["model"])
    (tmp_path / "model.json").write_text(json.dumps(described))
    with pytest.raises(PlanumError, match=message):
        planum.Model.load(tmp_path)


def test_extract_writes_a_row_per_sample_and_needs_no_labels(manifest, tmp_path):
    run(
        "extract",
        edited(manifest, "plain.csv", lambda table: table.drop(columns="label")),
        tmp_path,
        "features=bands",
    )
    spectra, bands = (pd.read_csv(tmp_path / f"features/{name}.csv") for name in ("tv", "tv_bands"))
    values = spectra.filter(regex=r"^tv_\d").to_numpy()
    np.testing.assert_allclose(values.sum(axis=1), 90)
    np.testing.assert_allclose(bands["tv_bands_1"], values[:, :3].mean(axis=1))
    assert {"id", "subject", "age"} <= set(bands)


def test_a_sweep_is_compared_in_tensorboard_and_marked_optimistic(manifest, tmp_path, capsys):
    run("train", manifest, tmp_path, "-m", "head=svm_rbf,logistic")
    for number in "01":
        events = EventAccumulator(str(tmp_path / number / "tensorboard")).Reload()
        assert events.PluginTagToContent("hparams")
    capsys.readouterr()
    main(["compare", str(tmp_path)])
    printed = capsys.readouterr().out
    assert "SVM" in printed
    assert "best of 2 runs is optimistic" in printed


def test_check_lists_every_problem_at_once_and_trains_nothing(manifest, tmp_path, capsys):
    run("check", manifest, tmp_path / "out")
    assert "8 folds of subjects" in capsys.readouterr().out
    assert not (tmp_path / "out").exists()

    def spoil(table):
        table.loc[2, "face"], table.loc[5, "speaker"] = "gone.csv", "patient"
        return table

    with pytest.raises(SystemExit, match=r"(?s)2 problems.*row 4.*gone\.csv.*row 7.*patient"):
        run("check", edited(manifest, "spoilt.csv", spoil), tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="subject"), "subject"),
        (lambda t: t.assign(label="A"), "Two or more classes"),
    ],
)
def test_a_missing_column_or_a_single_class_gives_one_message(manifest, tmp_path, change, message):
    with pytest.raises(SystemExit, match=message):
        run("train", edited(manifest, "faulty.csv", change), tmp_path)


@pytest.mark.parametrize(
    ("fault", "message"),
    [(OSError(errno.ENOSPC, "full"), "disk is full"), (KeyboardInterrupt(), "130")],
)
def test_a_full_disk_and_ctrl_c_end_cleanly(manifest, tmp_path, monkeypatch, fault, message):
    def fail(*_):
        raise fault

    monkeypatch.setattr("planum.evaluation.loop.write_arrays", fail)
    with pytest.raises(SystemExit, match=message):
        run("train", manifest, tmp_path, "workers.jobs=1")
    assert not (tmp_path / "metrics.json").exists()


def test_a_cluster_gives_a_serial_runs_predictions(manifest, trained, tmp_path):
    cluster = [
        "workers=slurm",
        "workers.engine=local",
        "workers.jobs=1",
        f"workers.folder={tmp_path}/logs",
    ]
    run("train", manifest, tmp_path / "run", "regress_out=[age]", *cluster)
    assert (tmp_path / "run/predictions.csv").read_bytes() == (
        trained / "predictions.csv"
    ).read_bytes()


def test_labels_that_are_given_are_copied_beside_features_and_scores(manifest, trained, tmp_path):
    run("extract", manifest, tmp_path / "features", "experiment=sz_cnn")
    run("predict", manifest, tmp_path / "scores", f"model={trained}/model")
    for name in ("features/features/fau.csv", "scores/predictions.csv", "scores/subjects.csv"):
        table = pd.read_csv(tmp_path / name)
        assert set(table.loc[table["subject"] == "s03", "label"]) == {"B"}
        assert table.shape[1] < 300


def test_predict_never_overwrites_a_manifest_called_subjects(manifest, trained):
    own = edited(manifest, "subjects.csv", lambda table: table)
    with pytest.raises(SystemExit, match="Choose another output_dir"):
        run("predict", own, own.parent, f"model={trained}/model")
    assert "tract" in pd.read_csv(own)


def test_a_forest_in_yaml_fuses_is_tested_and_scores_new_people_from_a_moved_model(
    manifest, tmp_path
):
    (tmp_path / "conf/head").mkdir(parents=True)
    (tmp_path / "conf/head/forest.yaml").write_text(
        "_target_: sklearn.ensemble.RandomForestClassifier\nn_estimators: 10\n"
    )
    forest = ["head=forest", "--config-dir", str(tmp_path / "conf")]
    run("train", manifest, tmp_path / "run", *FEW_FOLDS, *forest)
    fused = json.loads((tmp_path / "run/metrics.json").read_text())["systems"]["fused"]
    assert fused["members"] == ["tv", "fau"]
    assert fused["sample"]["uar"] > 0.8 and 0 < fused["p_value"] <= 0.2
    report = (tmp_path / "run/report.html").read_text()
    assert "RandomForestClassifier(n_estimators=10, random_state=0)" in report

    moved = (tmp_path / "run/model").rename(tmp_path / "moved")
    shutil.rmtree(tmp_path / "conf")
    assert {path.name for path in moved.iterdir()} == {"model.json", "tensors.safetensors"}
    (tmp_path / "new").mkdir()
    both = pd.read_csv(write_study(tmp_path / "new", GROUPS, 0, per_group=6))
    people = both[8:]  # The seed gives the study's own people first.
    people.drop(columns="label").to_csv(tmp_path / "new/manifest.csv", index=False)
    command = ["predict", "model=moved", "data.manifest=new/manifest.csv", "output_dir=scores"]
    script = (
        "import sys; from planum.cli import main; unpickled = set();"
        "sys.addaudithook(lambda name, what: name == 'pickle.find_class' and unpickled.add(what));"
        f"main({[*command, 'cache_dir=cache', 'workers.jobs=1']});"
        "assert not [name for name in unpickled if name[0].startswith('sklearn')]"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    subjects = pd.read_csv(tmp_path / "scores/subjects.csv").query("system == 'fused'")
    assert subjects["predicted"].tolist() == people["label"].tolist()


WITNESS = """
from pathlib import Path

from pytorch_lightning import Callback


class Witness(Callback):
    def __init__(self, path):
        self.path = path

    def on_train_epoch_end(self, trainer, module):
        with Path(self.path).open("a") as file:
            print(trainer.gradient_clip_val, trainer.current_epoch, file=file)
"""


def test_trainer_arguments_and_a_users_callback_reach_every_fit(manifest, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "witness.py").write_text(WITNESS)
    settings = [
        "view=[tv]",
        "features=mlp",
        "trainer.max_epochs=2",
        "+trainer.gradient_clip_val=1",
        f"+trainer.callbacks=[{{_target_:witness.Witness,path:'{tmp_path}/seen'}}]",
    ]
    run("train", manifest, tmp_path / "run", *FEW_FOLDS, *settings, "--config-dir", str(tmp_path))
    # Two epochs in each of two folds, and in the fit to all the data.
    assert (tmp_path / "seen").read_text().splitlines() == ["1 0", "1 1"] * 3


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("+trainer.gradient_clip_vall=1", r"Did you mean trainer\.gradient_clip_val\?"),
        ("+trainer.precision=7", "A trainer setting is wrong: Precision 7"),
    ],
)
def test_a_wrong_trainer_argument_gets_one_plain_message(manifest, tmp_path, setting, message):
    with pytest.raises(SystemExit, match=message):
        run("train", manifest, tmp_path, *FEW_FOLDS, "features=mlp", setting)
