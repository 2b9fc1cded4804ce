"""``sz_fusion features=bands`` on real recordings, with speakers held out.

    python -m benchmarks.real_interviews DATA

DATA holds ``trial`` (courtroom clips, where chance is expected) and ``emodb`` (acted emotions,
where sad speech is expected to have the larger top eigenvalues). Nothing was tuned on either.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import planum
from planum.studies.interviews import Interviews
from planum.views.tables import ActionUnits
from planum.views.voice import TractVariables


def sad_or_angry(data: Path) -> Interviews:
    return Interviews(
        manifest=data / "emodb" / "manifest.csv",
        query="label in ['sadness', 'anger']",
        window_s=2,
        windows_per_sample=3,
    )


def report(name: str, source: Interviews, cache_dir: Path | None) -> None:
    views = {"tv": TractVariables(), "fau": ActionUnits()}
    result = planum.Experiment(
        data=source, views=views, optional_views=["fau"], cache_dir=cache_dir
    ).run()
    print(f"\n{name}: {result.qc['status'].value_counts().to_dict()}")
    rows = {
        system: {**scores["sample"], **scores}
        for system, scores in result.metrics["systems"].items()
    }
    table = pd.DataFrame(rows).T[["n", "uar", "interval", "p_value"]]
    print(table.map(lambda cell: np.round(cell or np.nan, 3)).to_string())
    top = pd.Series(result.features["tv"][:, 0]).groupby(result.study.column("label"))
    print("Mean of the top band:", top.mean().round(2).to_dict())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache-dir", type=Path)
    options = parser.parse_args()
    trial = Interviews(manifest=options.data / "trial" / "manifest.csv", window_s=5)
    report("trial", trial, options.cache_dir)
    report("emodb", sad_or_angry(options.data), options.cache_dir)


if __name__ == "__main__":
    main()
