"""How much fitting a run needs, counted before it starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from planum.core.folds import Fold
from planum.training.stacker import Stacker
from planum.training.system import ViewSystem

_BOOKKEEPING_S = 1e-7  # Per training row and replicate: weights, scores and fusion.


@dataclass
class Workload:
    """``replicate_s`` is the nominal cost of refitting the heads to one more permutation."""

    network_fits: int = 0
    head_fits: int = 0
    n_inner: int = 0
    replicate_s: float = 0.0
    thinned: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, stacker: Stacker, folds: Sequence[Fold]) -> "Workload":
        work, n_outputs = cls(), stacker.study.target.n_outputs
        n_problems = n_outputs if n_outputs > 2 else 1
        for fold in folds:
            for name, system in stacker.systems.items():
                splits = stacker.splits(name, fold)
                work.n_inner = max(work.n_inner, len(splits) - 1)
                work.head_fits += len(splits) * system.n_candidates
                if not system.label_free:
                    work.network_fits += len(splits) * len(system.encoders)
                for n_rows in (len(split.rows(system.inputs)[0]) for split in splits):
                    thinned = any(n_rows > (head.max_rows or n_rows) for head in system.heads)
                    if thinned and system.view and name not in work.thinned:
                        work.thinned.append(name)
                    if system.label_free and stacker.refits(system.heads):
                        work.replicate_s += n_problems * _seconds(system, n_rows)
        return work


def _seconds(system: ViewSystem, n_rows: int) -> float:
    seconds, own_width = 0.0, int(np.abs(np.prod(system.inputs.layout.shape)))
    for head in system.heads:
        n_used = min(n_rows, head.max_rows or n_rows)
        # An encoder's width is unknown until it is fitted, and is seldom small.
        guesses = [max(own_width, n_used + 1)] * len(system.encoders)
        for width in [fixed.shape[1] for fixed in system.fixed] or guesses:
            seconds += head.nominal_seconds(n_used, width) + _BOOKKEEPING_S * n_used
    return seconds
