"""Brain images as ``(frame, voxel)`` arrays, with a CNN and two baselines for each region."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from planum.core import limits
from planum.core.errors import NoFiles, PlanumError
from planum.core.inputs import CachedArray, Inputs, Layout, VolumeLayout
from planum.core.study import Study
from planum.encoders.base import EncoderFactory
from planum.encoders.lobe_cnn import LobeEncoder
from planum.encoders.voxels import VoxelMeans, VoxelPCA
from planum.heads.estimator import as_heads
from planum.heads.kernel import SVM
from planum.io.events import read_confounds
from planum.io.images import Grid, Image, open_image
from planum.io.workspace import Workspace
from planum.studies.listeners import Listeners
from planum.studies.listeners.regions import region_masks
from planum.training.system import ViewSystem
from planum.views.base import View

log = logging.getLogger(__name__)

_POOLINGS = {"pca": "max", "pca_min": "min", "pca_mean": "mean"}
_METHODS = ("cnn", *_POOLINGS, "linear")
_CHUNK_VOXELS = 8192


@dataclass(frozen=True, kw_only=True)
class BrainView(View):
    """One system per method and region, named ``METHOD/REGION``.

    A map is used as it is. A run is cleaned by itself, with no label and no other person's data.

    Parameters
    ----------
    methods
        Among "cnn"; "pca", "pca_min" and "pca_mean", which pool frames by their maximum,
        minimum or mean; and "linear", each voxel's mean.
    cnn
        Makes the network.
    cnn_head
        Scores its features; None takes the experiment's head. Training rows lie far apart in
        those features, so a linear margin would rest on a few of them, and an RBF one does not.
    linear_head
        Scores the voxels' means; None takes the experiment's head.
    """

    phrase = "the voxels of a brain region"

    methods: Sequence[str] = ("cnn", "pca", "linear")
    cnn: EncoderFactory = field(default_factory=lambda: partial(LobeEncoder))
    cnn_head: Any = field(default_factory=SVM)
    linear_head: Any = field(default_factory=lambda: SVM(kernel="linear"))

    def __post_init__(self) -> None:
        if not self.methods or not set(self.methods) <= set(_METHODS):
            raise PlanumError(
                f"views.brain.methods is {self.methods}. List some of {', '.join(_METHODS)}."
            )

    def for_tables(self) -> "BrainView":
        return replace(self, methods=("linear",))

    def systems(
        self,
        name: str,
        study: Study,
        workspace: Workspace,
        trained: Mapping[str, Layout] | None = None,
    ) -> dict[str, ViewSystem]:
        regions = _regions(study, workspace, trained or {})
        candidates: dict[str, tuple[EncoderFactory, Any]] = {
            "cnn": (self.cnn, self.cnn_head),
            "linear": (VoxelMeans, self.linear_head),
            **{method: (partial(VoxelPCA, pooling=how), None) for method, how in _POOLINGS.items()},
        }
        systems = {}
        for method in self.methods:
            encoder, head = candidates[method]
            heads = as_heads(head) or as_heads(self.head)
            for region, inputs in regions.items():
                systems[f"{method}/{region}"] = ViewSystem(inputs, [encoder], heads, name)
        return systems

    def inputs(
        self, name: str, study: Study, workspace: Workspace, trained: Layout | None = None
    ) -> Inputs:
        """Those of the first region."""
        return next(iter(_regions(study, workspace, {name: trained} if trained else {}).values()))


def _regions(
    study: Study, workspace: Workspace, trained: Mapping[str, Layout]
) -> dict[str, Inputs]:
    """The arrays of each region that has any signal."""
    source, column = study.source, "bold" if study.is_time_series else "image"
    if not isinstance(source, Listeners):
        raise NoFiles("the study has no brain images. data=listeners reads them.")
    recordings = dict(list(study.table.groupby("recording", sort=False)))
    images = {key: open_image(rows[column].iloc[0]) for key, rows in recordings.items()}
    grid = next(iter(images.values())).grid
    if known := {n: own for n, own in trained.items() if isinstance(own, VolumeLayout)}:
        layout = next(iter(known.values()))
        grid = Grid(layout.mask.shape, layout.affine)
        for image in images.values():
            image.turn_to(grid, "the model")
        masks = {system.partition("/")[2]: own.mask for system, own in known.items()}
    else:
        masks = region_masks(source, images, workspace)
    reader = _Reader(source.portable(), grid, tuple(masks.values()))
    job = partial(workspace.cache.entry, reader.brain_frames)
    scans = [_Scans.of(images[key], rows) for key, rows in recordings.items()]
    entries = workspace.workers.map(job, scans, "Reading the images")
    signals = [CachedArray(path, "signal").read() for path in entries]

    regions = {}
    for index, (region, mask) in enumerate(masks.items()):
        items: list[CachedArray | None] = [None] * len(study)
        shares = {}
        for (key, rows), path, signal in zip(recordings.items(), entries, signals, strict=True):
            shares[key] = round(float(signal[index]), 4)
            for position, row in enumerate(rows.index if signal[index] else ()):
                items[row] = CachedArray(path, f"{index}/{position}")
        if any(items):
            layout = VolumeLayout(shape=(-1, int(mask.sum())), mask=mask, affine=grid.affine)
            regions[region] = Inputs(items, layout, qc={f"{region}_signal_share": shares})
        else:
            log.warning("No image has any signal in the region %s, so it is left out.", region)
    if not regions:
        raise PlanumError(f"No image has any signal in {', '.join(masks)}. See data.regions.")
    return regions


@dataclass(frozen=True, eq=False)
class _Scans:
    """A map, or a run with the first frame and the number of frames of each of its ``events``."""

    image: Image
    events: np.ndarray | None = None
    tr_s: float = 0.0
    skip: int = 0
    confounds: Path | None = None

    @classmethod
    def of(cls, image: Image, rows: pd.DataFrame) -> "_Scans":
        if "bold" not in rows:
            return cls(image)
        run, events = rows.iloc[0], rows[["first_frame", "n_frames"]].to_numpy(float)
        confounds = Path(run["confounds"]) if run["confounds"] else None
        return cls(image, events, float(run["tr_s"]), int(run["skip"]), confounds)


@dataclass(frozen=True, eq=False)
class _Reader:
    """Reads a recording once, for each of its rows' frames in each region."""

    source: Listeners
    grid: Grid
    masks: tuple[np.ndarray, ...]

    def brain_frames(self, run: _Scans) -> Iterator[tuple[str, np.ndarray]]:
        """Led by the share of each region's voxels that hold any signal."""
        image, union = run.image, np.logical_or.reduce(self.masks)
        limits.RUN_GB.check(4e-9 * image.n_scans * union.sum(), f"{image.path}, once masked,")
        scans = np.empty((image.n_scans, union.sum()), np.float32)
        for index, volume in enumerate(image.volumes(self.grid)):
            scans[index] = volume[union]
        scans[:, ~np.isfinite(scans).all(axis=0)] = 0
        rows: Iterable[np.ndarray] = [scans]
        if run.events is not None:
            self._clean(scans, run)
            step = self.source.frame_s / run.tr_s
            rows = (_interpolate(scans, first + step * np.arange(n)) for first, n in run.events)
        members = [np.flatnonzero(mask[union]) for mask in self.masks]
        signal = np.asarray(scans.any(axis=0))
        yield "signal", np.array([signal[voxels].mean() for voxels in members])
        for position, frames in enumerate(rows):
            for index, voxels in enumerate(members):
                yield f"{index}/{position}", frames.take(voxels, axis=1)

    def _clean(self, scans: np.ndarray, run: _Scans) -> None:
        """In place: remove the trend, drifts and confounds at once, and z-score each voxel."""
        from nilearn.signal import clean

        skip, high_pass_s, confounds = run.skip, self.source.high_pass_s, None
        if run.confounds:
            table = read_confounds(run.confounds, len(scans), self.source.confounds)
            confounds = table.regressors[skip:]
            confounds = confounds[:, np.ptp(confounds, axis=0) > 0]
        usable = len(scans) - skip
        n_drifts = int(2 * usable * run.tr_s / high_pass_s) if high_pass_s else 0
        n_regressors = 2 + n_drifts + (0 if confounds is None else confounds.shape[1])
        if n_regressors > 0.8 * usable:
            raise PlanumError(
                f"{run.image.path} has {usable} usable scans, and {n_regressors} confounds and "
                "drifts would leave little of them. Name fewer in data.confounds."
            )
        varies = np.ptp(scans[skip:], axis=0) > 0
        scans[:skip], scans[:, ~varies] = 0, 0
        for voxels in np.array_split(np.flatnonzero(varies), 1 + varies.sum() // _CHUNK_VOXELS):
            if len(voxels):
                scans[skip:, voxels] = clean(
                    scans[skip:, voxels].astype(np.float64),
                    confounds=confounds if confounds is not None and confounds.size else None,
                    filter="cosine" if n_drifts else False,
                    high_pass=1 / high_pass_s if high_pass_s and n_drifts else None,
                    t_r=run.tr_s,
                    standardize="zscore_sample",
                )


def _interpolate(scans: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Linear, so that a frame reads only the two scans around it."""
    at = at.round(6).clip(0, len(scans) - 1)
    before, after = np.floor(at).astype(int), np.ceil(at).astype(int)
    share = (at - before).astype(np.float32)[:, None]
    return scans[before] * (1 - share) + scans[after] * share
