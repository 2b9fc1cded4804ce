"""Every shipped YAML goes through the real entry point, on small simulated studies."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from planum.cli import main
from planum.cli.arguments import choices
from planum.io.workspace import Workspace
from planum.studies.simulated.interviews import simulated_interviews

QUICK = ["trainer.max_epochs=1", "workers.jobs=1"]
STUDY = [
    "protocol=kfold",
    "protocol.n_folds=2",
    "protocol.n_inner=2",
    "statistics.permutations=9",
    "statistics.bootstraps=20",
]
PEOPLE = [*STUDY, "data.query=subject < 'sim13' and label != 'MDD'"]
BRAINS = [
    *STUDY,
    "data.regions=[temporal]",
    "data.simulation={listeners:1,utterances:24,runs:2,voxel_mm:14}",
]
EXPERIMENTS = {
    "sz_fusion": (PEOPLE, "fused", ["tv", "fau"]),
    "clinical": ([*PEOPLE, "view=[measures,tv,fau]"], "fused", ["measures", "tv", "fau"]),
    "sz_paper": (PEOPLE, "fused", ["tv", "fau"]),
    "sz_severity": (PEOPLE, "fused", ["tv", "fau", "baseline/mean"]),
    "sz_cnn": (PEOPLE, "fused", ["tv", "fau"]),
    "sz_end_to_end": (PEOPLE, "fused", ["tv", "fau"]),
    "emotion_audio": ([*STUDY, "view=[fisher]"], "fisher", []),
    "lobes": (BRAINS, "fused", ["cnn/temporal", "ridge/temporal", "parcels/temporal"]),
    "emotion_fusion": (BRAINS, "fused/temporal", ["fisher", "cnn/temporal"]),
    "emotion_paper": (BRAINS, "fused/temporal", ["fisher", "pca_min/temporal"]),
    "inversion": ([], "inversion", []),
    "inversion_distill": ([], "inversion", []),
    "inversion_rooms": ([], "inversion", []),
}
#: Options that need a download, an extra, a card or a cluster have tests beside their code.
OPTIONS = [
    f"{group}={name}"
    for group in ("head", "fusion", "protocol", "features", "view")
    for name in choices()[group]
    if name not in ("brain", "fisher", "opensmile", "speech_encoder")
]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("trainer", ["cpu", pytest.param("gpu", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("name", choices()["experiment"])
def test_an_experiment_trains_reports_and_predicts(name, trainer, cache, tmp_path):
    settings, headline, others = EXPERIMENTS[name]
    cache = cache if name.startswith(("sz", "clinical")) else tmp_path / "cache"
    run, places = tmp_path / "run", [f"cache_dir={cache}", "workers.jobs=1", f"trainer={trainer}"]
    main(["train", f"experiment={name}", *QUICK, *settings, *places, f"output_dir={run}"])
    metrics = json.loads((run / "metrics.json").read_text())
    assert (metrics["format"], metrics["main"], metrics["simulated"]) == (1, headline, True)
    assert {headline, *others} <= set(metrics["systems"])
    for output in ("report.html", "qc.csv", "predictions.csv"):
        assert "simulated" in (run / output).read_text().lower(), output

    manifest = max(cache.glob("simulated/*/manifest.csv"), key=lambda path: path.stat().st_mtime)
    main(
        [
            "predict",
            f"model={run}/model",
            f"data.manifest={manifest}",
            *places,
            f"output_dir={tmp_path}/new",
        ]
    )
    if headline == "inversion":
        assert len(pd.read_csv(tmp_path / "new/tracts.csv"))
    else:
        scored = pd.read_csv(tmp_path / "new/predictions.csv").query("system == @headline")
        assert len(scored)
        assert np.isfinite(scored.filter(like="score_").to_numpy()).all()


@pytest.mark.parametrize("option", OPTIONS)
def test_an_option_scores_every_sample(option, cache, tmp_path, monkeypatch):
    monkeypatch.setattr("planum.evaluation.experiment.write_report", lambda *_: None)
    settings = [
        s for s in PEOPLE if not (option.startswith("protocol") and s.startswith("protocol"))
    ]
    main(["train", *QUICK, *settings, option, f"cache_dir={cache}", f"output_dir={tmp_path}"])
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["systems"][metrics["main"]]["sample"]["n"] >= 8 * 3


def trained(cache, folder, *settings):
    main(["train", *QUICK, *settings, f"cache_dir={cache}", f"output_dir={folder}"])
    return json.loads((folder / "metrics.json").read_text())


def test_coordination_and_fisher_vectors_are_fused_on_interviews(cache, tmp_path):
    metrics = trained(cache, tmp_path, "experiment=sz_fusion", "view=[tv,fau,fisher]", *PEOPLE)
    systems = metrics["systems"]
    assert (metrics["main"], list(systems["fused"]["weights"])) == (
        "fused",
        ["tv", "fau", "fisher"],
    )
    assert systems["fisher"]["sample"]["n"] == systems["fused"]["sample"]["n"] >= 8 * 3


def test_a_view_that_cannot_run_is_an_error_if_it_was_named_and_else_a_note(cache, tmp_path):
    manifest = simulated_interviews(Workspace.at(cache))
    rows = pd.read_csv(manifest).drop(columns="face")
    for column in ("audio", "turns"):
        rows[column] = [manifest.parent / name for name in rows[column]]
    rows.to_csv(tmp_path / "voices.csv", index=False)
    settings = ["experiment=sz_fusion", f"data.manifest={tmp_path}/voices.csv", *PEOPLE]
    with pytest.raises(SystemExit, match=r"fau view cannot run: .*face"):
        trained(cache, tmp_path / "named", *settings, "view=[tv,fau]")
    assert not (tmp_path / "named/metrics.json").exists()
    metrics = trained(cache, tmp_path / "plain", *settings)
    assert metrics["main"] == "tv" and "fau" not in metrics["systems"]
    assert any(re.match(r"The fau view is left out: .*face", note) for note in metrics["notes"])


def test_the_methods_of_lobes_name_each_system_s_own_head(tmp_path):
    trained(tmp_path / "cache", tmp_path / "run", "experiment=lobes", *BRAINS)
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    sentences = r"(\w+)/temporal read .*?scored by.*?(ridge regression|support vector machine)"
    heads = dict.fromkeys(["cnn", "ridge", "parcels"], "ridge regression")
    heads |= dict.fromkeys(["pca", "linear"], "support vector machine")
    assert dict(re.findall(sentences, page)) == heads
