"""Every command's time and memory on the simulated interview study, start-up included."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.processes import PLANUM, timed


def main(folder):
    cache = f"cache_dir={folder}/cache"
    runs = {"--help": timed(PLANUM, "--help"), "--cfg job": timed(PLANUM, "train", "--cfg", "job")}
    runs["train, cold"] = timed(PLANUM, "train", cache, f"output_dir={folder}/cold")
    runs["train, cached"] = timed(PLANUM, "train", cache, f"output_dir={folder}/warm")
    runs["train -m, 2 heads"] = timed(
        PLANUM, "train", "-m", "head=svm_rbf,logistic", cache, f"output_dir={folder}/sweep"
    )
    manifest = next(folder.glob("cache/simulated/*/manifest.csv"))
    for command, *extra in (["check"], ["extract"], ["predict", f"model={folder}/cold/model"]):
        places = [
            f"data.manifest={manifest}",
            f"cache_dir={folder}/{command}-cache",
            f"output_dir={folder}/{command}",
        ]
        runs[f"{command}, cold"] = timed(PLANUM, command, *extra, *places)
    runs["invert, 24 files"] = timed(
        PLANUM, "invert", *manifest.parent.glob("*.wav"), "--output-dir", folder / "tracks"
    )
    print(pd.DataFrame(runs, ["seconds", "peak MB"]).T.round(2).to_string())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
