import os
from pathlib import Path

import pandas as pd
import pytest

from planum.tracking import weights
from planum.tracking.prepare import Preparation


def require(monkeypatch, folders, *wanted):
    """Tests download nothing."""
    for folder in map(Path, filter(None, folders)):
        if all(any(folder.rglob(each.name)) for each in wanted):
            return monkeypatch.setenv("PLANUM_MODELS", str(folder))
    pytest.skip(f"no {' and '.join(each.name for each in wanted)}: set PLANUM_MODELS")


@pytest.fixture
def face_weights(monkeypatch, data):
    pytest.importorskip("ai_edge_litert")
    folders = [os.environ.get("PLANUM_MODELS"), data / "models"]
    require(monkeypatch, folders, weights.FACE_DETECTOR, weights.FACE_LANDMARKER)


@pytest.fixture
def voice_weights(monkeypatch, data):
    folders = [os.environ.get("PLANUM_MODELS")]
    require(monkeypatch, folders, weights.SEGMENTATION, weights.VOICEPRINTS)


@pytest.fixture
def prepare(tmp_path, workspace):
    """Prepares some rows into ``out``, and returns the manifest and ``qc.csv`` as text."""

    def run(rows, **settings):
        pd.DataFrame(rows).to_csv(tmp_path / "raw.csv", index=False)
        Preparation(manifest=tmp_path / "raw.csv", **settings).run(tmp_path / "out", workspace)
        names = ("manifest.csv", "qc.csv")
        return [pd.read_csv(tmp_path / "out" / name, dtype=str).fillna("") for name in names]

    return run
