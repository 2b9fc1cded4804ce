"""Signals, sweeps, consoles and installs, on a study whose features are drawn directly."""

import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from pytorch_lightning.callbacks import LambdaCallback
from pytorch_lightning.demos.boring_classes import BoringModel

import planum
from benchmarks.toy_studies import people
from planum.cli import main
from planum.cli.messages import plain_messages
from planum.core.workers import Workers
from planum.evaluation.loop import FoldLoop
from planum.training.trainers import Trainers

EXPERIMENT = """# @package _global_
defaults: [{override /data: toy}, _self_]
views:
  a: {_target_: benchmarks.toy_studies.Columns}
  b: {_target_: benchmarks.toy_studies.Columns}
systems: {fuse: {all: [a, b]}}
protocol: {n_folds: 2, n_inner: 2}
statistics: {permutations: 0, bootstraps: 0}
workers: {jobs: 1}
"""
NETWORK = "+views.a.candidates=[{_target_:benchmarks.calibration.Perceptron,_partial_:true}]"
SOURCE = "{_target_: benchmarks.toy_studies.Table, rows: '', manifest: study.pkl, columns: {}}"


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Runs ``planum train`` with no report, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr("planum.evaluation.experiment.write_report", lambda *_: None)
    for group, text in {"experiment": EXPERIMENT, "data": SOURCE}.items():
        Path("my", group).mkdir(parents=True)
        Path("my", group, "toy.yaml").write_text(text)
    table = people("between", 12, 1, 0)
    number = table["subject"].str[1:].astype(int)
    table["label"] = table["label"].map({"A": "норма", "B": "抑郁"})
    table["site"] = (number // 4).map({0: "1", 1: "2", 2: "3a"})
    table.assign(**{"возраст": 20 + number * 7 % 30}).to_pickle("study.pkl")
    common = ["train", "--config-dir", "my", "experiment=toy", f"cache_dir={tmp_path}/cache"]
    return lambda *settings: main([*common, *settings])


def systems_of(folder):
    return json.loads(Path(folder, "metrics.json").read_bytes())["systems"]


@pytest.mark.parametrize("hook", ["on_train_batch_end", "on_fit_end"])
@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_a_signal_during_a_fit_gives_its_exit_code_and_the_message(number, code, hook, capsys):
    handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)}
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    send = LambdaCallback(**{hook: lambda *_: signal.raise_signal(number)})
    with pytest.raises(SystemExit) as ending, plain_messages():
        Trainers().make(1, [send], limit_val_batches=0).fit(BoringModel())
    assert signal.signal(signal.SIGINT, handlers[signal.SIGINT]) == signal.default_int_handler
    assert signal.getsignal(signal.SIGTERM) == handlers[signal.SIGTERM]
    assert ending.value.code == code
    assert "The same command resumes" in capsys.readouterr().err


def test_in_python_a_terminated_fit_never_passes_for_a_whole_one():
    before = signal.signal(signal.SIGTERM, lambda *_: None)
    send = LambdaCallback(on_train_batch_end=lambda *_: signal.raise_signal(signal.SIGTERM))
    try:
        with pytest.raises(SystemExit, match="143"):
            Trainers().make(2, [send], limit_val_batches=0).fit(BoringModel())
    finally:
        signal.signal(signal.SIGTERM, before)


def test_a_stopped_sweep_without_an_output_dir_resumes_at_its_fold(train, monkeypatch):
    fit, fitted = FoldLoop.fit, []

    def stop_at_the_fifth(loop, fold):
        fitted.append((loop.seed, fold.number if len(fold.test) else "all"))
        if len(fitted) == 5:
            raise KeyboardInterrupt
        return fit(loop, fold)

    monkeypatch.setattr(FoldLoop, "fit", stop_at_the_fifth)
    with pytest.raises(SystemExit, match="130"):
        train("-m", "seed=1,2")
    train("-m", "seed=1,2", "workers.jobs=1")
    assert fitted[5:] == [(2, 1), (2, "all")]
    (sweep,) = Path("outputs").iterdir()
    assert sorted(path.name for path in sweep.iterdir()) == ["0", "1", "multirun.yaml"]

    pd.read_pickle("study.pkl")[1:].to_pickle("study.pkl")
    train("-m", "seed=1,2")
    assert (
        systems_of(f"{sweep}-2/1")["a"]["sample"]["n"]
        == systems_of(sweep / "1")["a"]["sample"]["n"] - 1
    )


def test_a_sweep_keeps_another_programs_multirun_file(train):
    Path("multirun.yaml").write_text("lr: 3")
    with pytest.raises(SystemExit, match="would be replaced"):
        train("-m", "seed=1,2", "output_dir=.")
    assert Path("multirun.yaml").read_text() == "lr: 3"


def test_names_in_any_script_work_on_a_western_console(train, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", console)
    train("covariates=[возраст, site]", "output_dir=итог")
    console.flush()
    assert {"confound/возраст", "confound/site"} <= set(systems_of("итог"))
    assert rb"Results are in \u0438" in console.buffer.getvalue()


def test_typed_fusions_replace_the_experiments_and_an_unknown_member_is_an_error(train):
    train("-m", "systems.fuse={both:[a,b]}", "output_dir=run")
    assert [name for name, s in systems_of("run/0").items() if s["role"] == "fusion"] == ["both"]
    with pytest.raises(SystemExit, match="names c, which is no view or fusion"):
        train("systems.fuse={both:[a,c]}")


def test_a_model_adjusted_for_sites_1_2_and_3a_scores_site_1_alone(train, workspace):
    train("regress_out=[site]", "output_dir=run")
    model, table = planum.Model.load("run/model"), pd.read_pickle("study.pkl")
    table.query("site == '1'").assign(site=1.0).to_pickle("first.pkl")
    alone, among = (model.predict(m, workspace=workspace).table for m in ("first.pkl", "study.pkl"))
    pd.testing.assert_frame_equal(alone, alone[["system", "id"]].merge(among)[alone.columns])


def test_a_login_node_without_a_card_asks_for_one_only_for_networks(train, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    asked = []

    def here(cluster, job, items, processes):
        asked.append(cluster.parameters["gpus_per_node"])
        yield from map(job, items)

    monkeypatch.setattr("planum.core.workers.Cluster._run", here)
    monkeypatch.setattr(Trainers, "on_card", lambda *_: Trainers(max_epochs=1))
    train("trainer=gpu", "workers=slurm", "output_dir=plain")
    train("trainer=gpu", "workers=slurm", "output_dir=network", NETWORK)
    assert asked == [0, 1]
    with pytest.raises(SystemExit, match="needs a CUDA card"):
        train("trainer=gpu")


def test_folds_take_turns_among_the_cards(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("planum.training.trainers._Trainer", dict)
    cards = [Trainers("cuda").on_card(number).make(1)["devices"] for number in range(3)]
    assert cards == [[0], [1], [0]]
    assert (Workers().on_gpu(2).jobs, Workers(6).on_gpu(2).jobs) == (2, 6)


@pytest.mark.parametrize("columns", [60, 80, 200])
def test_compare_breaks_no_word(tmp_path, monkeypatch, capsys, columns):
    for number in range(2):
        (tmp_path / str(number)).mkdir()
        main_system = {
            "sample": {"uar": 0.7 + number / 10},
            "interval": [0.6, 0.9],
            "p_value": 0.01,
        }
        metrics = {"main": "fused/temporal", "systems": {"fused/temporal": main_system}}
        settings = {f"statistics_{key}": f"permutation_{number}" for key in "abc"}
        (tmp_path / f"{number}/metrics.json").write_text(json.dumps(metrics))
        (tmp_path / f"{number}/run.json").write_text(json.dumps({"settings": settings}))
    monkeypatch.setenv("COLUMNS", str(columns))
    main(["compare", str(tmp_path)])
    printed = capsys.readouterr().out.partition("The best of")[0]
    assert max(map(len, printed.splitlines())) <= columns
    assert printed.count("permutation_1") == 3 and printed.count("fused/temporal") == 2
    assert re.search(r"^1 .* 0\.800 +0\.60 to 0\.90 +0\.010", printed, re.MULTILINE)
    assert "statistics_c" in printed and "best, optimistic" in printed


def test_a_read_only_install_and_home_need_only_a_cache_dir(tmp_path):
    """A file stands where each folder would be made, which stops even root."""
    package = Path(planum.__file__).parent
    copy = shutil.copytree(package, tmp_path / "planum", ignore=lambda *_: ["__pycache__"])
    for blocked in (tmp_path / "home", *(f.parent / "__pycache__" for f in copy.rglob("*.py"))):
        blocked.touch()
    script = (
        "import planum.heads.smo; from planum.cli.messages import plain_messages;"
        "from planum.io.workspace import Workspace; plain_messages()(Workspace.at)()"
    )
    names = {"HOME": tmp_path / "home", "XDG_CACHE_HOME": tmp_path / "home", "PYTHONPATH": tmp_path}
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | names
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert re.fullmatch(rb"Error: The cache .* Set cache_dir .*\n", done.stderr)
