"""Format 2: a model carries all that it needs, and is refused unless it is whole."""

import json
import re
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from planum import Model, PlanumError, SpeechInverter
from planum.core.workers import Workers
from planum.functional.geometry import TRACT_VARIABLES
from planum.inversion.encoder_front_end import EncoderLayers
from planum.inversion.inverter import InverterChoice
from planum.inversion.networks import TractNetwork
from planum.io.workspace import Workspace
from planum.storage import models
from planum.views.brain import BrainView
from planum.views.fisher import FisherView
from planum.views.speech_encoder import SpeechEncoderView
from planum.views.voice import Mfcc, TractVariables
from tests.studies import small
from tests.views.encoders import write_tiny_encoders


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """By kind of study: a moved model, its manifest, and its scores before it was ever stored.

    The inverter, the speech encoder, the mask file and the cache of the runs are then deleted.
    """
    own, runs = tmp_path_factory.mktemp("own"), {}
    workspace = Workspace.at(own / "cache", Workers(jobs=1))
    inverter = SpeechInverter.pretrained()
    inverter.network.head.weight.data = inverter.network.head.weight.data.flip(0)
    inverter.save(own / "inverter")
    views = {
        "interviews": {
            "tv": TractVariables(inverter=InverterChoice(path=str(own / "inverter"))),
            "encoder": SpeechEncoderView(model=str(write_tiny_encoders(own) / "hubert")),
        },
        "utterances": {"mfcc": Mfcc(), "fisher": FisherView(n_components=2)},
        "listeners": {"mfcc": Mfcc(), "brain": BrainView(methods=["pca"])},
    }
    for kind, write in small.KINDS.items():
        source, fitted, save = write(folder := tmp_path_factory.mktemp(kind)), [], Model.save
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Model, "save", lambda model, _, kept=fitted: kept.append(model))
            small.experiment(source, views[kind], workspace).run(own / kind)
        save(fitted[0], own / kind / "model")
        in_memory = replace(fitted[0], source=fitted[0].source.portable())
        expected = in_memory.predict(source.manifest, workspace=workspace).table
        runs[kind] = (own / kind / "model").rename(folder / "moved"), source.manifest, expected
        (folder / "box.nii").unlink(missing_ok=True)
    shutil.rmtree(own)
    return runs


@pytest.fixture
def copy(runs, tmp_path):
    return shutil.copytree(runs["interviews"][0], tmp_path / "model")


def described(folder):
    return json.loads((folder / "model.json").read_text())


def rewrite(folder, description, *, checksum=False):
    if checksum:
        description["checksum"] = models.checksum(description["model"])
    (folder / "model.json").write_text(json.dumps(description))


def flip_a_bit(path, place):
    content = bytearray(path.read_bytes())
    content[int(place * (len(content) - 1))] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("kind", small.KINDS)
def test_a_moved_model_scores_as_the_fitted_one_did(kind, runs, workspace):
    folder, manifest, expected = runs[kind]
    assert described(folder)["format"] == 2 and expected["system"].nunique() == 3
    found = Model.load(folder).predict(manifest, workspace=workspace).table
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)


@pytest.mark.parametrize("kind", small.KINDS)
def test_a_model_that_is_loaded_and_saved_again_is_the_same(kind, runs, tmp_path):
    Model.load(runs[kind][0]).save(tmp_path)
    assert described(tmp_path) == described(runs[kind][0])


@pytest.mark.parametrize("kind", small.KINDS)
def test_a_model_holds_no_path_of_its_machine(kind, runs, tmp_path_factory):
    folder = runs[kind][0]
    assert not re.findall(r'"(?:/|~|[A-Za-z]:\\)[^"]*', (folder / "model.json").read_text())
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        assert tmp_path_factory.getbasetemp().name.encode() not in file.read_bytes(), file


def test_a_model_is_only_json_and_tensors(copy):
    assert {file.suffix for file in copy.rglob("*") if file.is_file()} == {".json", ".safetensors"}


@pytest.mark.parametrize("place", [0, *np.geomspace(1e-5, 1, 9)])
def test_a_flipped_bit_in_the_tensors_is_refused(copy, place):
    flip_a_bit(copy / "tensors.safetensors", place)
    with pytest.raises(PlanumError, match=r"is not a whole model .* Copy the run's model folder"):
        Model.load(copy)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
@pytest.mark.parametrize("damage", [lambda file: flip_a_bit(file, 1), lambda file: file.unlink()])
def test_a_changed_or_missing_carried_file_is_refused(copy, name, damage):
    damage(next(copy.glob(f"files/*/{name}")))
    with pytest.raises(PlanumError, match=r"is not a whole model \(files/\w+ has changed\)"):
        Model.load(copy)


@pytest.mark.parametrize(
    "keys",
    [
        ("format",),
        ("kind",),
        ("checksum",),
        ("model",),
        ("model", "layouts"),
        ("model", "source", "window_s"),  # It has a default, which must not stand in.
    ],
    ids=".".join,
)
def test_a_removed_key_is_refused(copy, keys):
    part = description = described(copy)
    for key in keys[:-1]:
        part = part[key]
    del part[keys[-1]]
    rewrite(copy, description)
    with pytest.raises(PlanumError, match=r"is not a whole model|is missing or damaged"):
        Model.load(copy)


def test_a_description_whose_keys_were_sorted_is_refused(copy):
    """The order of its views is the order of the fusion's weights."""
    path = copy / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    with pytest.raises(PlanumError, match="has changed"):
        Model.load(copy)


def test_a_later_format_asks_for_an_upgrade(copy):
    rewrite(copy, described(copy) | {"format": 3})
    with pytest.raises(PlanumError, match=r"has format 3, .* up to 2\. Upgrade"):
        Model.load(copy)


def test_a_study_s_model_is_not_taken_for_an_inverter(copy):
    with pytest.raises(PlanumError, match="of the kind study, and one of the kind inverter"):
        SpeechInverter.load(copy)


@pytest.mark.parametrize("key", ["$class", "$partial"])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("pathlib.Path", "is not a view, an encoder or a head"),
        ("planum.io.cache.Cache", "is not a view, an encoder or a head"),
        ("builtins.print", "is not a part of planum"),
        ("absent_module.View", "is not a part of planum"),
        ("Unheard", "is not a part of planum"),
    ],
)
def test_a_class_that_is_not_a_part_is_refused(copy, key, name, message):
    description = described(copy)
    description["model"]["views"]["tv"] = {key: name}
    rewrite(copy, description, checksum=True)
    with pytest.raises(PlanumError, match=f"{name}, which {message}"):
        Model.load(copy)


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        ("interviews", {"windows_per_sample": 1}),
        ("interviews", {"window_s": 1.0}),
        ("interviews", {"whole_turns": True}),
        ("interviews", {"equalise": True}),
        ("utterances", {"window_s": 0.9}),
        ("listeners", {"frame_s": 2.0}),
        ("listeners", {"hrf_delay_s": 0.0}),
    ],
)
def test_a_setting_that_shapes_samples_is_refused_at_prediction(runs, workspace, kind, setting):
    folder, manifest, _ = runs[kind]
    with pytest.raises(PlanumError, match=f"data.{min(setting)} cannot change after training"):
        Model.load(folder).predict(manifest, workspace=workspace, data=setting)


def test_recordings_that_are_too_short_get_no_advice_to_change_the_samples(
    runs, workspace, tmp_path
):
    manifest = small.utterances(tmp_path).manifest
    with pytest.raises(PlanumError, match="gives a sample") as refusal:
        Model.load(runs["interviews"][0]).predict(manifest, workspace=workspace)
    assert "data.window" not in str(refusal.value)


def test_an_inverter_on_a_speech_encoder_at_a_relative_path_goes_along(
    tmp_path, monkeypatch, workspace
):
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    encoder = (write_tiny_encoders(here) / "hubert").relative_to(here)
    front_end = partial(EncoderLayers, model=str(encoder), layers=[1])
    SpeechInverter(front_end, partial(TractNetwork), TRACT_VARIABLES).save("inverter")
    source = small.interviews(tmp_path)
    views = {"tv": TractVariables(inverter=InverterChoice(path="inverter"))}
    small.experiment(source, views, workspace).run("run")
    expected = Model.load("run/model").predict(source.manifest, workspace=workspace).table

    shutil.copytree("run/model", tmp_path / "moved", copy_function=shutil.copyfile)  # New times.
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(here)
    elsewhere = Workspace.at("other cache", Workers(jobs=1))
    found = Model.load("moved").predict(source.manifest, workspace=elsewhere).table
    pd.testing.assert_frame_equal(found, expected)
