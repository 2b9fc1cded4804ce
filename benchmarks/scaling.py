"""Time and memory at ten times the subjects, the minutes or the scans. All studies are simulated.

Feature times are of ``Experiment.plan`` on an empty cache, each in a process of its own, and leave
out its start-up. Memory is read from Linux's /proc.
"""

import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

import planum
from benchmarks import toy_studies
from benchmarks.interview_study import write_interviews
from benchmarks.timing import print_table
from planum.core.workers import Workers
from planum.studies.interviews import Interviews
from planum.studies.listeners import Listeners
from planum.views.brain import BrainView
from planum.views.tables import ActionUnits
from planum.views.voice import TractVariables


def interviews(manifest):
    views = {"tv": TractVariables(), "fau": ActionUnits()}
    return lambda cache: planum.Experiment(
        data=Interviews(manifest=manifest), views=views, cache_dir=cache
    ).plan()


def scans(manifest):
    data, views = (
        Listeners(manifest=manifest, regions=["brain"]),
        {"brain": BrainView(methods=["cnn"])},
    )
    return lambda cache: planum.Experiment(data=data, views=views, cache_dir=cache).plan()


def evaluation(n_subjects):
    table = toy_studies.people("between", n_subjects, 0.5, 0, n_samples=40)
    return lambda _: toy_studies.experiment(table, workers=Workers()).run()


def write_runs(folder, n_runs):
    folder.mkdir()
    rng, inside = np.random.default_rng(0), np.zeros((61, 73, 61, 1), np.int16)
    inside[12:49, 14:59, 16:45] = 1
    for run in range(n_runs):
        values = inside * rng.integers(900, 1100, (61, 73, 61, 100), np.int16)
        image = nibabel.Nifti1Image(values, np.diag([3.0, 3, 3, 1]))
        image.header.set_zooms((3, 3, 3, 3))
        image.header.set_xyzt_units("mm", "sec")
        nibabel.save(image, folder / f"{run}.nii")
    events = pd.DataFrame(
        {"onset": 7 * np.arange(40), "duration": 4, "trial_type": list("AB") * 20}
    )
    events.to_csv(folder / "events.tsv", sep="\t", index=False)
    rows = [
        {"subject": "s1", "run": run, "bold": f"{run}.nii", "events": "events.tsv"}
        for run in range(n_runs)
    ]
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def measure(make, small, argument):
    with tempfile.TemporaryDirectory() as caches:
        make(small)(Path(caches, "warm-up"))
        job, start = make(argument), time.perf_counter()
        job(Path(caches, "timed"))
        seconds, status = time.perf_counter() - start, Path("/proc/self/status").read_text()
    # getrusage would report the parent's peak.
    return seconds, int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1e3


def main(folder):
    usual = write_interviews(folder / "usual", 12, 5)
    cases = {
        "features, 12 to 120 subjects": (
            interviews,
            usual,
            write_interviews(folder / "many", 120, 5),
        ),
        "features, 5 to 50 minutes": (interviews, usual, write_interviews(folder / "long", 12, 50)),
        "features, 200 to 2,000 scans": (
            scans,
            write_runs(folder / "two", 2),
            write_runs(folder / "twenty", 20),
        ),
        "evaluation, 60 to 600 subjects": (evaluation, 60, 600),
    }
    rows, spawn = [], multiprocessing.get_context("spawn")
    for name, (make, small, large) in cases.items():
        with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
            warm_up = 10 if make is evaluation else small
            (small_s, small_mb), (large_s, large_mb) = (
                pool.submit(measure, make, warm_up, size).result() for size in (small, large)
            )
        rows.append(
            {
                "work": name,
                "s": small_s,
                "s at 10x": large_s,
                "growth": large_s / small_s,
                "MB": round(small_mb),
                "MB at 10x": round(large_mb),
            }
        )
    print_table(rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
