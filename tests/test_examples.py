"""Every file in examples/ runs as docs/guides/extending.md says, and the page shows those files."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.metrics import balanced_accuracy_score

from planum.cli import main

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
RATE_HZ = 16_000
AMPLITUDES = {"loud": (0.8, 0.08), "soft": (0.04, 0.02)}
CORPUS = ["experiment=emotion_audio", "data=speaker_folders", "view=[loudness]"]
QUICK = ["protocol.n_folds=2", "protocol.n_inner=2", "statistics.permutations=99"]


def write_corpus(folder, speakers, seed):
    """Tones that switch between their label's two amplitudes every 0.1 s."""
    rng, time_s = np.random.default_rng(seed), np.arange(RATE_HZ) / RATE_HZ
    for speaker in speakers:
        (folder / speaker).mkdir(parents=True)
        for label, amplitudes in AMPLITUDES.items():
            envelope = np.repeat(amplitudes * 5, RATE_HZ // 10)
            for take in range(3):
                tone = envelope * np.sin(2 * np.pi * rng.uniform(200, 400) * time_s)
                soundfile.write(folder / speaker / f"{label}_{take}.wav", tone, RATE_HZ)
    return folder


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), ["anna", "ben", "cleo", "dev"], seed=0)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def planum(cache, monkeypatch):
    """Runs a command with ``--config-dir examples``, in this process."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("planum.evaluation.experiment.write_report", lambda *_: None)

    def run(command, *settings):
        places = [f"cache_dir={cache}", "workers.jobs=1"]
        main([command, "--config-dir", str(EXAMPLES), *settings, *places])

    return run


def test_the_page_links_every_example_and_quotes_them_as_they_are():
    page = (ROOT / "docs/guides/extending.md").read_text(encoding="utf-8")
    shown = re.findall(r"\]\(\.\./\.\./examples/([^)]+)\):\n\n```\w+\n(.*?)```", page, re.DOTALL)
    files = [*EXAMPLES.glob("*.py"), *EXAMPLES.rglob("*.yaml")]
    texts = {file.relative_to(EXAMPLES).as_posix(): file.read_text("utf-8") for file in files}
    assert shown
    assert set(shown) <= set(texts.items())
    assert all(f"(../../examples/{name})" in page for name in texts)


def test_the_own_view_follows_its_setting_in_a_warm_cache(planum, corpus, tmp_path):
    for frame_s in (0.05, 0.2):
        folder = tmp_path / str(frame_s)
        setting = f"views.loudness.frame_s={frame_s}"
        planum("extract", *CORPUS, f"data.manifest={corpus}", setting, f"output_dir={folder}")
        table = pd.read_csv(folder / "features/loudness.csv")
        # A sine's power is half its squared amplitude. A long frame holds both amplitudes.
        power = np.array([AMPLITUDES[label] for label in table["label"]]) ** 2 / 2
        level_db = 10 * np.log10(power if frame_s < 0.1 else power.mean(axis=1, keepdims=True))
        expected = np.c_[level_db.mean(axis=1), level_db.std(axis=1)]
        np.testing.assert_allclose(table[["loudness_1", "loudness_2"]], expected, atol=0.1)


def test_a_model_with_an_own_corpus_view_and_head_scores_in_a_fresh_process(
    planum, corpus, tmp_path
):
    run = tmp_path / "run"
    planum("train", *CORPUS, "head=nearest_mean", f"data.manifest={corpus}", f"output_dir={run}")
    assert json.loads((run / "metrics.json").read_text())["main"] == "loudness"
    shutil.move(run / "model", tmp_path / "moved")
    write_corpus(tmp_path / "new", ["eve"], seed=1)

    command = [sys.executable, "-c", "from planum.cli import main; main()", "predict"]
    command += ["model=moved", "data.manifest=new", "output_dir=scores", "cache_dir=cache"]
    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert refused.returncode == 1
    assert "--config-dir" in refused.stderr

    subprocess.run([*command, "--config-dir", str(EXAMPLES)], cwd=tmp_path, check=True)
    scored = pd.read_csv(tmp_path / "scores/predictions.csv")
    assert list(scored["subject"]) == ["eve"] * 6
    assert list(scored["predicted"]) == ["loud"] * 3 + ["soft"] * 3


def test_a_forest_named_in_yaml_fuses_and_gets_a_p_value(planum, corpus, tmp_path):
    settings = [*CORPUS[:2], "view=[loudness,fisher]", "systems.fuse=null", "head=forest", *QUICK]
    planum("train", *settings, f"data.manifest={corpus}", f"output_dir={tmp_path}")
    fused = json.loads((tmp_path / "metrics.json").read_text())["systems"]["fused"]
    assert (fused["members"], fused["sample"]["uar"]) == (["loudness", "fisher"], 1)
    assert fused["p_value"] < 0.05
    assert not fused["test"]["refitted"]


def test_the_own_view_fuses_with_coordination_on_interviews(planum, tmp_path):
    settings = ["experiment=sz_fusion", "view=[tv,loudness]", "+head@views.loudness.head=forest"]
    planum("train", *settings, *QUICK, f"output_dir={tmp_path}")
    systems = json.loads((tmp_path / "metrics.json").read_text())["systems"]
    assert systems["fused"]["members"] == ["tv", "loudness"]
    assert systems["loudness"]["sample"]["n"] == systems["tv"]["sample"]["n"]
    assert [systems[name]["test"]["refitted"] for name in ("tv", "loudness")] == [True, False]


def test_the_own_corpus_names_a_file_without_a_label(planum, corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "copy")
    (copy / "ben/soft_0.wav").rename(copy / "ben/take.wav")
    with pytest.raises(SystemExit, match=r"take\.wav has no label"):
        planum("check", *CORPUS, f"data.manifest={copy}")


def test_the_own_network_is_fused_on_held_out_subjects(cache, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    predictions = runpy.run_path(str(EXAMPLES / "own_network.py"))["main"](cache_dir=cache)
    fused = predictions.samples("fused")
    assert fused["subject"].nunique() == 16
    assert (fused.groupby("subject")["fold"].nunique() == 1).all()
    uar = balanced_accuracy_score(fused["label"], fused["predicted"])
    assert uar > 0.7
    assert f"fused: UAR {uar:.2f} on {len(fused)} held-out samples" in capsys.readouterr().out
