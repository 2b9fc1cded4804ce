"""Baselines on ``(frame, voxel)`` arrays: the voxels, their parcels and their components."""

from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from typing import Any

import nibabel
import numpy as np
import torch
from scipy import sparse
from scipy.special import gammaln

from planum.core.errors import PlanumError
from planum.core.inputs import Layout, VolumeLayout
from planum.encoders.base import Encoder
from planum.nn.smoothing import RegionSmoothing
from planum.training.datamodule import StudyDataModule

_POOLINGS: dict[str, Any] = {"max": torch.amax, "min": torch.amin, "mean": torch.mean}
_MAX_FRAMES = 3000  # Frames are interpolated, so beyond this an even draw of them loses little.


class VoxelMeans(Encoder):
    """Each voxel's mean over the frames."""

    phrase = "each voxel's mean"

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack([frames.mean(axis=0) for frames in batch])


class SmoothedVoxels(VoxelMeans):
    """Each voxel's mean over the frames, smoothed within the region.

    Parameters
    ----------
    fwhm_mm
        The Gaussian's full width at half maximum; 0 for none.
    """

    phrase = "each voxel's mean, smoothed within the region"

    def __init__(self, layout: VolumeLayout, n_outputs: int, *, fwhm_mm: float = 6.0) -> None:
        super().__init__(layout, n_outputs)
        self.smooth = deepcopy(_smoothing(layout, fwhm_mm))  # Its own, to move between devices.

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        device = next(self.buffers(), torch.empty(0)).device
        means = torch.tensor(super().embed(batch), dtype=torch.float32, device=device)
        return np.ascontiguousarray(self.smooth(means).numpy(force=True))


@lru_cache(maxsize=32)
def _smoothing(layout: VolumeLayout, fwhm_mm: float) -> RegionSmoothing:
    """Kept, because each fold and inner fold of a run makes its encoders anew."""
    return RegionSmoothing(layout.mask, nibabel.affines.voxel_sizes(layout.affine), fwhm_mm)


class AtlasParcels(VoxelMeans):
    """The mean of each of the atlas's regions, over its voxels and the frames."""

    phrase = "the mean of each of the atlas's regions"
    layout: VolumeLayout

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        assert self.layout.parcels is not None
        return _parcel_means(super().embed(batch), self.layout.parcels)

    def feature_names(self) -> Sequence[str]:
        return [name or "outside the atlas" for name in self.layout.parcel_names]


class LearnedParcels(VoxelMeans):
    """The means of parcels that Nilearn's ReNA finds in the training rows, without their labels.

    Parameters
    ----------
    n_parcels
        In the region.
    """

    phrase = "the means of parcels that Nilearn's ReNA grew from the training samples"
    layout: VolumeLayout
    parcels: torch.Tensor

    def __init__(self, layout: VolumeLayout, n_outputs: int, *, n_parcels: int = 200) -> None:
        super().__init__(layout, n_outputs)
        self.n_parcels = n_parcels
        self.register_buffer("parcels", torch.empty(0, dtype=torch.int64))

    def fit(self, data: StudyDataModule) -> None:
        from nilearn.regions import ReNA

        means = super().embed(list(data.arrays()))
        means, spread = means - means.mean(axis=0), means.std(axis=0)
        varies, parcels = spread > 0, np.zeros(len(spread), np.int64)
        if varies.sum() > self.n_parcels:
            mask = np.zeros(self.layout.mask.shape, np.int8)
            mask[self.layout.mask] = varies
            rena = ReNA(nibabel.Nifti1Image(mask, self.layout.affine), self.n_parcels, n_iter=30)
            parcels[varies] = 1 + rena.fit(means[:, varies] / spread[varies]).labels_
        else:
            parcels[varies] = 1 + np.arange(varies.sum())
        self.parcels = torch.tensor(np.unique(parcels, return_inverse=True)[1])

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        return _parcel_means(super().embed(batch), self.parcels.numpy(force=True))


def _parcel_means(voxels: np.ndarray, parcels: np.ndarray) -> np.ndarray:
    shares = 1 / np.bincount(parcels)[parcels]
    return voxels @ sparse.csr_array((shares, (np.arange(len(parcels)), parcels)))


class VoxelPCA(Encoder):
    """The training frames' principal components, as many as `minka_rank` finds, pooled in time.

    Parameters
    ----------
    pooling
        "max", "min" or "mean".
    """

    phrase = "principal components [@minka], pooled over frames"
    mean: torch.Tensor
    components: torch.Tensor

    def __init__(self, layout: Layout, n_outputs: int, *, pooling: str = "max") -> None:
        super().__init__(layout, n_outputs)
        if pooling not in _POOLINGS:
            raise PlanumError(f"PCA's pooling is {pooling!r}. Use max, min or mean.")
        self.pool = _POOLINGS[pooling]
        self.register_buffer("mean", torch.empty(0))
        self.register_buffer("components", torch.empty(0))

    def fit(self, data: StudyDataModule) -> None:
        frames = np.concatenate(list(data.arrays()))
        frames = frames[:: -(-len(frames) // _MAX_FRAMES)]
        mean = frames.mean(axis=0)
        frames = (frames - mean).astype(np.float64)
        n_frames, n_voxels = len(frames), frames.any(axis=0).sum()
        wide = n_frames <= frames.shape[1]
        values, vectors = np.linalg.eigh(frames @ frames.T if wide else frames.T @ frames)
        # Interpolated frames are mixtures of scans, and add only rounding errors to the spectrum.
        values = values[::-1][values[::-1] > 1e-10 * values[-1]]
        rank = minka_rank(values, max(n_frames, n_voxels))
        vectors = vectors[:, ::-1][:, :rank]
        if wide and len(values):
            vectors = frames.T @ (vectors / np.sqrt(values[:rank]))
        elif wide:
            vectors = np.zeros((frames.shape[1], 1))
        # A component's sign is arbitrary, but it decides what a maximum over frames picks.
        vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(rank)])
        self.mean = torch.tensor(mean)
        self.components = torch.tensor(vectors, dtype=torch.float32)

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        frames = torch.tensor(np.concatenate(batch), device=self.mean.device)
        rows = ((frames - self.mean) @ self.components).split([len(row) for row in batch])
        return torch.stack([self.pool(row, 0) for row in rows]).numpy(force=True)


def minka_rank(spectrum: np.ndarray, n_samples: int) -> int:
    """The number of components with the most evidence (Minka, 2000, equation 30).

    ``spectrum`` is positive and descending. Minka assumes more samples than dimensions. With
    more voxels than scans, pass the voxels as ``n_samples``: the transposed matrix has the same
    spectrum and the same rank.
    """
    d, n = len(spectrum), n_samples
    if d < 3:
        return 1
    k, kept = np.arange(1, d), spectrum[:-1]
    noise = np.cumsum(spectrum[::-1])[::-1][1:] / (d - k)
    n_angles = d * k - k * (k + 1) / 2

    def logs(values: np.ndarray) -> np.ndarray:
        return np.log(values.clip(1e-300))

    gaps = np.cumsum(np.triu(logs(kept[:, None] - spectrum), 1).sum(axis=1))
    among_kept = np.cumsum(np.tril(logs(1 / kept[:, None] - 1 / kept), -1).sum(axis=1))
    to_noise = (d - k) * np.tril(logs(1 / noise[:, None] - 1 / kept)).sum(axis=1)
    halves = (d - k + 1) / 2
    evidence = (
        np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
        - n / 2 * (np.cumsum(np.log(kept)) + (d - k) * np.log(noise))
        + (n_angles + k) / 2 * np.log(2 * np.pi / n)
        - (gaps + among_kept + to_noise) / 2
    )
    return int(k[evidence.argmax()])
