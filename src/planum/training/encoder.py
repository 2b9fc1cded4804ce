"""The contract between an encoder and the fold loop."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import torch

from planum.core.errors import PlanumError
from planum.core.inputs import Inputs, Layout
from planum.core.spec import Storable
from planum.training.datamodule import StudyDataModule


class Encoder(Storable, torch.nn.Module):
    """Turns a view's arrays into feature vectors, and owns all fitted feature state.

    A subclass takes ``(layout, n_outputs)`` and then its own settings by keyword, each with a
    default. Its fitted state is its ``state_dict``.

    Parameters
    ----------
    layout
        What the arrays mean.
    n_outputs
        The number of classes, or 1 for a rating.
    """

    #: Whether labels train it, which makes it too costly to refit per permutation. torch is seeded
    #: before such an encoder is built. Any other must not use global random state.
    learns_from_labels: ClassVar[bool] = False

    def __init__(self, layout: Layout, n_outputs: int) -> None:
        super().__init__()
        self.layout = layout
        self.n_outputs = n_outputs

    @property
    def is_fixed(self) -> bool:
        """Whether it fits nothing, so that one pass over the study serves every fold."""
        return type(self).fit is Encoder.fit and not self.learns_from_labels

    def fit(self, data: StudyDataModule) -> None:
        """Learn from a fold's training rows. A `Network` is fitted by a Trainer instead."""

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        """Map some rows' arrays to ``(row, feature)``. Called in eval mode, without gradients."""
        raise NotImplementedError

    def feature_names(self) -> Sequence[str]:
        """Of the columns that `embed` gives, if they have names."""
        return ()

    def explain(self, arrays: Iterable[np.ndarray], labels: np.ndarray) -> dict[str, np.ndarray]:
        """What drives the output on held-out rows, summed over those rows.

        The keys are among "channels" ``(channel,)``, "attention" ``(channel,)``, "pairs"
        ``(channel, channel, lag)`` with lags of 0, 1, ... frames, and "voxels" ``(voxel,)``.
        """
        return {}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Load a stored ``state_dict``. Buffers take the shape that fitting gave them."""
        tensors = {name: torch.tensor(array) for name, array in state.items()}
        for name, buffer in self.named_buffers():
            buffer.data = tensors.get(name, buffer.data)
        try:
            self.load_state_dict(tensors)
        except RuntimeError as error:
            raise PlanumError(
                f"The model's weights do not fit its {type(self).__name__}, so it is not whole. "
                "Copy the run's model folder again."
            ) from error


#: ``functools.partial(SomeEncoder, setting=...)``, or ``_partial_: true`` in YAML.
EncoderFactory = Callable[[Layout, int], Encoder]


def embed(
    module: Any, inputs: Inputs, rows: np.ndarray, device: Any, batch_size: int = 32
) -> np.ndarray:
    """``(row, feature)`` from a torch module's ``embed``, reading a batch of rows at a time."""
    arrays, batches = inputs.read(rows), []
    module.eval().to(device)
    with torch.no_grad():
        while batch := list(islice(arrays, batch_size)):
            batches.append(module.embed(batch))
    module.cpu()
    features = np.concatenate(batches)
    if len(faulty := rows[~np.isfinite(features).all(axis=1)]):
        learned = any(True for _ in module.parameters())
        remedy = "Lower its learning rate." if learned else "Check what the view measures."
        raise PlanumError(
            f"{type(module).__name__} gave features that are not finite for {len(faulty)} samples, "
            f"the first being sample {faulty[0] + 1}. {remedy}"
        )
    return inputs.centre_features(rows, features)
