"""``data.centre``: each person's own mean is subtracted from their samples, without labels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Centring:
    """Subtracts a person's mean, and restores the variance that this takes away.

    The mean is a plain one, because weighting the classes equally would read held-out labels.
    Without the gain, a sample's size would tell how many samples its person has, and that number
    can go with their classes.

    Attributes
    ----------
    people
        A number per row of the study.
    means, gains
        By person, once fitted.
    """

    people: np.ndarray
    means: Mapping[int, np.ndarray] = field(default_factory=dict)
    gains: Mapping[int, float] = field(default_factory=dict)

    def fitted(self, rows: np.ndarray, vectors: Iterable[np.ndarray]) -> "Centring":
        """From a vector for each of some rows."""
        totals: dict[int, np.ndarray] = {}
        for person, vector in zip(self.people[rows], vectors, strict=True):
            totals[person] = totals.get(person, 0) + vector.astype(np.float64)
        counts = np.bincount(self.people[rows])
        return replace(
            self,
            means={person: total / counts[person] for person, total in totals.items()},
            gains={p: np.sqrt(counts[p] / max(counts[p] - 1, 1)) for p in totals},
        )

    def __call__(self, row: int, array: np.ndarray) -> np.ndarray:
        person = self.people[row]
        centred = (array - self.means[person]) * self.gains[person]
        return centred.astype(np.result_type(array, np.float32))
