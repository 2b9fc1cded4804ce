"""The page's sections on the brain, and its maps as NIfTI."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from planum.core.inputs import VolumeLayout
from planum.core.result import Result
from planum.core.significance import ALPHA
from planum.io.atomic import atomic
from planum.io.images import Grid
from planum.report.brain import pattern_figure, region_overlay, saliency_figure, saliency_image
from planum.report.page import Block, Plot, Section, Table, slug
from planum.report.patterns import Pattern, across_people, decodes, patterns
from planum.report.scores import featured
from planum.report.wording import METRICS, joined, number
from planum.studies.listeners.grids import study_images, volumes_on

_MOST_SALIENCY_PLOTS = 2
_MOST_PATTERN_PLOTS = 8
_MOST_CLUSTERS = 5
_MOST_IMAGES, _MOST_SCANS = 40, 10  # Enough for a clear mean image.


def brain_sections(result: Result, output_dir: Path) -> list[Section]:
    """The maps and the regions. Every map is also written to ``figures/``, on the study's grid."""
    layouts = {
        system.rpartition("/")[2]: inputs.layout
        for system, inputs in result.inputs.items()
        if isinstance(inputs.layout, VolumeLayout)
    }
    found = patterns(result)
    for pattern in found:
        name = _name(pattern, result.study.target.classes)
        _write(pattern.image(), name, result, output_dir)
        _write(pattern.image(thresholded=True), f"{name}-thresholded", result, output_dir)
    write_saliency(result, output_dir)
    caption = (
        "The outline of each region, over the study's mean image. Check that they lie where "
        "their names say: a poor registration shows as an outline that leaves the brain."
    )
    draw = partial(region_overlay, layouts, _mean_image(result, next(iter(layouts.values()))))
    return [_maps_section(result, found), Section("Regions", [Plot("regions", caption, draw)])]


def write_saliency(result: Result, output_dir: Path) -> None:
    """Write the saliency map of each network that decodes."""
    for system, (values, layout) in _saliency_maps(result).items():
        _write(saliency_image(values, layout), f"saliency-{slug(system)}", result, output_dir)


def _maps_section(result: Result, found: Sequence[Pattern]) -> Section:
    if not found:
        return Section("Brain maps", ["No region decodes above chance, so there is no map."])
    methods = [pattern.method for pattern in found]
    method = "ridge" if "ridge" in methods else methods[0]
    shown = [pattern for pattern in found if pattern.method == method]
    shown = shown[:1] if len(shown) == 2 else shown  # The second class's map is its mirror.
    scope = "across people" if across_people(result.study) else "in these people alone"
    tested = result.metrics["systems"][result.metrics["main"]]["p_value"] is not None
    which = "beats chance" if tested else "scored above chance, which was not tested"
    blocks: list[Block] = [
        f"The patterns of {method} (Haufe et al., 2014), in the regions where it {which}: "
        f"{joined(list(shown[0].layouts))}. Red voxels rise with the held-out score, and blue ones "
        "fall. A voxel is shown if its own contrast passes a false discovery rate of "
        f"{ALPHA:.0%} {scope}. Every method's maps are in figures/ "
        "as NIfTI, with and without that threshold."
    ]
    if result.metrics.get("verdict") == "confounded":
        blocks.append("The verdict is confounded, so these maps may show a confound instead.")
    for pattern in shown[:_MOST_PATTERN_PLOTS]:
        title = _contrast(pattern.label, result.study.target.classes)
        if pattern.z.any():
            layout = next(iter(pattern.layouts.values()))
            draw = partial(pattern_figure, pattern.image(thresholded=True), layout, title)
            blocks.append(Plot(_name(pattern, result.study.target.classes), f"{title}.", draw))
        else:
            blocks.append(f"{title}: no single voxel passes the threshold.")
    clusters = pd.concat([pattern.clusters() for pattern in shown], ignore_index=True)
    rows = [
        [
            row.label,
            row.region,
            ", ".join(f"{mm:z.0f}" for mm in (row.x_mm, row.y_mm, row.z_mm)),
            number(row.z, signed=True),
            f"{row.volume_mm3:,}",
        ]
        for row in clusters.groupby("label").head(_MOST_CLUSTERS).itertuples()
    ]
    header = ["Map", "Region at the peak", "Peak (mm)", "z", "Volume (mm³)"]
    blocks.append(Table("The strongest clusters of each map", header, rows, n_labels=2))
    return Section("Brain maps", [*blocks, *_saliency_plots(result)], {"clusters": clusters})


def _name(pattern: Pattern, classes: Sequence[str]) -> str:
    """For its files. Classes such as CS+ and CS- must not share one."""
    words = {label: slug(label.replace("+", " plus ")) for label in classes or [pattern.label]}
    name = f"pattern-{pattern.method}-{words[pattern.label]}"
    if len({word.casefold() for word in words.values()}) < len(words):
        name += f"-{classes.index(pattern.label) + 1}"
    return name


def _contrast(label: str, classes: Sequence[str]) -> str:
    if not classes:
        return "Higher ratings"
    return f"{label} against {classes[1] if len(classes) == 2 else 'the other classes'}"


def _saliency_maps(result: Result) -> dict[str, tuple[np.ndarray, VolumeLayout]]:
    """Those of the main system first."""
    return {
        system: (result.explanations[system]["voxels"], layout)
        for system in (*featured(result.metrics), *result.explanations)
        if "voxels" in result.explanations.get(system, ())
        and isinstance(layout := result.inputs[system].layout, VolumeLayout)
        and decodes(result, system)
    }


def _saliency_plots(result: Result) -> list[Plot]:
    metric, plots = result.metrics["metric"], []
    for system, arguments in islice(_saliency_maps(result).items(), _MOST_SALIENCY_PLOTS):
        score = number(result.metrics["systems"][system]["sample"][metric])
        caption = f"The voxels that {system} ({METRICS[metric]} {score}) leans on, over all labels."
        plots.append(Plot(f"saliency/{system}", caption, partial(saliency_figure, *arguments)))
    return plots


def _mean_image(result: Result, layout: VolumeLayout) -> np.ndarray:
    """Of the values' sizes, since maps are signed."""
    grid, images = Grid(layout.mask.shape, layout.affine), list(study_images(result.study).values())
    total = np.zeros(grid.shape)
    for image in images[:: -(-len(images) // _MOST_IMAGES)]:
        for volume in islice(volumes_on(image, grid), _MOST_SCANS):
            total += np.abs(np.nan_to_num(volume, posinf=0, neginf=0))
    return total


def _write(image: nibabel.Nifti1Image, name: str, result: Result, output_dir: Path) -> None:
    kind = f"planum {name.partition('-')[0]}"
    image.header["descrip"] = f"{kind}, simulated" if result.study.simulated else kind
    with atomic(output_dir / "figures" / f"{name}.nii.gz") as draft:
        image.to_filename(draft)
