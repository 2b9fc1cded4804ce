"""`emotion_fusion`'s temporal lobe on the simulated study, and with its events in the wrong order.

Arguments are seeds of the simulation. Simulated results say nothing about real people.
"""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from benchmarks.timing import print_table
from planum.core.result import Result
from planum.core.systems import Systems
from planum.evaluation.experiment import Experiment
from planum.evaluation.protocols import Protocol
from planum.heads.kernel import svm_grid
from planum.io.workspace import Workspace
from planum.report.patterns import patterns
from planum.stats.statistics import Statistics
from planum.studies.listeners import Listeners, Simulation
from planum.studies.simulated.emotion import PLANTED_MM, simulated_listeners
from planum.views.brain import BrainView
from planum.views.fisher import FisherView


def fuse(data: Listeners) -> Result:
    return Experiment(
        data=data,
        views={"fisher": FisherView(), "brain": BrainView(methods=["cnn"])},
        head=svm_grid([0.001, 0.01, 0.1], kernel="linear"),
        protocol=Protocol(n_folds=4, n_inner=3),
        systems=Systems(fuse={"fused/*": ["fisher", "cnn/*"]}, main=["fused/temporal"]),
        statistics=Statistics(permutations=0, bootstraps=0),
    ).run()


def shuffled(data: Listeners, folder: Path) -> Listeners:
    """The same utterances, each paired with the scans of another."""
    path, atlas = simulated_listeners(Workspace.at(), data.simulation)
    manifest, rng = pd.read_csv(path), np.random.default_rng(data.simulation.seed)
    for name in manifest["events"]:
        events = pd.read_csv(path.parent / name, sep="\t")
        events["onset"] = rng.permutation(events["onset"])
        events["stim_file"] = [path.parent / "stimuli" / file for file in events["stim_file"]]
        events.to_csv(folder / name, sep="\t", index=False)
    manifest["bold"] = [path.parent / name for name in manifest["bold"]]
    manifest.to_csv(folder / "manifest.csv", index=False)
    return replace(data, manifest=folder / "manifest.csv", atlas=atlas)


def main(seeds: Sequence[int]) -> None:
    for seed in seeds:
        data = Listeners(simulation=Simulation(seed=seed), regions=["temporal"])
        with tempfile.TemporaryDirectory() as folder:
            results = {"UAR": fuse(data), "fMRI shuffled": fuse(shuffled(data, Path(folder)))}
        scores = {
            title: {name: own["sample"]["uar"] for name, own in result.metrics["systems"].items()}
            for title, result in results.items()
        }
        print(f"Simulated study, seed {seed}")
        print_table(pd.DataFrame(scores).reset_index(names="system").to_dict("records"))
        layout = results["UAR"].inputs["cnn/temporal"].layout
        best = results["UAR"].explanations["cnn/temporal"]["voxels"].argmax()
        peak_mm = apply_affine(layout.affine, np.argwhere(layout.mask)[best])
        distance_mm = np.linalg.norm(peak_mm - PLANTED_MM)
        print(f"Saliency peaks {distance_mm:.0f} mm from the planted place, in voxels of 8 mm.")
        for pattern in patterns(results["UAR"]):
            best = np.abs(pattern.values[layout.mask]).argmax()
            peak_mm = apply_affine(layout.affine, np.argwhere(layout.mask)[best])
            print(f"The pattern of {pattern.label}: {np.linalg.norm(peak_mm - PLANTED_MM):.0f} mm.")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [0])
