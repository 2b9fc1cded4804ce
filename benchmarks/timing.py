"""Side-by-side timing, and the tables that benchmarks print."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from statistics import geometric_mean

import joblib
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

__all__ = ["CORES", "best_seconds", "geometric_mean", "print_table", "race", "threads"]

CORES = joblib.cpu_count()


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Give torch, BLAS and OpenMP this many threads."""
    before = torch.get_num_threads()
    with threadpool_limits(count):
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def race(jobs: Mapping[str, Callable[[], object]], repeats: int = 3) -> dict[str, float]:
    """Each job's least wall-clock seconds. They take turns, after one untimed run each."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - start)
    return {name: min(times[1:]) for name, times in seconds.items()}


def best_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """A peer's time at its best thread setting: one, half of the cores, or all."""
    times = []
    for count in sorted({CORES, max(1, CORES // 2), 1}, reverse=True):
        with threads(count):
            times.append(race({"job": job}, repeats)["job"])
    return min(times)


def print_table(rows: Iterable[Mapping[str, object]], digits: int = 2) -> None:
    table = pd.DataFrame(list(rows))
    print(table.to_string(index=False, float_format=f"{{:.{digits}f}}".format), flush=True)
