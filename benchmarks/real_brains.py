"""`lobes` on real fMRI. Arguments choose among woo2014, runs and null; the default is all.

woo2014 compares the CNN with the linear SVM over four lobes and three seeds. runs decodes the
localizer and Haxby's objects. null gives those runs labels that mean nothing.
"""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.data import DATA
from benchmarks.timing import print_table
from planum.core.result import Result
from planum.core.systems import Systems
from planum.evaluation.experiment import Experiment
from planum.evaluation.protocols import LeaveOneSampleOut, Protocol
from planum.heads.kernel import SVM
from planum.stats.statistics import Statistics
from planum.studies.listeners import Listeners
from planum.views.brain import BrainView

ATLAS = DATA / "aal" / "aal.nii.gz"
FIVE_FOLDS = Protocol(n_folds=5)
#: No design choice was made with these people's maps in view.
UNSEEN = [f"sub-{n:02}" for n in (8, 11, 19, 20, 22, 23, 44, 47, 50, 59)]
RUNS = {
    "localizer": {"atlas": ATLAS, "regions": ["temporal"]},
    "haxby": {"regions": ["brain"], "hrf_delay_s": 0},
}


def lobes(
    data: Listeners,
    methods: Sequence[str] = ("cnn", "pca", "linear"),
    protocol: Protocol = FIVE_FOLDS,
    seed: int = 0,
) -> Result:
    return Experiment(
        data=data,
        views={"brain": BrainView(methods=methods)},
        head=SVM(kernel="linear"),
        protocol=protocol,
        systems=Systems(fuse={}, main=["cnn/*"]),
        statistics=Statistics(permutations=0, bootstraps=0),
        seed=seed,
    ).run()


def uars(result: Result) -> dict[str, float]:
    """Each method's score in a study of one region."""
    systems = result.metrics["systems"].items()
    return {n.split("/")[0]: s["sample"]["uar"] for n, s in systems if "confound" not in n}


def woo2014() -> None:
    data = Listeners(manifest=DATA / "woo2014" / "manifest.csv", atlas=ATLAS)
    rows = pd.concat(lobes(data, seed=seed).predictions.table for seed in range(3))
    rows[["method", "lobe"]] = rows["system"].str.split("/", expand=True)
    rows["right"] = rows["label"] == rows["predicted"]  # Everyone has one map of each class.
    by_lobe = rows.pivot_table("right", "lobe", "method", margins=True, margins_name="mean")
    print_table(by_lobe.reset_index().to_dict("records"), digits=3)
    by_subject = rows.pivot_table("right", "subject", "method")
    gains = by_subject["cnn"] - by_subject["linear"]
    for name, gain in (("all", gains), ("unseen", gains[UNSEEN])):
        low, high = stats.ttest_1samp(gain, 0).confidence_interval()
        print(
            f"CNN minus linear SVM, {name} {len(gain)} people: {gain.mean():+.3f} "
            f"(95% t interval over people, {low:+.3f} to {high:+.3f})"
        )


def runs() -> None:
    cases = [("localizer", {}), ("localizer", {"hrf_delay_s": 0}), ("haxby", {})]
    table = []
    for name, changes in cases:
        data = Listeners(manifest=DATA / name / "manifest.csv", **RUNS[name] | changes)
        result = lobes(data)
        held_out = result.metrics["protocol"]["held_out"]
        table.append({"study": name, "delay_s": data.hrf_delay_s, "held out": held_out})
        table[-1] |= uars(result)
    print_table(table, digits=3)


def null(n_draws: int = 10) -> None:
    """Events every 2 s, in blocks of 18 s that each take one of four labels at random."""
    table = []
    for name, settings in RUNS.items():
        manifest = pd.read_csv(DATA / name / "manifest.csv").head(4)
        manifest["bold"] = [DATA / name / file for file in manifest["bold"]]
        manifest["events"] = [f"{index}.csv" for index in manifest.index]
        protocols = {"default": FIVE_FOLDS, "one event out": LeaveOneSampleOut()}
        scores: dict[str, list[float]] = {protocol: [] for protocol in protocols}
        for draw in range(n_draws):
            rng = np.random.default_rng(draw)
            with tempfile.TemporaryDirectory() as folder:
                for events in manifest["events"]:
                    labels = rng.permutation(list("abcd" * 4)).repeat(9)
                    frame = {"onset": 2 * np.arange(144), "duration": 2, "trial_type": labels}
                    pd.DataFrame(frame).to_csv(Path(folder, events), index=False)
                manifest.to_csv(Path(folder, "manifest.csv"), index=False)
                data = Listeners(manifest=Path(folder, "manifest.csv"), **settings)
                for title, protocol in list(protocols.items())[: 1 if draw else 2]:
                    scores[title].append(uars(lobes(data, ["linear"], protocol))["linear"])
        default = scores["default"]
        table.append({
            "study": name,
            f"default, mean of {n_draws}": np.mean(default),
            "least": min(default),
            "most": max(default),
            "one event out, first draw": scores["one event out"][0],
        })  # fmt: skip
    print_table(table, digits=3)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("woo2014", "runs", "null"):
        {"woo2014": woo2014, "runs": runs, "null": null}[part]()
