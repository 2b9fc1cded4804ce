"""How much fitting a run needs, counted before it starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from planum.core.folds import Fold
from planum.core.targets import Target
from planum.heads.base import n_problems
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
    def of(cls, stacker: Stacker, folds: Sequence[Fold], permuted: np.ndarray) -> "Workload":
        """``permuted`` is a few ``(replicate, row)`` labels, on which the heads are tried."""
        work, target = cls(), stacker.study.target
        hardness = {
            name: _hardness(system, folds[0], permuted, target)
            for name, system in stacker.systems.items()
            if system.label_free and stacker.refits(system.heads)
        }
        for fold in folds:
            for name, system in stacker.systems.items():
                splits = stacker.splits(name, fold)
                work.n_inner = max(work.n_inner, len(splits) - 1)
                work.head_fits += len(splits) * system.n_candidates
                if not system.label_free:
                    work.network_fits += len(splits) * len(system.encoders)
                for split in splits:
                    n_rows = len(split.rows(system.inputs)[0])
                    thinned = any(n_rows > (head.max_rows or n_rows) for head in system.heads)
                    if thinned and system.view and name not in work.thinned:
                        work.thinned.append(name)
                    if name in hardness:
                        seconds = _seconds(system, n_rows, hardness[name], inner=split is not fold)
                        work.replicate_s += n_problems(target) * seconds
        return work


def _hardness(system: ViewSystem, fold: Fold, permuted: np.ndarray, target: Target) -> np.ndarray:
    """``(head, encoder)``, where the features are known before any fold is fitted."""
    rows, hardness = fold.rows(system.inputs)[0], np.ones((len(system.heads), len(system.encoders)))
    if len(rows):
        for (h, head), (e, fixed) in product(enumerate(system.heads), enumerate(system.fixed)):
            hardness[h, e] = head.hardness(fixed[rows], permuted[:, rows], target)
    return hardness


def _seconds(system: ViewSystem, n_rows: int, hardness: np.ndarray, *, inner: bool) -> float:
    seconds, own_width = 0.0, int(np.abs(np.prod(system.inputs.layout.shape)))
    for head, factors in zip(system.heads, hardness, strict=True):
        n_used = head.n_used(n_rows, inner=inner)
        # An encoder's width is unknown until it is fitted, and is seldom small.
        guesses = [max(own_width, n_used + 1)] * len(system.encoders)
        widths = [fixed.shape[1] for fixed in system.fixed] or guesses
        for width, factor in zip(widths, factors, strict=True):
            seconds += factor * head.nominal_seconds(n_used, width) + _BOOKKEEPING_S * n_used
    return seconds
