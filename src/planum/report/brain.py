"""Regions and saliency maps, drawn with Nilearn."""

from collections.abc import Mapping
from typing import Any

import nibabel
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from planum.core.inputs import VolumeLayout
from planum.report.drawing import COLOURS, key, panels

_CEREBRUM_MM = ((-60, -95, -35), (60, 60, 65))  # Opposite corners of most of it, in MNI space.


def saliency_image(values: np.ndarray, layout: VolumeLayout) -> nibabel.Nifti1Image:
    """A value per voxel of the region, as an image on the input's grid; zero elsewhere."""
    volume = np.zeros(layout.mask.shape, np.float32)
    volume[layout.mask] = values
    image = nibabel.Nifti1Image(volume, layout.affine)
    image.header.set_xyzt_units("mm")
    return image


def saliency_figure(values: np.ndarray, layout: VolumeLayout) -> Figure:
    """The positive values as shares of the peak, whose place is named in the title."""
    from nilearn.plotting import plot_glass_brain, plot_img

    image = saliency_image(values.clip(0) / max(values.max(), 1e-30), layout)
    peak = nibabel.affines.apply_affine(layout.affine, np.argwhere(layout.mask)[values.argmax()])
    title = f"Saliency peaks at ({', '.join(str(round(mm)) for mm in peak)}) mm"
    figure, (axes,) = panels(title, 1.7, left_in=0.05, right_in=0.1, bottom_in=0.1)
    style = {"figure": figure, "axes": axes, "cmap": "cividis_r", "vmin": 0, "vmax": 1}
    if _spans_template(layout):
        plot_glass_brain(image, threshold=1e-6, resampling_interpolation="nearest", **style)
    else:
        plot_img(image, threshold=1e-6, draw_cross=False, **_slices(layout, peak), **style)
    return figure


def region_overlay(layouts: Mapping[str, VolumeLayout]) -> Figure:
    """The regions, by name, in three slices. They share one grid."""
    from nilearn.plotting import plot_roi

    # Smaller regions are painted last, so that a lobe shows inside the whole brain.
    names = sorted(layouts, key=lambda name: -layouts[name].mask.sum())
    first = next(iter(layouts.values()))
    labels = np.zeros(first.mask.shape, np.int16)
    for name in names:
        labels[layouts[name].mask] = list(layouts).index(name) + 1
    palette = [colour for colour in COLOURS if colour != "#000000"]
    colours = [palette[index % len(palette)] for index in range(len(layouts))]
    # Cut through the thickest part of the first region, on each axis.
    mask = first.mask
    cut = [mask.sum(axis=tuple({0, 1, 2} - {axis})).argmax() for axis in range(3)]
    on_template = _spans_template(first)
    title = "Regions, over the MNI template" if on_template else "Regions"
    figure, (axes,) = panels(
        title, 1.8, left_in=0.05, right_in=0.05, bottom_in=0.1, n_keys=len(layouts)
    )
    plot_roi(
        nibabel.Nifti1Image(labels, first.affine),
        **_slices(first, nibabel.affines.apply_affine(first.affine, cut)),
        figure=figure,
        axes=axes,
        cmap=ListedColormap(colours),
        **({} if on_template else {"bg_img": None}),
        vmin=0.5,
        vmax=len(layouts) + 0.5,
        alpha=0.75,
        black_bg=False,
        colorbar=False,
        draw_cross=False,
    )
    entries = [f"{name} ({layout.mask.sum():,} voxels)" for name, layout in layouts.items()]
    key(figure, [Patch(color=colour) for colour in colours], entries)
    return figure


def _spans_template(layout: VolumeLayout) -> bool:
    """Whether the grid looks normalised. The template's anatomy would mislead on any other."""
    corners = nibabel.affines.apply_affine(np.linalg.inv(layout.affine), _CEREBRUM_MM)
    upright = np.count_nonzero(layout.affine[:3, :3].round(2)) == 3
    return bool(upright and ((corners > -1) & (corners < layout.mask.shape)).all())


def _slices(layout: VolumeLayout, through_mm: np.ndarray) -> dict[str, Any]:
    """Three slices through a point, or the only one that the grid has."""
    if 1 not in layout.mask.shape:
        return {"cut_coords": through_mm.tolist()}
    axis = int(np.abs(layout.affine[:3, layout.mask.shape.index(1)]).argmax())
    return {"display_mode": "xyz"[axis], "cut_coords": [through_mm[axis]]}
