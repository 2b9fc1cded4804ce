"""The study's labels, followed by permutations and bootstraps of them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Replicates:
    """Replicate 0 is the study itself. Heads and fusers are fitted to all of them in one pass.

    Attributes
    ----------
    targets
        ``(replicate, row)``. The ``n_permutations`` after the first are permuted.
    counts
        ``(replicate, row)``: how often each row was drawn. The remaining ones are bootstraps.
    """

    targets: np.ndarray
    counts: np.ndarray
    n_permutations: int = 0

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def observed(self) -> "Replicates":
        return Replicates(self.targets[:1], self.counts[:1])

    @property
    def permutations(self) -> slice:
        return slice(1, 1 + self.n_permutations)

    @property
    def bootstraps(self) -> slice:
        return slice(1 + self.n_permutations, None)

    def at(self, rows: np.ndarray) -> "Replicates":
        return Replicates(self.targets[:, rows], self.counts[:, rows], self.n_permutations)

    def balanced_weights(self, subjects: np.ndarray, n_classes: int) -> np.ndarray:
        """Weights with mean 1, equal per class and per subject within a class."""
        n_labels = n_classes or 1
        labels = self.targets if n_classes else np.zeros(self.targets.shape, dtype=int)
        classes = labels + n_labels * np.arange(len(self))[:, None]  # Numbered across replicates.
        cells = classes * (subjects.max(initial=0) + 1) + subjects
        shares = self.counts / np.bincount(cells.ravel())[cells]
        weights = shares / np.bincount(classes.ravel(), shares.ravel()).clip(1e-12)[classes]
        return weights / weights.mean(axis=1, keepdims=True).clip(1e-12)
