"""Independent jobs, spread over this machine's cores or a SLURM cluster."""

import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import joblib
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from planum.core.errors import PlanumError, WorkerDied, require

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
        with _one_thread(), closing(self._run(job, items, processes)) as results:
            return list(track(results, description, len(items), console=console, disable=quiet))

    def on_gpu(self, n_cards: int) -> "Workers":
        """For jobs that use a card: one on each. Many processes would fill a card's memory."""
        return replace(self, jobs=self.jobs or max(n_cards, 1))

    def _run(
        self, job: Callable[[Item], Result], items: Sequence[Item], processes: bool
    ) -> Generator[Result, None, None]:
        jobs = min(self.jobs or joblib.cpu_count(), len(items))
        if jobs <= 1:
            yield from map(job, items)
            return
        options: dict[str, Any] = {"backend": "threading"}
        if processes:
            job = partial(_alone, job)
            options = {"backend": "loky", "initializer": _serve, "initargs": (os.getpid(),)}
        pool = joblib.Parallel(jobs, return_as="generator", batch_size=1, **options)
        try:
            yield from pool(joblib.delayed(job)(item) for item in items)
        except BrokenExecutor as error:
            raise WorkerDied from error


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

    def on_gpu(self, n_cards: int) -> "Cluster":
        """Each job asks for a card, unless the parameters already do."""
        if any(value for name, value in self.parameters.items() if re.search("gpu|gres", name)):
            return self
        return replace(self, parameters={**self.parameters, "gpus_per_node": 1})

    def _run(
        self, job: Callable[[Item], Result], items: Sequence[Item], processes: bool
    ) -> Generator[Result, None, None]:
        if not items:
            return
        submitit = require("submitit", "slurm")
        size = -(-len(items) // (self.jobs or len(items)))
        shares = [items[start : start + size] for start in range(0, len(items), size)]
        try:
            executor = submitit.AutoExecutor(self.folder, cluster=self.engine)
            executor.update_parameters(**self.parameters)
            waiting = executor.map_array(partial(_run_share, job), shares)
        except (RuntimeError, NameError, ValueError) as error:
            raise PlanumError(
                f"The jobs could not be submitted: {error}\nCheck workers.parameters, or use "
                "workers=local."
            ) from error
        try:
            while waiting:
                outcome = waiting[0].result()
                del waiting[0]
                if isinstance(outcome, Exception):
                    raise outcome
                yield from outcome
        except submitit.core.utils.UncompletedJobError as error:
            raise WorkerDied(
                f"The cluster's job {waiting[0].job_id} failed, or ran out of time or memory. "
                f"{waiting[0].paths.stderr} says which. The same command resumes, and may need "
                "a higher workers.parameters.timeout_min or workers.parameters.mem_gb."
            ) from error
        finally:
            for submitted in waiting:
                submitted.cancel(check=False)


@cache
def end_with(parent: int) -> None:
    """End this process once the one that started it has ended, even if that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _serve(parent: int) -> None:
    """Ctrl-C reaches every process of the terminal. The parent then ends its workers itself."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with(parent)


def _run_share(job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result] | Exception:
    # Returned rather than raised, because submitit would bury the message in a traceback.
    try:
        return [_alone(job, item) for item in items]
    except (PlanumError, OSError) as error:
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
