"""Regions, patterns and saliency maps, drawn with Nilearn."""

import warnings
from collections.abc import Mapping
from typing import Any

import nibabel
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from planum.core.inputs import VolumeLayout
from planum.report.drawing import COLOURS, key, panels
from planum.report.patterns import volume_image

_CEREBRUM_MM = ((-60, -95, -35), (60, 60, 65))  # Opposite corners of most of it, in MNI space.


def saliency_image(values: np.ndarray, layout: VolumeLayout) -> nibabel.Nifti1Image:
    """A value per voxel of the region, as an image on the input's grid; zero elsewhere."""
    volume = np.zeros(layout.mask.shape, np.float32)
    volume[layout.mask] = values
    return volume_image(volume, layout.affine)


def saliency_figure(values: np.ndarray, layout: VolumeLayout) -> Figure:
    """Draw the positive values as shares of the peak, whose place is named in the title.

    Parameters
    ----------
    values
        One for each voxel of the layout's mask.
    layout
        The region's mask and its place in mm.
    """
    image = saliency_image(values.clip(0) / max(values.max(), 1e-30), layout)
    peak = nibabel.affines.apply_affine(layout.affine, np.argwhere(layout.mask)[values.argmax()])
    title = f"Saliency peaks at ({', '.join(str(round(mm)) for mm in peak)}) mm"
    return _map_figure(image, layout, title, {"cmap": "cividis_r", "vmin": 0, "vmax": 1})


def pattern_figure(image: nibabel.Nifti1Image, layout: VolumeLayout, title: str) -> Figure:
    """A signed map, as shares of its largest value."""
    values = image.get_fdata()
    image = volume_image(values / np.abs(values).max(), layout.affine)
    return _map_figure(image, layout, title, {"cmap": "RdBu_r", "vmin": -1, "vmax": 1})


def _map_figure(
    image: nibabel.Nifti1Image, layout: VolumeLayout, title: str, colours: Mapping[str, Any]
) -> Figure:
    """A glass brain, or off the template, slices through the peak."""
    from nilearn.plotting import plot_glass_brain, plot_img

    figure, (axes,) = panels(title, 1.7, left_in=0.05, right_in=0.1, bottom_in=0.1)
    style = {"figure": figure, "axes": axes, "threshold": 1e-6, **colours}
    if _spans_template(layout):
        plot_glass_brain(image, plot_abs=False, resampling_interpolation="nearest", **style)
    else:
        at = np.unravel_index(np.abs(image.get_fdata()).argmax(), image.shape)
        slices = _slices(layout, nibabel.affines.apply_affine(layout.affine, at))
        plot_img(image, draw_cross=False, resampling_interpolation="nearest", **slices, **style)
    return figure


def region_overlay(layouts: Mapping[str, VolumeLayout], background: np.ndarray) -> Figure:
    """The regions' outlines in three slices of a volume. They share its grid."""
    from nilearn.plotting import plot_img

    first = next(iter(layouts.values()))
    palette = [colour for colour in COLOURS if colour != "#000000"]
    colours = [palette[index % len(palette)] for index in range(len(layouts))]
    # Cut through the thickest part of the first region, on each axis.
    cut = [first.mask.sum(axis=tuple({0, 1, 2} - {axis})).argmax() for axis in range(3)]
    title = "Regions, over the study's mean image"
    figure, (axes,) = panels(
        title, 1.8, left_in=0.05, right_in=0.05, bottom_in=0.1, n_keys=len(layouts)
    )
    display = plot_img(
        volume_image(background, first.affine),
        **_slices(first, nibabel.affines.apply_affine(first.affine, cut)),
        figure=figure,
        axes=axes,
        cmap="gray",
        vmin=0,
        vmax=np.quantile(background[background > 0], 0.98),
        black_bg=True,
        colorbar=False,
        draw_cross=False,
    )
    for layout, colour in zip(layouts.values(), colours, strict=True):
        with warnings.catch_warnings(action="ignore"):  # A slice may miss a region.
            outline = volume_image(layout.mask, layout.affine)
            display.add_contours(outline, levels=[0.5], colors=[colour], linewidths=1)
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
