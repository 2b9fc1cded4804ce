"""The contract of an encoder, and the one that changes nothing."""

from collections.abc import Sequence

import numpy as np

from planum.core.errors import PlanumError
from planum.training.encoder import Encoder, EncoderFactory

__all__ = ["Encoder", "EncoderFactory", "Flatten"]


class Flatten(Encoder):
    """The view's values as they are."""

    phrase = "its values as they are"

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        if odd := {array.shape for array in batch} - {self.layout.shape}:
            raise PlanumError(
                f"its arrays have the shapes {self.layout.shape} and {min(odd)}. Give every sample "
                "one shape, or give the view an encoder that takes any length."
            )
        return np.stack(batch).reshape(len(batch), -1)

    def feature_names(self) -> Sequence[str]:
        return self.layout.channels if self.layout.shape == (len(self.layout.channels),) else ()
