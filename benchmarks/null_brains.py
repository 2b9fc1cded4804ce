"""Real runs with labels that mean nothing, and with labels that only head motion predicts.

Arguments are the methods.
"""

import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from benchmarks.data import DATA
from benchmarks.real_brains import ATLAS, NO_STATISTICS, lobes, source
from benchmarks.timing import print_table
from planum.core.errors import PlanumError
from planum.core.result import Result
from planum.io.atlas import read_atlas
from planum.io.images import open_image
from planum.stats.statistics import Statistics

#: So many classes, blocks per run, seconds per block, events in it, and draws; and how many of
#: every five draws the CNN takes, since it is slow. A design with few samples needs more draws.
DESIGNS = {
    "auditory": [(4, 16, 36, 5, 30, 5), (2, 14, 42, 1, 160, 2)],
    "localizer": [(4, 16, 18, 9, 40, 1), (2, 60, 4.8, 1, 50, 1)],
    "haxby": [(4, 16, 18, 3, 15, 1)],
}


@cache
def region(name: str) -> nibabel.Nifti1Image:
    """The superior temporal gyri, or all of Haxby's slice."""
    grid = open_image(next((DATA / name).glob("*bold.nii.gz"))).grid
    mask = np.ones(grid.shape) if name == "haxby" else read_atlas(ATLAS).mask("Temporal_Sup", grid)
    return nibabel.Nifti1Image(mask.astype(np.int8), grid.affine)


def decode(
    name: str,
    labels: list[np.ndarray],
    step_s: float,
    methods: Sequence[str],
    statistics: Statistics = NO_STATISTICS,
) -> Result:
    """With an array of labels for each of the first runs, an event every ``step_s``."""
    manifest = pd.read_csv(DATA / name / "manifest.csv", dtype=str).head(len(labels))
    for column in manifest.columns.intersection(["bold", "confounds"]):
        manifest[column] = [DATA / name / file for file in manifest[column]]
    manifest["events"] = [f"{index}.csv" for index in manifest.index]
    with tempfile.TemporaryDirectory() as folder:
        for file, own in zip(manifest["events"], labels, strict=False):
            events = {"onset": step_s * np.arange(len(own)), "duration": step_s, "trial_type": own}
            pd.DataFrame(events).to_csv(Path(folder, file), index=False)
        manifest.to_csv(path := Path(folder, "manifest.csv"), index=False)
        region(name).to_filename(mask := Path(folder, "region.nii"))
        data = source(name, manifest=path, regions=[mask], atlas=None)
        return lobes(data, methods, statistics=statistics)


def meaningless(methods: Sequence[str]) -> None:
    for name, designs in DESIGNS.items():
        for n_classes, n_blocks, block_s, n_events, n_draws, n_cnn in designs:
            scores, blocks = [], np.resize(list("abcd"[:n_classes]), n_blocks)
            for draw in range(n_draws):
                rng = np.random.default_rng(draw)
                labels = [rng.permutation(blocks).repeat(n_events) for _ in range(4)]
                used = [method for method in methods if method != "cnn" or draw % 5 < n_cnn]
                if not used:
                    continue
                try:
                    systems = decode(name, labels, block_s / n_events, used).metrics["systems"]
                except PlanumError as error:  # One stretch of the run may hold all of a class.
                    print(f"Draw {draw} is refused: {error}")
                    continue
                scores.append({n.split("/")[0]: s["sample"]["uar"] for n, s in systems.items()})
            found = pd.DataFrame(scores).drop(columns="confound").agg(["mean", "sem"])
            print(f"{name}: {n_classes} classes in blocks of {block_s} s, {len(scores)} draws")
            print_table(found.reset_index().to_dict("records"), digits=3)


def motion() -> None:
    """Every 14 s of the auditory run is labelled by whether one motion parameter is high."""
    from scipy.signal import detrend

    rows = []
    for index, parameter in enumerate(np.loadtxt(DATA / "auditory" / "rp_bold.txt").T):
        level = detrend(parameter)[1:-1].reshape(-1, 2).mean(axis=1)  # Scans lag by about one.
        labels = np.where(level > np.median(level), "high", "low")
        metrics = decode(
            "auditory",
            [labels],
            14,
            ["ridge", "linear"],
            Statistics(permutations=199, bootstraps=0),
        ).metrics
        uar = metrics["systems"]["fused"]["sample"]["uar"]
        rows.append({"parameter": index + 1, "fused": uar, "verdict": metrics["verdict"]})
    print_table(rows, digits=3)


if __name__ == "__main__":
    motion()
    meaningless(sys.argv[1:] or ["cnn", "ridge", "linear"])
