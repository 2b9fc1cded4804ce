"""The study's labels, followed by permutations and bootstraps of them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Replicates:
    """Replicate 0 is the study itself. Heads and fusions are fitted to all of them in one pass.

    Attributes
    ----------
    labels
        ``(replicate, row)``. The ``n_permutations`` after the first are permuted.
    counts
        ``(replicate, row)``: how often each row was drawn. The remaining ones are bootstraps.
    """

    labels: np.ndarray
    counts: np.ndarray
    n_permutations: int = 0

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def n_bootstraps(self) -> int:
        return len(self) - 1 - self.n_permutations

    @property
    def observed(self) -> "Replicates":
        return Replicates(self.labels[:1], self.counts[:1])

    @property
    def permutations(self) -> slice:
        return slice(1, 1 + self.n_permutations)

    @property
    def bootstraps(self) -> slice:
        return slice(1 + self.n_permutations, None)

    def at(self, rows: np.ndarray) -> "Replicates":
        # Indexing would lay the results out by row, which slows every later step.
        labels, counts = self.labels.take(rows, axis=1), self.counts.take(rows, axis=1)
        return Replicates(labels, counts, self.n_permutations)
