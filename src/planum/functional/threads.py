"""Compiled kernels, which release the GIL, on as many threads as torch is given."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


def on_threads(job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply ``job`` to every item, in order. A job must not call this itself."""
    count = torch.get_num_threads()
    run = map if min(count, len(items)) <= 1 else _pool(count, os.getpid()).map
    return list(run(job, items))


@cache
def _pool(count: int, process: int) -> ThreadPoolExecutor:
    """Starting threads costs more than a small batch. A forked process needs a pool of its own."""
    return ThreadPoolExecutor(count, "planum")
