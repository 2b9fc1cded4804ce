"""From files to scores, with models of each format.

A model's ``scores.csv`` has some of the scores that the release which stored it gave on the
simulated study. Never regenerate a model or its scores.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from planum import Model
from planum.core.workers import Workers
from planum.io.workspace import Workspace
from planum.storage.models import read_description
from planum.studies.interviews import Interviews
from planum.studies.listeners import Listeners
from planum.studies.simulated import emotion, interviews

HERE = Path(__file__).parent
MODELS = sorted(path.parent for path in HERE.rglob("model.json"))
KEYS = ["system", "id", "observer"]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace.at(tmp_path_factory.mktemp("cache"), Workers(jobs=1))


def manifest_for(source, workspace):
    if isinstance(source, Interviews):
        return interviews.simulated_interviews(workspace)
    if isinstance(source, Listeners):
        return emotion.simulated_listeners(workspace, source.simulation)[0]
    return emotion.simulated_utterances(workspace)


@pytest.mark.parametrize("folder", MODELS, ids=lambda folder: folder.relative_to(HERE).as_posix())
def test_a_released_model_scores_as_it_did_then(folder, workspace, monkeypatch):
    if folder.name == "face_estimator":  # scikit-learn does not read a later version's estimators.
        pytest.importorskip("sklearn", "1.8")
    monkeypatch.setattr(interviews, "PER_GROUP", 1)
    assert read_description(folder)["format"] == (2 if folder.parent.name == "format_2" else 1)
    model = Model.load(folder)
    expected = pd.read_csv(folder / "scores.csv", keep_default_na=False).set_index(KEYS)
    found = model.predict(manifest_for(model.source, workspace), workspace=workspace).table
    found = found.set_index(KEYS).loc[expected.index, expected.columns]
    for system, scores in expected.groupby("system"):
        np.testing.assert_allclose(found.loc[system], scores, rtol=1e-3, atol=5e-3, err_msg=system)
