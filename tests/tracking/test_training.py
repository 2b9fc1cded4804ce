"""Training on the face tables of ``planum prepare``, which are simulated here."""

import numpy as np
import pandas as pd
import pytest

from planum import Experiment
from planum.core.errors import PlanumError
from planum.evaluation.model import Model
from planum.io.faces import HEAD_POSE, MOVEMENTS, read_face
from planum.studies.interviews import Interviews
from planum.views.tables import ActionUnits

UNITS = ("AU01_r", "AU12_r", "AU25_r")


def face(path, channels, seed, picture_px=720):
    values = np.random.default_rng(seed).uniform(0, 1, (630, len(channels)))
    about = {"time": np.arange(630) / 30, "success": 1, "picture_px": picture_px, "size_px": 200}
    pd.DataFrame(about | dict(zip(channels, values.T, strict=True))).to_csv(path, index=False)
    return path


def study(folder, kinds):
    folder.mkdir()
    rows = [
        (f"p{n}", "xy"[n % 2], face(folder / f"{n}.csv", channels, n, (720, 360)[n % 2]))
        for n, channels in enumerate(kinds)
    ]
    pd.DataFrame(rows, columns=["subject", "label", "face"]).to_csv(folder / "m.csv", index=False)
    return Interviews(manifest=folder / "m.csv")


def test_an_empty_row_is_a_lost_frame(tmp_path):
    (tmp_path / "a.csv").write_text(
        "frame,time,success,picture_px,size_px,lips_apart,blink\n"
        "0,0,1,720,100,0.1,0\n1,0.04,0,720,,,\n2,0.08,1,720,110,0.3,1\n"
    )
    track = read_face(tmp_path / "a.csv", face_id="2")
    assert (track.channels, list(track.valid)) == (("lips_apart", "blink"), [True, False, True])
    assert track.sizes == {"picture_px": 720, "size_px": 105}


def test_a_study_cannot_mix_trackers(tmp_path, workspace):
    mixed = study(tmp_path / "a", [MOVEMENTS, UNITS]).load(workspace)
    with pytest.raises(PlanumError, match=r"row 2.*planum prepare.*row 3.*cannot mix"):
        ActionUnits().inputs("fau", mixed, workspace)


def test_a_model_of_action_units_refuses_movements(tmp_path, workspace):
    units = study(tmp_path / "a", [UNITS] * 2).load(workspace)
    trained = ActionUnits().inputs("fau", units, workspace).layout
    movements = study(tmp_path / "b", [MOVEMENTS] * 2).load(workspace)
    with pytest.raises(PlanumError, match="trackers cannot be mixed"):
        ActionUnits().inputs("fau", movements, workspace, trained)


def test_movements_train_under_their_own_name_with_resolution_as_a_confound(tmp_path, workspace):
    source = study(tmp_path / "a", [(*MOVEMENTS[:3], *HEAD_POSE)] * 12)
    experiment = Experiment(data=source, views={"fau": ActionUnits()}, cache_dir=tmp_path / "cache")
    result = experiment.run(tmp_path / "run")
    assert result.inputs["fau"].layout.channels == MOVEMENTS[:3]
    assert result.metrics["systems"]["confound/face_picture_px"]["sample"]["uar"] == 1
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert "Face Landmarker" in page
    assert "OpenFace" not in page
    assert page.count("action unit") == 1  # In the title of a reference.

    units = study(tmp_path / "b", [UNITS] * 2)
    with pytest.raises(PlanumError, match="trackers cannot be mixed"):
        Model.load(tmp_path / "run/model").predict(units.manifest, workspace=workspace)
