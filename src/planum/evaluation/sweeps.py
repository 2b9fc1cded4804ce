"""The finished runs in a folder, as one table."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from planum.core.errors import PlanumError


def compare_runs(folder: str | Path) -> pd.DataFrame:
    """A row per run, best first: the settings that differ, and the main system's score."""
    paths = sorted(Path(folder).rglob("metrics.json"))
    if not paths:
        raise PlanumError(
            f"{folder} holds no finished run: there is no metrics.json in or below it."
        )
    runs = pd.DataFrame([_row(path, folder) for path in paths])
    settings = pd.DataFrame([dict(_settings(path.with_name("run.json"))) for path in paths])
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
        "note": "simulated" if metrics.get("simulated") else "",
    }


def _settings(path: Path) -> Iterator[tuple[str, str]]:
    def leaves(key: str, value: Any) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict):
            for name, item in value.items():
                if name.startswith("$"):
                    yield key, item.rpartition(".")[2]
                else:
                    yield from leaves(f"{key}.{name}".lstrip("."), item)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield key, "+".join(dict(leaves("", item)).get("", "") for item in value)
        else:
            yield key, str(value)

    if path.exists():
        yield from leaves("", json.loads(path.read_bytes()).get("settings", {}))
