"""A system that reads one view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from planum.core.folds import Fold
from planum.core.inputs import Inputs
from planum.heads.base import Head
from planum.training.encoder import EncoderFactory, embed


@dataclass(frozen=True, eq=False)
class ViewSystem:
    """A view's arrays, and the way from them to scores.

    Attributes
    ----------
    encoders, heads
        Candidates. Where there are several pairs, inner folds choose one.
    view
        The name of its view. A baseline has none.
    fixed
        If no fold changes them, each encoder's ``(row, feature)``, with NaN in a missing row.
    label_free
        Whether its features also hold under permuted labels.
    """

    inputs: Inputs
    encoders: Sequence[EncoderFactory]
    heads: Sequence[Head] = ()
    view: str = ""
    fixed: Sequence[np.ndarray] = ()
    label_free: bool = True

    @property
    def n_candidates(self) -> int:
        return len(self.encoders) * len(self.heads)

    @property
    def feature_key(self) -> tuple:
        """Equal for systems that differ only in their heads."""
        return (self.inputs, *map(id, self.encoders))

    def prepared(self, n_outputs: int, device: str, folds: Sequence[Fold] = ()) -> "ViewSystem":
        """With `fixed` and `label_free` filled in, for these folds."""
        encoders = [make(self.inputs.layout, n_outputs) for make in self.encoders]
        rows, fixed = np.flatnonzero(self.inputs.present), []
        training = (split.train for fold in folds for split in (fold, *fold.inner))
        if all(encoder.is_fixed for encoder in encoders) and not self.inputs.vary_with(training):
            for encoder in encoders:
                values = embed(encoder, self.inputs, rows, device)
                features = np.full((len(self.inputs.items), values.shape[1]), np.nan)
                fixed.append(features.astype(np.result_type(values, np.float32)))
                fixed[-1][rows] = values
        label_free = not any(encoder.learns_from_labels for encoder in encoders)
        return replace(self, fixed=fixed, label_free=label_free)
