"""Gaussian smoothing of a brain region's voxels."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

_SIGMA_PER_FWHM = 1 / math.sqrt(8 * math.log(2))


class RegionSmoothing(nn.Module):
    """Maps ``(scan, voxel)`` to each voxel's Gaussian-weighted mean over the region.

    Only the region's own voxels count, so a neighbouring region's signal cannot spill in.

    Parameters
    ----------
    mask, voxel_mm
        The region, and the size of a voxel along each of its axes.
    fwhm_mm
        The kernel's full width at half maximum. 0 changes nothing.
    """

    places: Tensor
    total: Tensor

    def __init__(self, mask: np.ndarray, voxel_mm: Sequence[float], fwhm_mm: float) -> None:
        super().__init__()
        self.fwhm_mm = fwhm_mm
        if not fwhm_mm:
            return
        # Empty planes are left out, those between the two hemispheres' parts too.
        planes = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        box = mask[planes[0]][:, planes[1]][:, :, planes[2]]
        self.shape = box.shape
        self.register_buffer("places", torch.tensor(np.flatnonzero(box)), persistent=False)
        for axis, (numbers, mm) in enumerate(zip(planes, voxel_mm, strict=True)):
            sigmas = numbers * mm / (fwhm_mm * _SIGMA_PER_FWHM)
            apart = np.abs(sigmas[:, None] - sigmas)
            kernel = np.exp(-0.5 * apart.clip(max=5) ** 2) * (apart < 5)
            self.register_buffer(f"axis_{axis}", torch.tensor(kernel).float(), persistent=False)
        self.register_buffer("total", self._sums(torch.ones(1, len(self.places))), persistent=False)

    def forward(self, voxels: Tensor) -> Tensor:
        return self._sums(voxels) / self.total if self.fwhm_mm else voxels

    def _sums(self, voxels: Tensor) -> Tensor:
        x, y, z = self.shape
        volumes = voxels.new_zeros(x * y * z, len(voxels)).index_copy_(0, self.places, voxels.T)
        volumes = self.get_buffer("axis_0") @ volumes.view(x, -1)
        volumes = self.get_buffer("axis_1") @ volumes.view(x, y, -1)
        volumes = self.get_buffer("axis_2") @ volumes.view(x * y, z, -1)
        return volumes.view(x * y * z, -1).index_select(0, self.places).T
