"""A study's images, the grid that serves them all, and how maps on other grids get there."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import ndimage

from planum.core.errors import PlanumError
from planum.core.study import Study
from planum.io.images import Grid, Image, open_image

_LEAST_OVERLAP = 0.5


def study_images(study: Study) -> dict[str, Image]:
    """The image of each recording."""
    column = "bold" if "bold" in study.table else "image"
    paths = study.table.groupby("recording", sort=False)[column].first()
    return {recording: open_image(path) for recording, path in paths.items()}


def distinct_grids(images: Iterable[Image]) -> tuple[list[Grid], np.ndarray]:
    """The grids, whatever their order of axes, and the number of each image's."""
    grids: list[Grid] = []
    numbers = []
    for image in images:
        alike = (n for n, grid in enumerate(grids) if image.grid.turn_to(grid) is not None)
        numbers.append(next(alike, len(grids)))
        if numbers[-1] == len(grids):
            grids.append(image.grid)
    return grids, np.array(numbers)


def common_grid(images: Iterable[Image]) -> Grid:
    """The grid of most images. Of two as common, the coarser."""
    grids, numbers = distinct_grids(images)
    counts = np.bincount(numbers)
    return grids[max(range(len(grids)), key=lambda n: (counts[n], grids[n].voxel_mm.prod()))]


def check_reaches(image: Image, grid: Grid, whose: str) -> None:
    """Refuse a run on another grid, and a map that does not seem to be in the grid's space."""
    if image.grid.turn_to(grid) is not None:
        return
    if image.n_scans > 1:
        image.turn_to(grid, whose)
    overlap = image.grid.resample(np.ones(image.grid.shape, np.uint8), grid).mean()
    tilted = max(image.grid.tilt_degrees, grid.tilt_degrees) > 0.1
    if tilted or image.space == "none" or overlap < _LEAST_OVERLAP:
        raise PlanumError(
            f"{image.path} has {image.grid}, but {whose} has {grid}. Maps are resampled to one "
            "grid only if both are upright and mostly overlap, as in a template's space. "
            "Normalise all maps to one template."
        )


def volumes_on(image: Image, grid: Grid) -> Iterator[np.ndarray]:
    """Each volume on ``grid``. From another grid, it is interpolated among its voxels of signal."""
    if image.grid.turn_to(grid) is not None:
        yield from image.volumes(grid)
        return
    step = np.linalg.solve(image.grid.affine, grid.affine)
    for volume in image.volumes():
        volume = np.nan_to_num(volume, posinf=0, neginf=0)
        total, share = (
            ndimage.affine_transform(
                v, step, output_shape=grid.shape, order=1, mode="grid-constant"
            )
            for v in (volume, (volume != 0).astype(np.float32))
        )
        yield np.where(share >= 0.5, total / share.clip(0.5), 0)
