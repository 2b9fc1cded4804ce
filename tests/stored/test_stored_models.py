"""Models that a release stored must open in every later one, and give the same scores.

Each folder here but ``format_2`` is a model of format 1, trained on a simulated study. Never
regenerate one: a change that breaks it needs a migration.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import planum
from planum.core.inputs import Inputs
from planum.training.encoder import embed

MODELS = sorted(path.parent for path in Path(__file__).parent.glob("*/model.json"))


def responses(folder):
    """What each encoder, head and fusion makes of seeded noise."""
    model, rng, found = planum.Model.load(folder), np.random.RandomState(0), {}
    system, n_outputs = next(iter(model.observers.values())), model.target.n_outputs
    for name, fitted in system.views.items():
        layout, head = model.layouts[name], fitted.head.head
        encoder = fitted.encoder(layout, n_outputs)
        encoder.restore(fitted.state)
        arrays = rng.uniform(0.01, 1, [2, *(40 if size < 0 else size for size in layout.shape)])
        inputs = Inputs(list(arrays.astype(np.float32)), layout)
        found[f"{name} encoder"] = embed(encoder, inputs, np.arange(2), "cpu")[:, :4]
        features = head.mean + head.scale * rng.normal(size=(2, len(head.mean)))
        found[f"{name} head"] = fitted.head.scores(features, None)[0]
    found["fuser"] = system.fusion.scores(rng.normal(size=(1, 2, len(model.layouts), n_outputs)))[0]
    return found


@pytest.mark.parametrize("folder", MODELS, ids=lambda folder: folder.name)
def test_a_released_model_responds_as_it_did_then(folder):
    found, expected = responses(folder), json.loads((folder / "responses.json").read_text())
    assert list(found) == list(expected)
    for part, values in expected.items():
        np.testing.assert_allclose(found[part], values, rtol=0.01, atol=2e-3, err_msg=part)


def test_the_inverter_that_released_models_name_still_ships():
    choice = planum.Model.load(MODELS[0].with_name("sz_fusion")).views["tv"].inverter
    assert choice.load().fingerprint == planum.SpeechInverter.pretrained("first").fingerprint
    with pytest.raises(planum.PlanumError, match="is not the one that this model was trained with"):
        replace(choice, name="distilled").load()


def test_a_released_encoder_keeps_the_inverter_that_it_named():
    view = planum.Model.load(MODELS[0].with_name("sz_end_to_end")).views["tv"]
    assert view.features.encoders[0].keywords["inverter"].name == view.inverter.name == "first"
