"""A model never counts what it was trained on as a test."""

import json
import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
import pytest
import soundfile

from planum import Model
from planum.cli import main
from planum.core.workers import Workers
from planum.io.workspace import Workspace
from planum.studies.listeners import Listeners
from planum.views.brain import BrainView
from planum.views.voice import Mfcc
from tests.evaluation.test_new_people import undrawn  # noqa: F401
from tests.studies import small

AFFINE = np.diag([4.0, 4, 4, 1])
BRAIN = {"brain": BrainView(methods=["pca"])}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace.at(tmp_path_factory.mktemp("cache"), Workers(jobs=1))


def trained(source, views, folder, workspace):
    small.experiment(source, views, workspace).run(folder / "run")
    return Model.load(folder / "run/model")


def predict(model, table, folder, workspace, **data):
    """The main system's rows of ``predictions.csv``, and the metrics if there are any."""
    table.to_csv(folder / "new.csv", index=False)
    shutil.rmtree(folder / "out", ignore_errors=True)
    found = model.predict(folder / "new.csv", folder / "out", workspace=workspace, data=data).table
    path = folder / "out/metrics.json"
    assert path.exists() == (folder / "out/report.html").exists()
    metrics = json.loads(path.read_text()) if path.exists() else None
    return found[found["system"] == model.main], metrics


def other_lab(folder):
    """Eight other people, with the same ids and the same names of files."""
    rng = np.random.default_rng(7)
    for number, label in enumerate(small.LABELS):
        soundfile.write(folder / f"s{number}.wav", small.speech(rng, 3.2, label), 8000)
    names = [f"s{number}" for number in range(8)]
    files = [f"{name}.wav" for name in names]
    return pd.DataFrame({"subject": names, "label": small.LABELS, "audio": files})


def noise_image(path, seed, n_scans=1):
    values = np.random.default_rng(seed).normal(100, 1, (4, 3, 2, n_scans)).astype(np.float32)
    nibabel.save(nibabel.Nifti1Image(values, AFFINE), path)


@pytest.fixture(scope="module", params=["interviews", "utterances"])
def speech(request, undrawn, workspace, tmp_path_factory):  # noqa: F811
    """A model, and the folder of its study."""
    folder = tmp_path_factory.mktemp(request.param)
    return trained(small.KINDS[request.param](folder), {"mfcc": Mfcc()}, folder, workspace), folder


def test_the_training_people_get_predictions_and_no_verdict(speech, workspace, tmp_path, capfd):
    _, folder = speech
    places = [f"output_dir={tmp_path}", f"cache_dir={workspace.cache.folder}", "workers.jobs=1"]
    main(["predict", f"model={folder}/run/model", f"data.manifest={folder}/study.csv", *places])
    shown = " ".join("".join(capfd.readouterr()).split())
    assert "trained on recordings of 8 of 8 subjects" in shown and "no verdict" in shown
    assert "Verdict" not in shown and not (tmp_path / "metrics.json").exists()
    assert pd.read_csv(tmp_path / "subjects.csv")["in_training"].tolist() == [True] * 8


def test_other_people_with_the_same_ids_all_count(speech, workspace, tmp_path):
    rows, metrics = predict(speech[0], other_lab(tmp_path), tmp_path, workspace)
    assert not rows["in_training"].any() and metrics["in_training"] == 0
    assert metrics["systems"]["mfcc"]["subject"]["n"] == 8
    assert "trained on" not in " ".join(metrics["summary"])


@pytest.mark.parametrize("query", [None, "audio != 'moved.wav'"])
def test_one_renamed_recording_leaves_its_person_out(speech, workspace, tmp_path, query):
    model, folder = speech
    table = other_lab(tmp_path)
    shutil.copy(folder / "s0.wav", tmp_path / "moved.wav")
    table.loc[8] = "s2", "slow", "moved.wav"
    rows, metrics = predict(model, table, tmp_path, workspace, query=query)
    assert rows["in_training"].tolist() == (rows["subject"] == "s2").tolist()
    others = rows[rows["subject"] != "s2"]
    found = metrics["systems"]["mfcc"]["sample"]
    assert (found["n"], found["accuracy"]) == (7, (others["label"] == others["predicted"]).mean())
    assert "trained on recordings of 1 of 8 subjects" in metrics["summary"][1]
    assert "1 of 8 subjects" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("n_left", [1, 3])
def test_new_people_of_one_class_get_no_verdict(speech, workspace, tmp_path, n_left):
    model, folder = speech
    table = other_lab(tmp_path)
    for number in set(range(8)) - set(range(0, 2 * n_left, 2)):
        shutil.copy(folder / f"s{number}.wav", tmp_path)
    _, metrics = predict(model, table, tmp_path, workspace)
    assert (metrics["verdict"], metrics["systems"]["mfcc"]["sample"]["n"]) == (None, n_left)


def test_a_model_names_no_participant(speech):
    stored = json.loads((speech[1] / "run/model/model.json").read_text())["model"]
    hashes = stored["training_files"]["recordings"]
    assert hashes == sorted(hashes) and [len(bytes.fromhex(each)) for each in hashes] == [8] * 8
    assert "s0" not in json.dumps(stored)


def test_a_model_without_fingerprints_says_that_it_cannot_check(speech, workspace, tmp_path):
    model = replace(speech[0], training_files=None)
    rows, metrics = predict(model, other_lab(tmp_path), tmp_path, workspace)
    assert "in_training" not in rows and metrics["in_training"] is None
    assert "could not be checked" in metrics["summary"][1]


def test_maps_are_told_apart_by_their_voxels_where_their_headers_are_alike(workspace, tmp_path):
    for number in range(16):
        noise_image(tmp_path / f"{number}.hdr", number)
    files = [f"{number}.hdr" for number in range(16)]
    table = pd.DataFrame({"subject": range(16), "label": small.LABELS * 2, "image": files})
    table[:8].to_csv(tmp_path / "maps.csv", index=False)
    source = Listeners(manifest=tmp_path / "maps.csv", regions=["brain"])
    rows, metrics = predict(trained(source, BRAIN, tmp_path, workspace), table, tmp_path, workspace)
    assert set(rows.loc[rows["in_training"], "subject"]) == set("01234567")
    assert metrics["in_training"] == 8


@pytest.fixture
def runs(tmp_path):
    """The listeners a and b; and their runs, a new one of a's, and one of a new listener's."""
    source = small.listeners(tmp_path)
    table = pd.read_csv(source.manifest)
    for row, subject in ((2, "a"), (3, "c")):
        noise_image(tmp_path / f"new{row}.nii", row, 130)
        table.loc[row] = subject, f"new{row}.nii", "a.tsv"
    return source, table


def test_a_listener_s_new_run_counts_though_its_stimuli_are_old(runs, workspace, tmp_path):
    source, table = runs
    _, metrics = predict(trained(source, BRAIN, tmp_path, workspace), table, tmp_path, workspace)
    assert metrics["in_training"] == 16
    assert "trained on 2 of 4 runs" in metrics["summary"][1]


def test_a_model_across_listeners_counts_only_new_listeners(runs, workspace, tmp_path):
    source, table = runs
    source = replace(source, across_listeners=True)
    rows, _ = predict(trained(source, BRAIN, tmp_path, workspace), table, tmp_path, workspace)
    assert rows["in_training"].tolist() == (rows["subject"] != "c").tolist()


def test_stimuli_whose_sound_was_trained_on_are_no_test(runs, workspace, tmp_path):
    source, table = runs
    model = trained(source, BRAIN | {"mfcc": Mfcc()}, tmp_path, workspace)
    rows, metrics = predict(model, table[3:], tmp_path, workspace)
    assert rows["in_training"].all() and metrics is None

    for number in (0, 1, 2):
        fresh = small.speech(np.random.default_rng(number + 9), 2, small.LABELS[number])
        soundfile.write(tmp_path / f"s{number}.wav", fresh, 8000)
    _, metrics = predict(model, table[3:], tmp_path, workspace)
    assert metrics["systems"]["fused"]["sample"]["n"] == 3
    assert "the stimuli of 5 of 8 samples" in metrics["summary"][1]
