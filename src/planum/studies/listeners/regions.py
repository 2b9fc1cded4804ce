"""A study's regions, as masks on the grid of its images."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from planum.core.errors import PlanumError, Problems
from planum.io.atlas import SpaceCheck, read_atlas
from planum.io.cache import Arrays, Cache
from planum.io.images import Grid, Image, read_volume, stem
from planum.io.workspace import Workspace
from planum.studies.listeners.settings import BrainSettings


def region_masks(
    settings: BrainSettings, images: Mapping[str, Image], workspace: Workspace
) -> dict[str, np.ndarray]:
    """Each region's mask on the first image's grid. ``images`` are keyed by their place."""
    grid = next(iter(images.values())).grid
    masks: dict[str, np.ndarray] = {}
    atlas = None
    for region in settings.regions:
        name, path = region, Path(region).expanduser()
        if region == "brain":
            job = partial(_varying, grid=grid, cache=workspace.cache)
            packed = workspace.workers.map(job, list(images.values()), "Finding the brain")
            bits = np.unpackbits(np.bitwise_or.reduce(packed), count=np.prod(grid.shape))
            mask = bits.reshape(grid.shape).astype(bool)
        elif stem(path) != path.name:
            volume, own = read_volume(path)
            name, mask = stem(path), own.resample(volume > 0, grid)
        else:
            if atlas is None:
                atlas = read_atlas(settings.atlas, settings.atlas_names, settings.lobes)
                _check_space(SpaceCheck(atlas, grid), images)
            mask = atlas.mask(region, grid)
        if name in masks:
            raise PlanumError(f"data.regions has two regions called {name}. Rename or drop one.")
        if not mask.any():
            raise PlanumError(
                f"The region {region} holds no voxel of the images, which have {grid}. Check "
                "that both are in one space, or leave it out of data.regions."
            )
        masks[name] = mask
    return masks


def _check_space(check: SpaceCheck, images: Mapping[str, Image]) -> None:
    problems = Problems()
    for place, image in images.items():
        with problems.at(place):
            check(image)
    if len(problems.messages) == len(images) > 1:
        raise PlanumError(f"{problems.messages[0]} All {len(images)} images are refused.")
    problems.raise_any()


def _varying(image: Image, grid: Grid, cache: Cache) -> np.ndarray:
    """As packed bits: the voxels that change within a run, or that are not zero in a map."""
    return cache.arrays(_brain_masks, image, grid)["bits"]


def _brain_masks(image: Image, grid: Grid) -> Arrays:
    first, varies = None, np.zeros(grid.shape, dtype=bool)
    for volume in image.volumes(grid):
        if first is None:
            first = volume if image.n_scans > 1 else np.float32(0)
        varies |= (volume != first) & np.isfinite(volume)
    return {"bits": np.packbits(varies)}
