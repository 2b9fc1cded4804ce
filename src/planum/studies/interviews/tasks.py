"""A study of several tasks: a row is a visit, and each task has a sample of its own in it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.cells import listing, name_key
from planum.io.labels import commonest_spelling
from planum.io.manifest import Manifest
from planum.studies.interviews import sampling
from planum.studies.interviews.pools import Pool
from planum.studies.interviews.settings import InterviewSettings
from planum.studies.interviews.sizes import USUAL, fit_size
from planum.studies.interviews.study import study_of
from planum.studies.speech.samples import SpeechSample, SpeechStudy

#: The most windows that a long task gives the views of tracks.
_MOST_WINDOWS = 64


def has_tasks(source: InterviewSettings, manifest: Manifest) -> tuple[bool, list[str]]:
    """Whether tasks are scored apart, and a note if they cannot be."""
    has_column = "task" in manifest.table
    if source.by_task and not has_column:
        known = f" The model knows {listing(source.sizes)}." if source.sizes else ""
        raise PlanumError(
            f"{manifest.path.name} needs a task column, which says what the person did in each "
            f"recording.{known}"
        )
    if source.by_task is not None or not has_column or source.whole_turns:
        return bool(source.by_task), []
    if manifest.table["label"].groupby(visits_of(manifest)).nunique().max() > 1:
        return False, [f"Tasks are not scored apart, as {source.target} varies within a visit."]
    return _tasks_of(manifest).nunique() > 1, []


def study_of_tasks(
    source: InterviewSettings, visits: Sequence[Pool], manifest: Manifest
) -> SpeechStudy:
    """A row per visit, with one sample of each task that it has."""
    task_of, sizes = _tasks_of(manifest).to_dict(), dict(source.sizes)
    spelled = {name_key(task): task for task in sizes}
    pools: dict[str, dict[Pool, Pool]] = defaultdict(dict)
    for visit in visits:
        for recording in visit.trimmed().recordings:
            task = spelled.get(name_key(task_of[recording.row]), task_of[recording.row])
            own = pools[task].get(visit, Pool(visit.name, ()))
            pools[task][visit] = replace(own, recordings=(*own.recordings, recording))
    if source.sizes and (unknown := [task for task in pools if task not in sizes]):
        raise PlanumError(
            f"{manifest.path.name} has the task {unknown[0]}, and the model knows "
            f"{listing(sizes)}. Rename it, or leave it out with data.query."
        )
    for task, own_pools in pools.items():
        every = [pool.recordings for pool in own_pools.values()]
        size = sizes[task] = sizes.get(task) or source.given_size or fit_size(every, _MOST_WINDOWS)
        for visit, pool in own_pools.items():
            samples = sampling.shares(pool.recordings, size, divide=False)
            own_pools[visit] = replace(pool, samples=samples)

    rows = {}
    for visit in visits:
        parts = [own[visit] for own in pools.values() if visit in own]
        if samples := [sample for part in parts for sample in part.samples]:
            recordings = [recording for part in parts for recording in part.recordings]
            rows[visit] = Pool(visit.name, recordings, [SpeechSample.joined(samples)])
    needs = [(pool, str(sizes[task])) for task, own in pools.items() for pool in own.values()]
    study = study_of(replace(source, sizes=sizes), list(rows.values()), needs, manifest, USUAL)
    tasks = {
        task: replace(
            study,
            samples=[next(iter(own[v].samples), None) if v in own else None for v in rows],
            recordings=[each for pool in own.values() for each in pool.recordings],
            window_s=sizes[task].window_s,
        )
        for task, own in sorted(pools.items())
    }
    return replace(study, tasks=tasks)


def _tasks_of(manifest: Manifest) -> pd.Series:
    """Each row's task, spelled one way and fit to be a part of a system's or a file's name."""
    cells = manifest.table["task"].map(lambda c: f"{c:g}" if isinstance(c, float) else str(c))
    names = cells.map(lambda cell: " ".join(re.sub(r'[][/\\*?:"<>|]', " ", cell).split()))
    tasks = commonest_spelling(names.replace({"": "unnamed", "nan": "unnamed"}))
    limits.TASKS.check(tasks.nunique(), f"The task column of {manifest.path.name}")
    return tasks


def visits_of(manifest: Manifest) -> pd.Series:
    """Each row's subject and visit, as one name."""
    table = manifest.table
    return (table["subject"] + "_" + table.get("visit", "")).str.removesuffix("_")
