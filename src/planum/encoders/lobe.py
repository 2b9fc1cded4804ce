"""The lobe-dependent CNN as an encoder: 500 features per frame, max-pooled over a row."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from nibabel.affines import voxel_sizes
from nibabel.orientations import apply_orientation, io_orientation
from torch import Tensor, nn

from planum.core.errors import PlanumError
from planum.core.inputs import VolumeLayout
from planum.encoders.network import Network, Recipe
from planum.nn.lobe_networks import N_FEATURES, CompactNetwork, PaperNetwork

_PRESETS: dict[str, dict[str, Any]] = {
    "compact": {"optimiser": "adamw", "epochs": 15, "learning_rate": 1e-3, "weight_decay": 0.01},
    "paper": {"optimiser": "sgd", "epochs": 20, "learning_rate": 1e-4, "weight_decay": 1e-6},
}
_BLOCK_MM = 6.0  # About the smoothness of normalised fMRI, so little is lost by averaging.
_FRAMES_AT_ONCE = 64


class LobeEncoder(Network):
    """A CNN that is trained on single frames of one region (Wu et al., 2017).

    Parameters
    ----------
    preset
        "compact" is `CompactNetwork` on standardised voxels, with augmentation. "paper" is
        Table 2 on the voxels as they are, with the paper's SGD, which may learn nothing.
    crop
        Whether the network sees only the box around the region, or the whole grid.
    optimiser, epochs, learning_rate
        "adamw" or "sgd", and so on. None takes the preset's.
    """

    order: Tensor
    mean: Tensor
    variance: Tensor
    n_seen: Tensor

    def __init__(
        self,
        layout: VolumeLayout,
        n_outputs: int,
        *,
        preset: str = "compact",
        crop: bool = True,
        optimiser: str | None = None,
        epochs: int | None = None,
        learning_rate: float | None = None,
        batch_size: int = 32,
    ) -> None:
        if preset not in _PRESETS or optimiser not in (None, "adamw", "sgd"):
            raise PlanumError(
                f"The CNN has preset {preset!r} and optimiser {optimiser!r}. Use compact or paper, "
                "and adamw or sgd."
            )
        given: dict[str, Any] = {
            "optimiser": optimiser,
            "epochs": epochs,
            "learning_rate": learning_rate,
        }
        settings = _PRESETS[preset] | {k: value for k, value in given.items() if value is not None}
        sgd = settings.pop("optimiser") == "sgd"
        super().__init__(
            layout, n_outputs, Recipe(**settings, batch_size=batch_size, patience=None)
        )
        self.sgd, self.compact = sgd, preset == "compact"

        # The network sees right, forward and up, so that the files' axis order changes nothing.
        turn = io_orientation(layout.affine)
        numbers = apply_orientation(
            layout.mask.cumsum().reshape(layout.mask.shape) * layout.mask, turn
        )
        if crop:
            numbers = numbers[tuple(slice(at.min(), at.max() + 1) for at in numbers.nonzero())]
        mask = torch.tensor(np.ascontiguousarray(numbers > 0))
        self.register_buffer("order", torch.tensor(numbers[numbers > 0] - 1), persistent=False)
        self.register_buffer("mean", torch.zeros(len(self.order)))
        self.register_buffer("variance", torch.ones(len(self.order)))
        self.register_buffer("n_seen", torch.zeros(()))
        voxel_mm = voxel_sizes(layout.affine)[np.argsort(turn[:, 0])]
        pool = tuple(max(1, round(_BLOCK_MM / mm)) for mm in voxel_mm)
        self.network = CompactNetwork(mask, pool) if self.compact else PaperNetwork(mask)
        self.classifier = nn.Linear(N_FEATURES, n_outputs)
        self._transforms: Any = None

    def features(self, frames: Tensor) -> Tensor:
        """``(frame, voxel)`` to ``(frame, 500)``. In training mode, frames are augmented."""
        if self.compact:
            frames = (frames - self.mean) * torch.where(self.variance > 0, self.variance.rsqrt(), 0)
            frames = self._perturb(frames) if self.training and self._transforms else frames
        return self.network(frames.index_select(1, self.order))

    def forward(self, frames: Tensor) -> Tensor:
        return self.classifier(self.features(frames))

    def examples(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32)

    def calibrate(self, examples: Tensor) -> None:
        """Add some frames to each voxel's running mean and variance."""
        variance, mean = torch.var_mean(examples.detach(), dim=0, correction=0)
        self.n_seen += len(examples)
        share, step = len(examples) / self.n_seen, mean - self.mean
        self.variance = (1 - share) * (self.variance + share * step**2) + share * variance
        self.mean = self.mean + share * step

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        frames = self.examples(np.concatenate(batch)).to(self.device)
        features = torch.cat([self.features(some) for some in frames.split(_FRAMES_AT_ONCE)])
        rows = features.split([len(row) for row in batch])
        return torch.stack([row.amax(0) for row in rows]).numpy(force=True)

    def explain(self, arrays: Iterable[np.ndarray], targets: np.ndarray) -> dict[str, np.ndarray]:
        """Each voxel's evidence for the true class: MONAI's gradient times the centred input.

        On held-out rows, a weight that fits only noise gives as much against as for, and cancels.
        For a rating, it is the size of the voxel's contribution.
        """
        from monai.visualize import VanillaGrad

        gradient, total = VanillaGrad(_Contrast(self)), torch.zeros_like(self.mean)
        for array, target in zip(arrays, targets, strict=True):
            frames = self.examples(array).to(self.device)
            with torch.enable_grad():
                slope = gradient(frames[None].clone(), int(target) if self.n_outputs > 1 else 0)[0]
            evidence = (slope * (frames - self.mean)).sum(0)
            total += evidence if self.n_outputs > 1 else evidence.abs()
        self.zero_grad()
        return {"voxels": total.numpy(force=True)}

    def on_train_start(self) -> None:
        if self.compact:
            from monai.transforms import RandScaleIntensity, RandShiftIntensity

            # Gain and baseline differ between people and runs. Mirroring would erase laterality.
            self._transforms = [
                transform.set_random_state(int(torch.randint(2**31, ())))
                for transform in (
                    RandScaleIntensity(0.3, prob=1.0, channel_wise=True),
                    RandShiftIntensity(0.2, prob=1.0, channel_wise=True),
                )
            ]

    def on_train_end(self) -> None:
        self._transforms = None

    def configure_optimizers(self) -> Any:
        if not self.sgd:
            return super().configure_optimizers()
        rate, decay = self.recipe.learning_rate, self.recipe.weight_decay
        return torch.optim.SGD(self.parameter_groups(), rate, weight_decay=decay, fused=True)

    def parameter_groups(self) -> list[dict[str, Any]]:
        # The weights that start at zero have further to go.
        named = dict(self.named_parameters())
        placed = [named.pop(name) for name in list(named) if name.endswith("_weights")]
        faster = {"params": placed, "lr": 5 * self.recipe.learning_rate}
        return [{"params": list(named.values())}, *[faster] * bool(placed)]

    def _perturb(self, frames: Tensor) -> Tensor:
        """MONAI takes each frame for a channel, and so draws for each on its own."""
        from monai.data import get_track_meta, set_track_meta

        tracking = get_track_meta()
        set_track_meta(False)  # Its metadata would take half of a small network's time.
        try:
            for transform in self._transforms:
                frames = transform(frames)
        finally:
            set_track_meta(tracking)
        return frames


class _Contrast(nn.Module):
    """One row's ``(1, frame, voxel)`` to each class's lead over the mean of the classes."""

    def __init__(self, encoder: LobeEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.train(encoder.training)

    def forward(self, row: Tensor) -> Tensor:
        logits = self.encoder(row[0]).mean(0, keepdim=True)
        return logits - logits.mean() if logits.shape[1] > 1 else logits
