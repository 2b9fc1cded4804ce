"""Every shipped YAML goes through the real entry point, on small simulated studies."""

import json

import numpy as np
import pandas as pd
import pytest

from planum.cli import main
from planum.cli.arguments import choices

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
    "sz_paper": (PEOPLE, "fused", ["tv", "fau"]),
    "sz_severity": (PEOPLE, "fused", ["tv", "fau", "baseline/mean"]),
    "sz_cnn": (PEOPLE, "fused", ["tv", "fau"]),
    "sz_end_to_end": (PEOPLE, "fused", ["tv", "fau"]),
    "emotion_audio": ([*STUDY, "view=[fisher]"], "fisher", []),
    "lobes": (BRAINS, "cnn/temporal", ["pca/temporal", "linear/temporal"]),
    "emotion_fusion": (BRAINS, "fused/temporal", ["fisher", "cnn/temporal"]),
    "emotion_paper": (BRAINS, "fused/temporal", ["fisher", "pca_min/temporal"]),
    "inversion": ([], "inversion", []),
    "inversion_distill": ([], "inversion", []),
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


@pytest.mark.parametrize("name", choices()["experiment"])
def test_an_experiment_trains_reports_and_predicts(name, cache, tmp_path):
    settings, headline, others = EXPERIMENTS[name]
    cache = cache if name.startswith("sz") else tmp_path / "cache"
    run, places = tmp_path / "run", [f"cache_dir={cache}", "workers.jobs=1"]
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
