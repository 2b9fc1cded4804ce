"""The lobe-dependent CNN for use outside an experiment, on whole volumes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from planum.core.errors import PlanumError
from planum.core.inputs import VolumeLayout
from planum.encoders.lobe import LobeEncoder


class LobeCNN(LobeEncoder):
    """Classifies brain volumes from one region, after Wu et al. (Interspeech 2017).

    Any Lightning Trainer fits it, on batches of ``(volumes, classes)``. Volumes are
    ``(batch, x, y, z)``, ``(batch, 1, x, y, z)``, or ``(batch, voxel)`` if already masked. Calling
    it gives ``(batch, n_classes)`` logits, and `features` gives ``(batch, 500)``.

    Parameters
    ----------
    mask
        The region: a 3-D array, tensor or nibabel image that is above zero inside.
    affine
        The grid's. The default is the image's own, or that of 3 mm voxels.
    preset, crop, optimiser, learning_rate
        See `planum.encoders.lobe.LobeEncoder`. ``preset="paper"`` is Table 2.

    Examples
    --------
    >>> model = LobeCNN(mask, n_classes=4)
    >>> Trainer(max_epochs=15).fit(model, DataLoader(pairs, batch_size=32, shuffle=True))
    """

    inside: Tensor

    def __init__(
        self,
        mask: Any,
        n_classes: int = 4,
        *,
        affine: Any = None,
        preset: str = "compact",
        crop: bool = True,
        optimiser: str | None = None,
        learning_rate: float | None = None,
    ) -> None:
        if affine is None:
            affine = getattr(mask, "affine", np.diag([3.0, 3, 3, 1]))
        affine = torch.as_tensor(affine).cpu()
        mask = mask if isinstance(mask, Tensor) else np.asarray(getattr(mask, "dataobj", mask))
        mask = torch.as_tensor(mask > 0).cpu().contiguous()
        if mask.ndim != 3 or not mask.any() or n_classes < 2:
            raise PlanumError(
                f"LobeCNN got a mask of shape {tuple(mask.shape)} with {int(mask.sum())} voxels, "
                f"and {n_classes} classes. Expected a 3-D mask that is not empty, and 2 or more."
            )
        layout = VolumeLayout(shape=(-1, int(mask.sum())), mask=mask.numpy(), affine=affine.numpy())
        super().__init__(
            layout,
            n_classes,
            preset=preset,
            crop=crop,
            optimiser=optimiser,
            learning_rate=learning_rate,
        )
        self.save_hyperparameters(logger=False)  # By now all tensors, so checkpoints load safely.
        self.register_buffer("inside", mask, persistent=False)

    def features(self, frames: Tensor) -> Tensor:
        """``(batch, 500)``, from volumes in any of the three shapes."""
        return super().features(self._voxels(frames))

    def training_step(self, batch: Sequence[Tensor], index: int = 0) -> Tensor:
        voxels, targets = self._voxels(batch[0]), batch[1]
        if self.current_epoch == 0:
            self.calibrate(voxels)
        return super().training_step([voxels, targets, voxels.new_ones(len(voxels))], index)

    def validation_step(self, batch: Sequence[Tensor], index: int = 0) -> None:
        self._score(batch, "val")

    def test_step(self, batch: Sequence[Tensor], index: int = 0) -> None:
        self._score(batch, "test")

    def predict_step(self, batch: Tensor | Sequence[Tensor], index: int = 0) -> Tensor:
        return self(batch if isinstance(batch, Tensor) else batch[0])

    def _score(self, batch: Sequence[Tensor], stage: str) -> None:
        logits, targets = self(batch[0]), batch[1].long()
        self.log(f"{stage}_loss", F.cross_entropy(logits, targets))
        self.log(f"{stage}_accuracy", (logits.argmax(1) == targets).float().mean())

    def _voxels(self, volumes: Tensor) -> Tensor:
        grid = self.inside.shape
        if volumes.shape[1:] in (grid, (1, *grid)):
            volumes = volumes.reshape(-1, *grid)[:, self.inside]
        elif volumes.shape[1:] != self.order.shape:
            raise PlanumError(
                f"LobeCNN got volumes of shape {tuple(volumes.shape)}. Expected a batch of the "
                f"mask's shape, {tuple(grid)}, or of its {len(self.order)} voxels."
            )
        return volumes.to(self.mean.dtype).nan_to_num(0, 0, 0)
