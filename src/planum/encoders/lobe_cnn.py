"""The lobe-dependent CNN of Wu et al. (2017): as an encoder, and on whole volumes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from nibabel.affines import voxel_sizes
from nibabel.orientations import apply_orientation, io_orientation
from torch import Tensor, nn

from planum.core.errors import PlanumError
from planum.core.inputs import VolumeLayout
from planum.core.targets import Classes
from planum.heads.penalised import least_squares, penalised
from planum.nn.smoothing import RegionSmoothing
from planum.nn.volume_networks import N_FEATURES, CompactNetwork, PaperNetwork, bounded
from planum.training.network import Network, Recipe

_ADAMW = {"optimiser": "adamw", "epochs": 15, "learning_rate": 1e-3, "weight_decay": 0.01}
_PRESETS: dict[str, dict[str, Any]] = {
    "multiscale": _ADAMW,
    "compact": _ADAMW,
    "paper": {"optimiser": "sgd", "epochs": 20, "learning_rate": 1e-4, "weight_decay": 1e-6},
}
_BLOCK_MM = 6.0  # About the smoothness of normalised fMRI, so little is lost by averaging.
_FRAMES_AT_ONCE = 64
_SCALES_MM = (0.0, 6.0, 12.0)
_STRETCH_FRAMES, _MOST_STRETCHES = 4, 4
_START_PENALTY, _MOST_START_EXAMPLES = 0.3, 2000
_START_GAIN = 5.0  # A large start makes the optimiser's steps small beside it.


class LobeEncoder(Network):
    """A CNN that is trained on single frames of one region (Wu et al., 2017).

    Parameters
    ----------
    preset
        "compact" is `CompactNetwork` on standardised voxels, with augmentation. "multiscale"
        is the same network, given the voxels unsmoothed and smoothed by 6 and 12 mm; it averages
        neighbouring frames, and pools its features by their mean. "paper" is Table 2 on the
        voxels as they are, with the paper's SGD, which may learn nothing.
    crop
        Whether the network sees only the box around the region, or the whole grid.
    optimiser, epochs, learning_rate
        "adamw" or "sgd", and so on. None takes the preset's.
    batch_size
        Frames in each step of training.
    """

    phrase = "a 3-D convolutional network [@lobes]"
    order: Tensor
    mean: Tensor
    variance: Tensor
    n_seen: Tensor

    def __init__(
        self,
        layout: VolumeLayout,
        n_outputs: int,
        *,
        preset: str = "multiscale",
        crop: bool = True,
        optimiser: str | None = None,
        epochs: int | None = None,
        learning_rate: float | None = None,
        batch_size: int = 32,
    ) -> None:
        if preset not in _PRESETS or optimiser not in (None, "adamw", "sgd"):
            raise PlanumError(
                f"The CNN has preset {preset!r} and optimiser {optimiser!r}. Use multiscale, "
                "compact or paper, and adamw or sgd."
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
        self.sgd, self.compact = sgd, preset != "paper"
        self.multiscale = preset == "multiscale"
        self.together = self.multiscale and layout.z_scored
        self.scales = nn.ModuleList(
            RegionSmoothing(layout.mask, voxel_sizes(layout.affine), fwhm_mm)
            for fwhm_mm in (_SCALES_MM if self.multiscale else (0.0,))
        )

        # The network sees right, forward and up, so that the files' axis order changes nothing.
        turn = io_orientation(layout.affine)
        numbers = apply_orientation(
            layout.mask.cumsum().reshape(layout.mask.shape) * layout.mask, turn
        )
        if crop:
            numbers = numbers[tuple(slice(at.min(), at.max() + 1) for at in numbers.nonzero())]
        mask = torch.tensor(np.ascontiguousarray(numbers > 0))
        order = numbers[numbers > 0] - 1
        order = (order + len(order) * np.arange(len(self.scales))[:, None]).ravel()
        self.register_buffer("order", torch.tensor(order), persistent=False)
        self.register_buffer("mean", torch.zeros(len(self.order)))
        self.register_buffer("variance", torch.ones(len(self.order)))
        self.register_buffer("n_seen", torch.zeros(()))
        voxel_mm = voxel_sizes(layout.affine)[np.argsort(turn[:, 0])]
        pool = tuple(max(1, round(_BLOCK_MM / mm)) for mm in voxel_mm)
        self.network = (
            CompactNetwork(mask, pool, len(self.scales)) if self.compact else PaperNetwork(mask)
        )
        self.classifier = nn.Linear(N_FEATURES, n_outputs)
        self._transforms: Any = None

    def features(self, frames: Tensor) -> Tensor:
        """`examples` to ``(frame, 500)``. In training mode, they are augmented."""
        if self.compact:
            frames = self._standardised(frames)
            frames = self._perturb(frames) if self.training and self._transforms else frames
        return self.network(frames.index_select(1, self.order))

    def forward(self, frames: Tensor) -> Tensor:
        return self.classifier(self.features(frames))

    def examples(self, array: np.ndarray) -> Tensor:
        return self.at_scales(self._frames(array)).cpu()

    def at_scales(self, frames: Tensor) -> Tensor:
        """``(frame, voxel)`` to ``(frame, scale * voxel)``."""
        return torch.cat([smooth(frames) for smooth in self.scales], dim=1)

    def _frames(self, array: np.ndarray) -> Tensor:
        if self.multiscale:
            n_stretches = min(-(-len(array) // _STRETCH_FRAMES), _MOST_STRETCHES)
            array = np.stack([some.mean(axis=0) for some in np.array_split(array, n_stretches)])
        return torch.tensor(array, dtype=torch.float32, device=self.mean.device)

    def calibrate(self, examples: Tensor) -> None:
        """Add some frames to each voxel's running mean and variance.

        The z-scored voxels of a run share one variance at each scale.
        """
        variance, mean = torch.var_mean(examples.detach(), dim=0, correction=0)
        self.n_seen += len(examples)
        share, step = len(examples) / self.n_seen, mean - self.mean
        self.variance = (1 - share) * (self.variance + share * step**2) + share * variance
        self.mean = self.mean + share * step
        if self.together:
            by_scale = self.variance.view(len(self.scales), -1)
            varies = by_scale > 0
            shared = by_scale.sum(1, keepdim=True) / varies.sum(1, keepdim=True).clamp(min=1)
            self.variance = (varies * shared).flatten()

    def initialise(self, examples: Tensor, labels: Tensor, weights: Tensor, n_groups: int) -> None:
        """For runs, start each voxel's weights at those of a ridge.

        A run's voxels share much of their noise, and a ridge cancels it. From zero, training tells
        its few examples apart by the classes' means, long before it has learned to do that.
        """
        if not self.together:
            return
        assert isinstance(self.network, CompactNetwork)
        some = torch.randperm(len(examples))[:_MOST_START_EXAMPLES]
        voxels = self._standardised(examples[some]).index_select(1, self.order)
        features = (bounded(voxels) / len(self.order) ** 0.5).double().numpy()
        wanted = self.target.ideal_scores(labels[some].numpy()).T.astype(float)
        shares = np.broadcast_to(weights[some].double().numpy(), wanted.shape)
        coef, _, support = penalised(least_squares, features, wanted, shares, _START_PENALTY)
        coef = coef if support is None else coef @ support
        start = self.network.voxel_weights
        spread = nn.init.orthogonal_(torch.empty(len(coef), start.shape[1]), _START_GAIN)
        start.copy_(torch.tensor(coef.T, dtype=torch.float32) @ spread)

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        frames = [self._frames(array) for array in batch]
        blocks = torch.cat(frames).split(_FRAMES_AT_ONCE)
        features = torch.cat([self.features(self.at_scales(block)) for block in blocks])
        rows = features.split([len(row) for row in frames])
        pooled = [row.mean(0) if self.multiscale else row.amax(0) for row in rows]
        return torch.stack(pooled).numpy(force=True)

    def explain(self, arrays: Iterable[np.ndarray], labels: np.ndarray) -> dict[str, np.ndarray]:
        """Each voxel's evidence for the true class: MONAI's gradient times the centred input.

        On held-out rows, a weight that fits only noise gives as much against as for, and cancels.
        For a rating, it is the size of the voxel's contribution.
        """
        from monai.visualize import VanillaGrad

        gradient, mean = VanillaGrad(_Contrast(self)), self.mean.chunk(len(self.scales))[0]
        total = torch.zeros_like(mean)
        for array, label in zip(arrays, labels, strict=True):
            frames = self._frames(array)
            with torch.enable_grad():
                slope = gradient(frames[None].clone(), int(label) if self.n_outputs > 1 else 0)[0]
            evidence = (slope * (frames - mean)).sum(0)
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
        super().on_train_end()
        self._transforms = None

    def configure_optimizers(self) -> Any:
        if not self.sgd:
            return super().configure_optimizers()
        rate, decay = self.recipe.learning_rate, self.recipe.weight_decay
        return torch.optim.SGD(
            self.parameter_groups(),
            rate,
            weight_decay=decay,
            fused=not self.trainer.gradient_clip_val,
        )

    def parameter_groups(self) -> list[dict[str, Any]]:
        # The weights that start at zero have further to go.
        named = dict(self.named_parameters())
        placed = [named.pop(name) for name in list(named) if name.endswith("_weights")]
        groups: list[dict[str, Any]] = [{"params": list(named.values())}]
        if placed:
            groups.append({"params": placed, "lr": 5 * self.recipe.learning_rate})
        return groups

    def _standardised(self, frames: Tensor) -> Tensor:
        return (frames - self.mean) * torch.where(self.variance > 0, self.variance.rsqrt(), 0)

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


class LobeCNN(LobeEncoder):
    """Classifies brain volumes from one region, after Wu et al. (Interspeech 2017).

    Any Lightning Trainer fits it, on batches of ``(volumes, classes)``. Volumes are
    ``(batch, x, y, z)``, ``(batch, 1, x, y, z)``, or ``(batch, voxel)`` if already masked. Calling
    it gives ``(batch, n_classes)`` logits, and `features` gives ``(batch, 500)``.

    Parameters
    ----------
    mask
        The region: a 3-D array, tensor or nibabel image that is above zero inside.
    n_classes
        How many classes there are. They are numbered from 0.
    affine
        The 4 x 4 matrix from voxels to mm. The default is the image's own, or that of 3 mm voxels.
    preset, crop, optimiser, learning_rate
        See `LobeEncoder`. ``preset="paper"`` is Table 2.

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
        self.target = Classes(tuple(map(str, range(n_classes))))
        self.save_hyperparameters(logger=False)  # By now all tensors, so checkpoints load safely.
        self.register_buffer("inside", mask, persistent=False)

    def features(self, frames: Tensor) -> Tensor:
        """The last hidden layer, as ``(batch, 500)``.

        Parameters
        ----------
        frames
            ``(batch, x, y, z)``, ``(batch, 1, x, y, z)``, or ``(batch, voxel)`` if already masked.
        """
        return super().features(self._voxels(frames))

    def training_step(self, batch: Sequence[Tensor], index: int = 0) -> Tensor:
        voxels, labels = self._voxels(batch[0]), batch[1]
        if self.current_epoch == 0:
            self.calibrate(voxels)
        return super().training_step([voxels, labels, voxels.new_ones(len(voxels))], index)

    def validation_step(self, batch: Sequence[Tensor], index: int = 0) -> None:
        self._score(batch, "val")

    def test_step(self, batch: Sequence[Tensor], index: int = 0) -> None:
        self._score(batch, "test")

    def predict_step(self, batch: Tensor | Sequence[Tensor], index: int = 0) -> Tensor:
        return self(batch if isinstance(batch, Tensor) else batch[0])

    def _score(self, batch: Sequence[Tensor], stage: str) -> None:
        logits, labels = self(batch[0]), batch[1].long()
        self.log(f"{stage}_loss", self.target.loss(logits, labels).mean())
        self.log(f"{stage}_accuracy", (logits.argmax(1) == labels).float().mean())

    def _voxels(self, volumes: Tensor) -> Tensor:
        grid = self.inside.shape
        if volumes.shape[1:] in (grid, (1, *grid)):
            volumes = volumes.reshape(-1, *grid)[:, self.inside]
        elif self.multiscale and volumes.shape[1:] == self.order.shape:
            return volumes  # They have been here before.
        elif volumes.shape[1:] != self.layout.shape[1:]:
            raise PlanumError(
                f"LobeCNN got volumes of shape {tuple(volumes.shape)}. Expected a batch of the "
                f"mask's shape, {tuple(grid)}, or of its {self.layout.shape[1]} voxels."
            )
        return self.at_scales(volumes.to(self.mean.dtype).nan_to_num(0, 0, 0))


class _Contrast(nn.Module):
    """One row's ``(1, frame, voxel)`` to each class's lead over the mean of the classes."""

    def __init__(self, encoder: LobeEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.train(encoder.training)

    def forward(self, row: Tensor) -> Tensor:
        logits = self.encoder(self.encoder.at_scales(row[0])).mean(0, keepdim=True)
        return logits - logits.mean() if logits.shape[1] > 1 else logits
