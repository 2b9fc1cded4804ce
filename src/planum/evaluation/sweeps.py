"""The finished runs in a folder, as one table."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from planum.core.errors import PlanumError
from planum.core.spec import flatten

#: What follows the run's name and its settings.
SCORE_COLUMNS = ("system", "metric", "score", "interval", "p", "verdict", "note")


def compare_runs(folder: str | Path) -> pd.DataFrame:
    """A row per run, best first: the settings that differ, and the main system's score."""
    paths = sorted(Path(folder).rglob("metrics.json"))
    if not paths:
        raise PlanumError(
            f"{folder} holds no finished run: there is no metrics.json in or below it."
        )
    runs = pd.DataFrame([_row(path, folder) for path in paths])
    settings = pd.DataFrame([_settings(path.with_name("run.json")) for path in paths])
    differing = settings.loc[:, settings.nunique(dropna=False) > 1].fillna("")
    # Where the kind of a part differs, as of the head, its settings follow from that.
    differing = differing[[key for key in differing if key.rpartition(".")[0] not in differing]]
    runs = pd.concat([runs[["run"]], differing, runs.drop(columns="run")], axis=1)
    runs = runs.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    if len(runs) > 1:
        runs.loc[0, "note"] = f"best, optimistic {runs.loc[0, 'note']}".strip()
    return runs


def _row(path: Path, folder: str | Path) -> dict[str, Any]:
    try:
        metrics = json.loads(path.read_bytes())
        main = metrics["systems"][metrics["main"]]
        metric = "uar" if "uar" in main["sample"] else "r"
    except (ValueError, KeyError, TypeError) as error:
        raise PlanumError(f"{path} was not written by planum, or is damaged.") from error
    return {
        "run": str(path.parent.relative_to(folder)),
        "system": metrics["main"],
        "metric": metric,
        "score": main["sample"][metric],
        "interval": "{:.2f} to {:.2f}".format(*main["interval"]) if main.get("interval") else "",
        "p": main.get("p_value") or "",
        "verdict": metrics.get("verdict") or "",
        "note": "simulated" if metrics.get("simulated") else "",
    }


def _settings(path: Path) -> dict[str, str]:
    settings = json.loads(path.read_bytes()).get("settings", {}) if path.exists() else {}
    return {name: str(value) for name, value in flatten(settings)}
