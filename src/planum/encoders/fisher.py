"""Fisher vectors of an utterance's descriptors (Wu et al., 2017, section 2.2.1)."""

from collections.abc import Sequence

import numpy as np
import torch

from planum.core.errors import PlanumError
from planum.core.inputs import Layout
from planum.encoders.base import Encoder
from planum.functional.fisher import Mixture, fisher_vectors, fit_mixture
from planum.functional.scaling import mean_and_sd
from planum.training.datamodule import StudyDataModule

_MAX_COMPONENTS = 256
_FRAMES_PER_COMPONENT = 10
_FRAME_BUDGET = 500_000  # 2.3 hours of speech. Past it, the mixture sees every nth frame.


class FisherVector(Encoder):
    """Encodes ``(frame, feature)`` against a Gaussian mixture of the training speech.

    Parameters
    ----------
    n_components
        Of the mixture. A vector has ``2 * n_components * feature`` values.
    neutral
        The class, in any case, whose training speech gives each descriptor's mean and deviation.
        Where there is no such speech, all training speech does.
    improved
        Whether to take signed square roots and scale each vector to length 1.
    """

    phrase = "Fisher vectors [@fisher]"
    centre: torch.Tensor
    scale: torch.Tensor

    def __init__(
        self,
        layout: Layout,
        n_outputs: int,
        *,
        n_components: int = 4,
        neutral: str | None = "neutral",
        improved: bool = True,
    ) -> None:
        super().__init__(layout, n_outputs)
        if not (isinstance(n_components, int) and 1 <= n_components <= _MAX_COMPONENTS):
            raise PlanumError(
                f"The Fisher vector's n_components is {n_components}. Use a whole number from 1 "
                f"to {_MAX_COMPONENTS}."
            )
        self.n_components, self.neutral, self.improved = n_components, neutral, improved
        for name in ("centre", "scale", *Mixture._fields):
            self.register_buffer(name, torch.empty(0, dtype=torch.float64))

    def fit(self, data: StudyDataModule) -> None:
        n_rows = len(data.labels)
        utterances = [
            np.ascontiguousarray(frames[:: -(-len(frames) * n_rows // _FRAME_BUDGET)])
            for frames in data.arrays()
        ]
        frames = np.concatenate(utterances)
        if len(frames) < _FRAMES_PER_COMPONENT * self.n_components:
            raise PlanumError(
                f"A training fold has {len(frames)} frames of speech, too few for a mixture of "
                f"{self.n_components} Gaussians. Add speech, or lower the view's n_components."
            )
        is_neutral = np.repeat(self._neutral_rows(data), [len(u) for u in utterances])
        reference = frames[is_neutral] if is_neutral.any() else frames
        centre, scale = mean_and_sd(reference)
        scale[scale < 1e-6] = 1  # Whispered speech has no pitch.
        frames -= centre.astype(frames.dtype)
        frames /= scale.astype(frames.dtype)
        mixture = fit_mixture(frames, self.n_components)
        self.restore({"centre": centre, "scale": scale, **mixture._asdict()})

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        centre, scale, *mixture = (buffer.numpy(force=True) for buffer in self.buffers())
        utterances = [(frames - centre) / scale for frames in batch]
        return fisher_vectors(utterances, Mixture(*mixture), self.improved)

    def _neutral_rows(self, data: StudyDataModule) -> np.ndarray:
        wanted = None if self.neutral is None else str(self.neutral).casefold()
        indices = [i for i, name in enumerate(data.target.classes) if name.casefold() == wanted]
        return np.isin(data.labels, indices)
