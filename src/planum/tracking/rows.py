"""The manifest's rows, with what preparing finds out about each."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from planum.core.errors import PlanumError
from planum.io.atomic import write_bytes
from planum.io.cache import Cache
from planum.io.workspace import Workspace
from planum.studies.speech import spans
from planum.tracking.voices import Voices

#: A function for the cache, and its arguments.
Job = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Face:
    """A person in a video, as the review shows them."""

    number: int
    chosen: bool
    in_view: np.ndarray
    thumbnails: Sequence[bytes]


@dataclass(eq=False)
class Row:
    """A recording being prepared.

    Attributes
    ----------
    name
        The id, as a file's name.
    given
        The manifest's cells, with files located.
    filled
        The cells that preparing adds.
    doubts, faults
        What the user must decide, and what could not be read or found.
    measures
        For ``qc.csv``.
    """

    number: int
    name: str
    given: Mapping[str, Any]
    filled: dict[str, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    measures: dict[str, Any] = field(default_factory=dict)
    duration_s: float = 0.0
    voices: Voices | None = None
    excerpts: Sequence[bytes] = ()
    own_speech: np.ndarray | None = None
    other_speech: np.ndarray = field(default_factory=spans.NONE.copy)
    faces: Sequence[Face] = ()

    def __getitem__(self, column: str) -> str:
        return self.given.get(column, "")

    @property
    def status(self) -> str:
        if self.doubts:
            return "doubtful"
        if not self.faults:
            return "ready"
        return "partly ready" if self.filled else "failed"

    @property
    def reason(self) -> str:
        return " ".join(dict.fromkeys([*self.doubts, *self.faults]))

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        """A `PlanumError` ends the block, and not the run."""
        try:
            yield
        except PlanumError as error:
            self.faults.append(str(error))


def file_names(ids: Mapping[int, str]) -> dict[int, str]:
    """Names that are safe and distinct on any system."""
    names = {row: re.sub(r"[^\w-]+", "_", name)[:60] for row, name in ids.items()}
    counts = Counter(name.casefold() for name in names.values())
    return {r: name if counts[name.casefold()] == 1 else f"{name}.{r}" for r, name in names.items()}


def parts_s(duration_s: float, part_s: float) -> list[tuple[float, float]]:
    """Successive stretches, the last of which is open-ended and at least half as long."""
    edges = [n * part_s for n in range(max(round(duration_s / part_s), 1))]
    return list(pairwise([*edges, np.inf]))


def cached(
    jobs: Mapping[Row, Sequence[Job]], workspace: Workspace, description: str
) -> dict[Row, list[Path]]:
    """Run all rows' jobs at once. A row with a job that fails gets a fault, and no entries."""
    every = [job for own in jobs.values() for job in own]
    results = iter(workspace.workers.map(partial(_attempt, workspace.cache), every, description))
    entries = {}
    for row, own in jobs.items():
        outcomes = [next(results) for _ in own]
        paths = [each for each in outcomes if isinstance(each, Path)]
        if len(paths) == len(own):
            entries[row] = paths
        else:
            row.faults.append(next(each for each in outcomes if isinstance(each, str)))
    return entries


def _attempt(cache: Cache, job: Job) -> Path | str:
    compute: Callable[..., Any] = job[0]
    try:
        return cache.entry(compute, *job[1:])
    except PlanumError as error:
        return str(error)


def load(entry: Path) -> dict[str, np.ndarray]:
    with np.load(entry) as arrays:
        return dict(arrays)


def update(folder: Path, name: str, content: bytes) -> None:
    """Write a row's file, unless it already holds that."""
    if not ((folder / name).is_file() and (folder / name).read_bytes() == content):
        write_bytes(folder / name, content)
