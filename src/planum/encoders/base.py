"""The contract between an encoder and the fold loop."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from pytorch_lightning import LightningModule

from planum.core.inputs import Inputs, Layout
from planum.core.spec import Storable
from planum.encoders.trainers import Trainers


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that an encoder may learn from. Each array has one value per training row.

    Attributes
    ----------
    inputs
        Of the training rows alone, none of them missing.
    targets
        Indices into ``classes``, or floats where there are no classes.
    weights
        Equal per class, and per subject within a class; their mean is 1.
    groups
        What must stay together in any further split, such as the subject.
    """

    inputs: Inputs
    targets: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    classes: tuple[str, ...]

    def arrays(self) -> list[np.ndarray]:
        return list(self.inputs.read(range(len(self.targets))))


class Encoder(Storable, LightningModule):
    """Turns a view's arrays into feature vectors, and owns all fitted feature state.

    A subclass takes ``(layout, n_outputs)`` and then its own settings by keyword, each with a
    default. Its fitted state is its ``state_dict``. torch is seeded before a network is built;
    any other encoder must fit without global random state, because folds share a process.

    Parameters
    ----------
    layout
        What the arrays mean.
    n_outputs
        The number of classes, or 1 for regression.
    """

    #: Whether it is a network that labels train, and so too costly to refit per permutation.
    learns_from_labels: ClassVar[bool] = False

    def __init__(self, layout: Layout, n_outputs: int) -> None:
        super().__init__()
        self.layout = layout
        self.n_outputs = n_outputs

    def fit(self, training: TrainingSet, trainers: Trainers) -> None:
        """Learn from the training rows. An encoder that leaves this alone is applied only once."""

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        """Map some rows' arrays to ``(row, feature)``. Called in eval mode, without gradients."""
        raise NotImplementedError

    def explain(self, arrays: Iterable[np.ndarray], targets: np.ndarray) -> dict[str, np.ndarray]:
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
        self.load_state_dict(tensors)


class Flatten(Encoder):
    """The view's values as they are."""

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack(batch).reshape(len(batch), -1)


#: ``functools.partial(SomeEncoder, setting=...)``, or ``_partial_: true`` in YAML.
EncoderFactory = Callable[[Layout, int], Encoder]


def encoder_name(make: EncoderFactory) -> str:
    return getattr(make, "func", make).__name__
