"""Brain images as ``(frame, voxel)`` arrays, with a CNN and two baselines for each region."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from planum.core import limits
from planum.core.errors import PlanumError
from planum.core.inputs import Inputs, Layout, Stored, VolumeLayout
from planum.core.study import Study
from planum.encoders.base import EncoderFactory
from planum.encoders.lobe import LobeEncoder
from planum.encoders.voxels import VoxelMeans, VoxelPCA
from planum.heads.base import Head
from planum.heads.kernel import SVM
from planum.io.cache import Cache
from planum.io.events import read_confounds
from planum.io.images import Grid, Image, open_image
from planum.io.workspace import Workspace
from planum.studies.listeners import Listeners
from planum.studies.listeners.regions import region_masks
from planum.views.base import Branch, View

log = logging.getLogger(__name__)

_POOLINGS = {"pca": "max", "pca_min": "min", "pca_mean": "mean"}
_METHODS = ("cnn", *_POOLINGS, "linear")
_CHUNK_VOXELS = 8192


@dataclass(frozen=True, kw_only=True)
class BrainView(View):
    """One branch per method and region, named ``METHOD/REGION``.

    A map is used as it is. A run is cleaned by itself, with no label and no other person's data.

    Parameters
    ----------
    methods
        Among "cnn"; "pca", "pca_min" and "pca_mean", which pool frames by their maximum,
        minimum or mean; and "linear", a linear SVM on each voxel's mean.
    cnn
        Makes the network.
    cnn_head
        Scores its features; None takes the experiment's head. Training rows lie far apart in
        those features, so a linear margin would rest on a few of them, and an RBF one does not.
    """

    methods: Sequence[str] = ("cnn", "pca", "linear")
    cnn: EncoderFactory = field(default_factory=lambda: partial(LobeEncoder))
    cnn_head: Head | None = field(default_factory=SVM)

    def __post_init__(self) -> None:
        if not self.methods or not set(self.methods) <= set(_METHODS):
            raise PlanumError(
                f"views.brain.methods is {self.methods}. List some of {', '.join(_METHODS)}."
            )

    def for_tables(self) -> "BrainView":
        return replace(self, methods=("linear",))

    def branches(
        self,
        name: str,
        study: Study,
        workspace: Workspace,
        trained: Mapping[str, Layout] | None = None,
    ) -> dict[str, Branch]:
        source, column = study.source, "bold" if study.is_time_series else "image"
        known = {n: own for n, own in (trained or {}).items() if isinstance(own, VolumeLayout)}
        if not isinstance(source, Listeners) or (trained is not None and not known):
            return {}
        recordings = dict(list(study.table.groupby("recording", sort=False)))
        images = {key: open_image(rows[column].iloc[0]) for key, rows in recordings.items()}
        grid = next(iter(images.values())).grid
        if known:
            layout = next(iter(known.values()))
            grid = Grid(layout.mask.shape, layout.affine)
            for image in images.values():
                image.turn_to(grid, "the model")
            masks = {branch.partition("/")[2]: own.mask for branch, own in known.items()}
        else:
            masks = region_masks(source, images, workspace)
        reader = _Reader(source, grid, tuple(masks.values()), workspace.cache)
        jobs = [(images[key], rows) for key, rows in recordings.items()]
        entries = workspace.workers.map(reader, jobs, "Reading the images")

        regions = {}
        for index, (region, mask) in enumerate(masks.items()):
            items: list[Stored | None] = [None] * len(study)
            shares = {}
            for (key, rows), (path, signal) in zip(recordings.items(), entries, strict=True):
                shares[key] = round(float(signal[index]), 4)
                for position, row in enumerate(rows.index if signal[index] else ()):
                    items[row] = Stored(path, f"{index}/{position}")
            if any(items):
                layout = VolumeLayout(shape=(-1, int(mask.sum())), mask=mask, affine=grid.affine)
                regions[region] = Inputs(items, layout), {f"{region}_signal_share": shares}
            else:
                log.warning("No image has any signal in the region %s, so it is left out.", region)
        if not regions:
            raise PlanumError(f"No image has any signal in {', '.join(masks)}. See data.regions.")
        return {
            f"{method}/{region}": Branch(inputs, *self._scorer(method), qc=qc)
            for method in self.methods
            for region, (inputs, qc) in regions.items()
            if not known or f"{method}/{region}" in known
        }

    def _scorer(self, method: str) -> tuple[list[EncoderFactory], list[Head]]:
        if method == "cnn":
            return [self.cnn], [self.cnn_head] if self.cnn_head else []
        if method == "linear":
            return [partial(VoxelMeans)], [SVM(kernel="linear")]
        return [partial(VoxelPCA, pooling=_POOLINGS[method])], []


@dataclass(frozen=True, eq=False)
class _Reader:
    """Reads a recording once, and caches each of its rows' frames in each region."""

    source: Listeners
    grid: Grid
    masks: tuple[np.ndarray, ...]
    cache: Cache

    def __call__(self, job: tuple[Image, pd.DataFrame]) -> tuple[Path, np.ndarray]:
        """The cache entry, and the share of each region's voxels that hold any signal."""
        image, rows = job
        source, files = self.source, list(image.files)
        key: list[Any] = [self.grid.affine, self.masks]
        if "bold" in rows:
            files += filter(None, rows["confounds"].unique())
            key += [rows[["first_frame", "n_frames", "tr_s", "skip"]].to_numpy(float)]
            key += [source.frame_s, source.high_pass_s, source.confounds]
        key += map(self.cache.digest, files)
        path = self.cache.entry("brain", key, lambda: self._arrays(image, rows))
        with np.load(path) as entry:
            return path, entry["signal"]

    def _arrays(self, image: Image, rows: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
        union = np.logical_or.reduce(self.masks)
        limits.RUN_GB.check(4e-9 * image.n_scans * union.sum(), f"{image.path}, once masked,")
        scans = np.empty((image.n_scans, union.sum()), np.float32)
        for index, volume in enumerate(image.volumes(self.grid)):
            scans[index] = volume[union]
        scans[:, ~np.isfinite(scans).all(axis=0)] = 0
        if "bold" in rows:
            self._clean(scans, rows.iloc[0])
        members = [np.flatnonzero(mask[union]) for mask in self.masks]
        signal = np.asarray(scans.any(axis=0))
        yield "signal", np.array([signal[voxels].mean() for voxels in members])
        for position, row in enumerate(rows.itertuples()):
            frames = scans
            if "bold" in rows:
                step = self.source.frame_s / row.tr_s
                frames = _interpolate(scans, row.first_frame + step * np.arange(row.n_frames))
            for index, voxels in enumerate(members):
                yield f"{index}/{position}", frames.take(voxels, axis=1)

    def _clean(self, scans: np.ndarray, run: pd.Series) -> None:
        """In place: remove the trend, drifts and confounds at once, and z-score each voxel."""
        from nilearn.signal import clean

        skip, high_pass_s, confounds = run["skip"], self.source.high_pass_s, None
        if run["confounds"]:
            table = read_confounds(Path(run["confounds"]), len(scans), self.source.confounds)
            confounds = table.regressors[skip:]
            confounds = confounds[:, np.ptp(confounds, axis=0) > 0]
        usable = len(scans) - skip
        n_drifts = int(2 * usable * run["tr_s"] / high_pass_s) if high_pass_s else 0
        n_regressors = 2 + n_drifts + (0 if confounds is None else confounds.shape[1])
        if n_regressors > 0.8 * usable:
            raise PlanumError(
                f"{run['bold']} has {usable} usable scans, and {n_regressors} confounds and drifts "
                "would leave little of them. Name fewer in data.confounds."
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
                    t_r=float(run["tr_s"]),
                    standardize="zscore_sample",
                )


def _interpolate(scans: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Linear, so that a frame reads only the two scans around it."""
    at = at.round(6).clip(0, len(scans) - 1)
    before, after = np.floor(at).astype(int), np.ceil(at).astype(int)
    share = (at - before).astype(np.float32)[:, None]
    return scans[before] * (1 - share) + scans[after] * share
