"""A study's regions, as masks on the grid of its images."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from planum.core.errors import PlanumError, Problems
from planum.core.inputs import VolumeLayout
from planum.io.atlas import Atlas, SpaceCheck, read_atlas
from planum.io.cache import Arrays, Cache
from planum.io.images import Grid, Image, read_volume, stem
from planum.io.workspace import Workspace
from planum.studies.listeners.grids import common_grid, distinct_grids, volumes_on
from planum.studies.listeners.settings import BrainSettings


def region_layouts(
    settings: BrainSettings,
    images: Mapping[str, Image],
    workspace: Workspace,
    *,
    check: bool = True,
) -> dict[str, VolumeLayout]:
    """Each region on the images' common grid. ``images`` are keyed by their place.

    Without ``check``, the first image alone must lie in the atlas's space.
    """
    grid = common_grid(images.values())
    atlas = _atlas(settings, images if check else dict([next(iter(images.items()))]))
    layouts: dict[str, VolumeLayout] = {}
    for region in settings.regions:
        name, path = region, Path(region).expanduser()
        if atlas and _is_named(region):
            mask = atlas.mask(region, grid)
        elif region == "brain":
            mask = _signal(list(images.values()), grid, workspace)
        else:
            volume, own = read_volume(path)
            name, mask = stem(path), own.resample(volume > 0, grid)
        if name in layouts:
            raise PlanumError(f"data.regions has two regions called {name}. Rename or drop one.")
        if not mask.any():
            raise PlanumError(
                f"The region {region} holds no voxel of the images, which have {grid}. Check "
                "that both are in one space, or leave it out of data.regions."
            )
        layouts[name] = _layout(_trimmed(mask, list(images.values()), grid, workspace), grid, atlas)
    return layouts


def _is_named(region: str) -> bool:
    """Whether an atlas must supply it."""
    return region != "brain" and stem(Path(region)) == Path(region).name


def _atlas(settings: BrainSettings, images: Mapping[str, Image]) -> Atlas | None:
    """Where no region needs the atlas, it only names parcels, and only for images in its space."""
    needed = any(map(_is_named, settings.regions))
    if not (needed or settings.atlas):
        return None
    with suppress(*() if needed else (PlanumError,)):
        atlas = read_atlas(settings.atlas, settings.atlas_names, settings.lobes)
        _check_space(atlas, images)
        return atlas
    return None


def _layout(mask: np.ndarray, grid: Grid, atlas: Atlas | None) -> VolumeLayout:
    parcels, names = None, tuple[str, ...]()
    if atlas:
        labels, parcels = np.unique(
            atlas.grid.resample(atlas.labels, grid)[mask], return_inverse=True
        )
        names = tuple(atlas.names.get(label, "") for label in labels)
    shape = (-1, int(mask.sum()))
    return VolumeLayout(
        shape=shape, mask=mask, affine=grid.affine, parcels=parcels, parcel_names=names
    )


def _check_space(atlas: Atlas, images: Mapping[str, Image]) -> None:
    problems, (grids, numbers) = Problems(), distinct_grids(images.values())
    checks = [SpaceCheck(atlas, grid) for grid in grids]
    for (place, image), number in zip(images.items(), numbers, strict=True):
        with problems.at(place):
            checks[number](image)
    if len(problems.messages) == len(images) > 1:
        raise PlanumError(f"{problems.messages[0]} All {len(images)} images are refused.")
    problems.raise_any()


def _trimmed(mask: np.ndarray, images: list[Image], grid: Grid, workspace: Workspace) -> np.ndarray:
    """A region that is mostly empty, as under a slab of slices, keeps only its voxels of signal."""
    for some in (images[:1], images):  # One image settles most studies.
        covered = mask & _signal(some, grid, workspace)
        if 2 * covered.sum() >= mask.sum():
            return mask
    return covered if covered.any() else mask


def _signal(images: list[Image], grid: Grid, workspace: Workspace) -> np.ndarray:
    job = partial(_varying, grid=grid, cache=workspace.cache)
    packed = workspace.workers.map(job, images, "Finding the brain")
    bits = np.unpackbits(np.bitwise_or.reduce(packed), count=np.prod(grid.shape))
    return bits.reshape(grid.shape).astype(bool)


def _varying(image: Image, grid: Grid, cache: Cache) -> np.ndarray:
    """As packed bits: the voxels that change within a run, or that are not zero in a map."""
    return cache.arrays(_brain_masks, image, grid)["bits"]


def _brain_masks(image: Image, grid: Grid) -> Arrays:
    first, varies = None, np.zeros(grid.shape, dtype=bool)
    for volume in volumes_on(image, grid):
        if first is None:
            first = volume if image.n_scans > 1 else np.float32(0)
        varies |= (volume != first) & np.isfinite(volume)
    return {"bits": np.packbits(varies)}
