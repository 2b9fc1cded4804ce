"""Independent jobs, spread over this machine's cores or a SLURM cluster."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import joblib
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from planum.core.errors import PlanumError, require

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """Runs jobs on this machine, each on one thread, so results do not depend on their number.

    Parameters
    ----------
    jobs
        How many run at once. The default is one per core.
    """

    jobs: int | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise PlanumError(f"workers.jobs is {self.jobs}. Use 1 or more, or null for all cores.")

    def map(
        self,
        job: Callable[[Item], Result],
        items: Sequence[Item],
        description: str,
        *,
        processes: bool = False,
    ) -> list[Result]:
        """Apply ``job`` to every item, in order, under a progress bar.

        Jobs share this process unless ``processes`` is set, which suits those that hold the
        GIL or use torch's global random state. ``job`` and its items must pickle.
        """
        console = Console(stderr=True)
        quiet = not (items and console.is_terminal)
        with _one_thread():
            results = self._run(job, items, processes)
            return list(track(results, description, len(items), console=console, disable=quiet))

    def _run(
        self, job: Callable[[Item], Result], items: Sequence[Item], processes: bool
    ) -> Iterable[Result]:
        jobs = min(self.jobs or joblib.cpu_count(), len(items))
        if jobs <= 1:
            return map(job, items)
        backend, call = ("loky", partial(_alone, job)) if processes else ("threading", job)
        pool = joblib.Parallel(jobs, backend=backend, return_as="generator", batch_size=1)
        return pool(joblib.delayed(call)(item) for item in items)


@dataclass(frozen=True)
class Cluster(Workers):
    """Submits jobs through submitit. The cache and the output must be on a shared disk.

    Parameters
    ----------
    jobs
        The most cluster jobs that one step is divided into.
    folder
        Where submitit keeps its logs.
    engine
        "slurm", or "local" to rehearse on this machine.
    parameters
        Passed to submitit's ``update_parameters``, such as ``slurm_partition``.
    """

    folder: str | Path = "submitit"
    engine: str = "slurm"
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def _run(
        self, job: Callable[[Item], Result], items: Sequence[Item], processes: bool
    ) -> Iterable[Result]:
        executor = require("submitit", "slurm").AutoExecutor(self.folder, cluster=self.engine)
        executor.update_parameters(**self.parameters)
        size = -(-len(items) // (self.jobs or len(items))) if items else 1
        shares = [items[start : start + size] for start in range(0, len(items), size)]
        for submitted in executor.map_array(partial(_run_share, job), shares) if items else ():
            outcome = submitted.result()
            if isinstance(outcome, PlanumError):
                raise outcome
            yield from outcome


def _run_share(job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result] | PlanumError:
    # Returned rather than raised, because submitit would bury the message in a traceback.
    try:
        return [_alone(job, item) for item in items]
    except PlanumError as error:
        return error


def _alone(job: Callable[[Item], Result], item: Item) -> Result:
    with _one_thread():
        return job(item)


@contextmanager
def _one_thread() -> Iterator[None]:
    torch = sys.modules.get("torch")
    before = torch.get_num_threads() if torch else 1
    try:
        with threadpool_limits(1):
            if torch:
                torch.set_num_threads(1)
            yield
    finally:
        if torch:
            torch.set_num_threads(before)
