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
from planum.report.console import print_result
from planum.stats.statistics import Statistics
from planum.studies.interviews import Interviews
from planum.studies.simulated.interviews import simulated_interviews
from planum.views.tables import ActionUnits
from planum.views.voice import TractVariables


def metrics_of(rows: pd.DataFrame, cache_dir: Path | None, statistics: Statistics) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(manifest := Path(folder) / "manifest.csv", index=False)
        result = planum.Experiment(
            data=Interviews(manifest=manifest, target="bprs_total", regression=True),
            views={"tv": TractVariables(), "fau": ActionUnits()},
            head=Ridge(),
            statistics=statistics,
            cache_dir=cache_dir,
        ).run()
    return result.metrics


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--cache-dir", type=Path)
    options = parser.parse_args()
    manifest = simulated_interviews(Workspace.at(options.cache_dir))
    rows = pd.read_csv(manifest)
    for column in ("audio", "face", "turns"):
        rows[column] = [manifest.parent / name for name in rows[column]]
    print_result(metrics_of(rows, options.cache_dir, Statistics()))
    null, off = [], Statistics(permutations=0, bootstraps=0)
    for seed in range(options.seeds):
        shuffled = rows.assign(
            bprs_total=np.random.default_rng(seed).permutation(rows["bprs_total"])
        )
        null.append(metrics_of(shuffled, options.cache_dir, off)["systems"]["fused"]["sample"])
    if null:
        print("With the ratings shuffled:")
        print(pd.DataFrame(null)[["r", "r_centred", "r2"]].agg(["mean", "std"]).round(2))


if __name__ == "__main__":
    main()
