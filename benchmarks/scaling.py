"""Time and memory at ten times the work. All studies are simulated.

    python -m benchmarks.scaling [NAME ...]

Each size runs on an empty cache, in a process of its own, and its start-up is left out. Features
are timed by ``Experiment.plan``, and the rest by ``Experiment.run``. Memory is that process's peak,
from Linux's /proc.
"""

import multiprocessing
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import soundfile
from joblib.externals.loky import get_reusable_executor

import planum
from benchmarks import toy_studies
from benchmarks.interview_study import RATE_HZ, speech, write_interviews
from benchmarks.timing import print_table
from planum.core.workers import Workers
from planum.heads.kernel import svm_grid
from planum.studies.interviews import Interviews
from planum.studies.listeners import Listeners
from planum.studies.utterances import Utterances
from planum.views.brain import BrainView
from planum.views.fisher import FisherView
from planum.views.tables import ActionUnits
from planum.views.voice import TractVariables


def subjects(folder, n_subjects):
    return _plan(Interviews(manifest=write_interviews(folder, n_subjects, 5)), "tv", "fau")


def minutes(folder, n_minutes):
    return _plan(Interviews(manifest=write_interviews(folder, 12, n_minutes)), "tv", "fau")


def clips(folder, n_each):
    """Each of four people has one visit."""
    people = np.arange(4).repeat(n_each)
    manifest = _write_sounds(folder, np.full(len(people), 2), people, people % 2)
    return _plan(Interviews(manifest=manifest), "tv")


def turn(folder, n_minutes):
    """One of four recordings is a monologue of this length."""
    people = np.arange(4)
    manifest = _write_sounds(folder, [60 * n_minutes, 30, 30, 30], people, people % 2)
    return _plan(Interviews(manifest=manifest, single_speaker=True), "tv")


def scans(folder, n_scans):
    rng, inside = np.random.default_rng(0), np.zeros((61, 73, 61, 1), np.int16)
    inside[12:49, 14:59, 16:45] = 1
    runs = range(n_scans // 100)
    for run in runs:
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
        {"subject": "s1", "run": run, "bold": f"{run}.nii", "events": "events.tsv"} for run in runs
    ]
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return _plan(Listeners(manifest=folder / "manifest.csv", regions=["brain"]), "brain")


def fisher(folder, n_utterances):
    """As ``experiment=emotion_audio view=fisher``, with five folds and four classes."""
    rows = np.arange(n_utterances)
    manifest = _write_sounds(folder, np.ones(n_utterances), rows // 4 % 5, rows % 4)
    settings = {
        "data": Utterances(manifest=manifest),
        "views": {"fisher": FisherView()},
        "head": svm_grid([0.001, 0.01, 0.1], "linear"),
    }
    return partial(_call, "run", settings)


def evaluation(folder, n_subjects):
    return partial(_evaluate, toy_studies.people("between", n_subjects, 0.5, 0, n_samples=40))


#: Each case's work, a size to warm up on, and the smaller of the two sizes that are timed.
CASES = {
    subjects: ("Features of {} and {} subjects", 4, 12),
    minutes: ("Features of {} and {} minutes each", 2, 5),
    clips: ("Features of {} and {} clips a person", 10, 40),
    turn: ("Features of one turn of {} and {} minutes", 1, 18),
    scans: ("Features of {} and {} scans", 200, 200),
    fisher: ("view=fisher on {} and {} utterances", 40, 1000),
    evaluation: ("Evaluation of {} and {} subjects", 60, 60),
}


def _write_sounds(folder, lengths_s, people, labels):
    """Cut from one synthetic voice, in faint noise. Each class has a slightly brighter sound."""
    rng, rows = np.random.default_rng(0), []
    for number, (length_s, person, label) in enumerate(zip(lengths_s, people, labels, strict=True)):
        rows.append({"subject": f"s{person}", "label": "ABCD"[label], "audio": f"{number}.wav"})
        with soundfile.SoundFile(folder / f"{number}.wav", "w", RATE_HZ, 1, "PCM_16") as file:
            for start_s in np.arange(0, length_s, 60):
                size = round(min(length_s - start_s, 60) * RATE_HZ)
                sound = speech()[rng.integers(len(speech()) - size) :][: size + 1]
                brighter = sound[1:] - 0.1 * (label + rng.normal()) * sound[:-1]
                file.write(0.5 * brighter + 1e-3 * rng.normal(size=size))
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def _plan(data, *names):
    views = {"tv": TractVariables(), "fau": ActionUnits(), "brain": BrainView(methods=["cnn"])}
    return partial(_call, "plan", {"data": data, "views": {name: views[name] for name in names}})


def _call(method, settings, cache_dir):
    getattr(planum.Experiment(**settings, cache_dir=cache_dir), method)()


def _evaluate(table, cache_dir):
    toy_studies.experiment(table, workers=Workers(), cache_dir=cache_dir).run()


def measure(warm_up, job):
    with tempfile.TemporaryDirectory() as caches:
        warm_up(Path(caches, "warm-up"))
        start = time.perf_counter()
        job(Path(caches, "timed"))
        seconds, status = time.perf_counter() - start, Path("/proc/self/status").read_text()
    get_reusable_executor().shutdown()  # Else this process would wait for its idle workers.
    # getrusage would report the parent's peak.
    return seconds, int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1e3


def compare(case, folder):
    work, tiny, size = CASES[case]
    warm_up, *jobs = (case(Path(tempfile.mkdtemp(dir=folder)), n) for n in (tiny, size, 10 * size))
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        (small_s, small_mb), (large_s, large_mb) = (
            pool.submit(measure, warm_up, job).result() for job in jobs
        )
    return {
        "work": work.format(size, 10 * size),
        "s": small_s,
        "s at 10x": large_s,
        "growth": large_s / small_s,
        "MB": round(small_mb),
        "MB at 10x": round(large_mb),
    }


def main(names):
    rows = []
    for case in CASES:
        if not names or case.__name__ in names:
            with tempfile.TemporaryDirectory() as folder:
                rows.append(compare(case, folder))
    print_table(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
