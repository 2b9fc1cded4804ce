"""How much fitting a run needs, counted before it starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from planum.evaluation.loop import Job
from planum.heads.stacker import Stacker
from planum.training.fold import ReadyBranch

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
    def of(
        cls, branches: Mapping[str, ReadyBranch], stacker: Stacker, jobs: Sequence[Job]
    ) -> "Workload":
        work, n_classes = cls(), len(stacker.study.classes)
        n_problems = n_classes if n_classes > 2 else 1
        nested = {n for n, b in branches.items() if stacker.needs_inner_folds(n, b.n_candidates)}
        for job in jobs:
            part = job.fold.of(job.observer)
            inner = part.inner() if nested else []
            work.n_inner = max(work.n_inner, len(inner))
            for name, ready in branches.items():
                parts = [part, *inner] if name in nested else [part]
                work.head_fits += len(parts) * ready.n_candidates
                if not ready.label_free:
                    work.network_fits += len(parts) * len(ready.fixed)
                    continue
                for split in parts:
                    n_rows = len(ready.rows(job.fold, split)[0])
                    work.replicate_s += n_problems * work._seconds(name, ready, n_rows)
        return work

    def _seconds(self, name: str, ready: ReadyBranch, n_rows: int) -> float:
        seconds, own_width = 0.0, int(np.abs(np.prod(ready.branch.inputs.layout.shape)))
        for head in ready.branch.heads:
            n_used = min(n_rows, head.max_rows or n_rows)
            if n_used < n_rows and name not in self.thinned and not name.startswith("confound/"):
                self.thinned.append(name)
            for fixed in ready.fixed:
                # An encoder's width is unknown until it is fitted, and is seldom small.
                width = max(own_width, n_used + 1) if fixed is None else fixed.shape[1]
                seconds += head.nominal_seconds(n_used, width) + _BOOKKEEPING_S * n_used
        return seconds
