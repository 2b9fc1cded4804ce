"""``sz_severity`` on the simulated study: with its planted rating, and with the ratings shuffled.

python -m benchmarks.severity [--seeds 50]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import planum
from planum.heads.kernel import Ridge
from planum.io.workspace import Workspace
from planum.stats.statistics import Statistics
from planum.studies.interviews import Interviews
from planum.studies.simulated.interviews import simulated_interviews
from planum.views.tables import ActionUnits
from planum.views.voice import TractVariables


def scores(rows: pd.DataFrame, cache_dir: Path | None) -> dict[tuple[str, str], float]:
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(manifest := Path(folder) / "manifest.csv", index=False)
        result = planum.Experiment(
            data=Interviews(manifest=manifest, target="bprs_total", regression=True),
            views={"tv": TractVariables(), "fau": ActionUnits()},
            head=Ridge(),
            statistics=Statistics(permutations=0, bootstraps=0),
            covariates=[],
            cache_dir=cache_dir,
        ).run()
    systems = result.metrics["systems"]
    return {
        (system, score): systems[system]["sample"][score]
        for system in ("fused", "baseline/mean")
        for score in ("r", "mae")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--cache-dir", type=Path)
    options = parser.parse_args()
    manifest = simulated_interviews(Workspace.at(options.cache_dir))
    rows = pd.read_csv(manifest)
    for column in ("audio", "face", "turns"):
        rows[column] = [manifest.parent / name for name in rows[column]]
    shuffles = (
        np.random.default_rng(s).permutation(rows["bprs_total"]) for s in range(options.seeds)
    )
    null = pd.DataFrame([scores(rows.assign(bprs_total=s), options.cache_dir) for s in shuffles])
    table = {"planted": scores(rows, options.cache_dir), "shuffled": null.mean(), "sd": null.std()}
    print(pd.DataFrame(table).round(2))


if __name__ == "__main__":
    main()
