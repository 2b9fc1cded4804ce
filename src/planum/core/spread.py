"""How far a row's features lie from those of the training rows."""

from dataclasses import dataclass

import numpy as np

from planum.core.spec import Storable

_FARTHEST_SD = 10


@dataclass(frozen=True, eq=False)
class Spread(Storable):
    """Each feature's mean and SD over the training rows."""

    mean: np.ndarray
    sd: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray) -> "Spread":
        return cls(features.mean(axis=0), features.std(axis=0))

    def distances(self, features: np.ndarray) -> np.ndarray:
        """Each row's root mean square, in SDs. One wild feature does not decide it."""
        away = np.minimum(np.abs(features - self.mean) / self.sd.clip(1e-12), _FARTHEST_SD)
        return np.sqrt((away**2).mean(axis=1))
