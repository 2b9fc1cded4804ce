"""Each row's ``(frame, voxel)`` array in each region: a map, or an event's stretch of its run."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from planum.core import limits
from planum.core.balance import divides
from planum.core.errors import NoFiles, PlanumError
from planum.core.inputs import CachedArray, Inputs, VolumeLayout
from planum.core.study import Study
from planum.io.confounds import read_confounds
from planum.io.images import Grid, Image
from planum.io.workspace import Workspace
from planum.studies.listeners.cleaning import cleaned, nuisance_regressors, training_scans
from planum.studies.listeners.grids import check_reaches, study_images, volumes_on
from planum.studies.listeners.regions import region_layouts
from planum.studies.listeners.source import Listeners

log = logging.getLogger(__name__)


def region_inputs(
    study: Study, workspace: Workspace, trained: Mapping[str, VolumeLayout]
) -> dict[str, Inputs]:
    """The arrays of each region that has any signal. ``trained`` are a model's regions, if any."""
    source = study.source
    if not isinstance(source, Listeners):
        raise NoFiles("the study has no brain images. data=listeners reads them.")
    images, recordings = study_images(study), dict(list(study.table.groupby("recording")))
    layouts = trained or study.regions or region_layouts(source, images, workspace, check=False)
    first = next(iter(layouts.values()))
    grid = Grid(first.mask.shape, first.affine)
    for image in images.values() if trained else ():
        check_reaches(image, grid, "the model")
    masks = tuple(layout.mask for layout in layouts.values())
    reader = _Reader(grid, masks, source.high_pass_s)
    scans = [_Scans.of(image, recordings[key], source) for key, image in images.items()]
    job = partial(workspace.cache.entry, reader.brain_scans)
    entries = dict(
        zip(images, workspace.workers.map(job, scans, "Reading the images"), strict=True)
    )
    signals = {key: CachedArray(path, "signal").read() for key, path in entries.items()}

    make: Any = Inputs
    if "bold" in study.table:
        step = source.frame_s / study.column("tr_s")
        spans = zip(study.column("first_frame") - study.column("skip"), step, strict=True)
        counts = study.column("n_frames")
        times = [
            (at + by * np.arange(n)).round(6) for (at, by), n in zip(spans, counts, strict=True)
        ]
        runs = study.codes("recording")
        layouts = {region: replace(layout, z_scored=True) for region, layout in layouts.items()}
        make = partial(RunInputs, times=times, runs=runs, by_fold=source.clean_by_fold)
    regions = {}
    for index, (region, layout) in enumerate(layouts.items()):
        shares = {key: float(signal[index]) for key, signal in signals.items()}
        items = [
            CachedArray(entries[key], str(index)) if shares[key] else None
            for key in study.column("recording")
        ]
        if any(items):
            qc = {f"{region}_signal_share": {key: round(s, 4) for key, s in shares.items()}}
            regions[region] = make(items, layout, qc=qc)
        else:
            log.warning("No image has any signal in the region %s, so it is left out.", region)
    if not regions:
        raise PlanumError(f"No image has any signal in {', '.join(layouts)}. See data.regions.")
    return regions


def mean_frames(inputs: Inputs) -> Inputs:
    """With each row's frames averaged, which is far quicker than making them. A map has one."""
    return replace(inputs, averaged=True) if isinstance(inputs, RunInputs) else inputs


@dataclass(frozen=True, eq=False, kw_only=True)
class RunInputs(Inputs):
    """Frames of events. A row's item is its whole run, cleaned as one.

    Attributes
    ----------
    times, runs
        For each row: where its frames lie, counted in scans, and the number of its run.
    by_fold
        Whether `for_training` cleans the training scans again, among themselves.
    averaged
        Whether a row has one frame, the mean of them all.
    training
        Marks the rows that are so cleaned.
    outer
        Gives the other rows: the outer fold's inputs for an inner fold, and else the study's.
    """

    times: list[np.ndarray]
    runs: np.ndarray
    by_fold: bool = True
    averaged: bool = False
    training: np.ndarray | None = None
    outer: "RunInputs | None" = None
    _kept: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def vary_with(self, training_sets: Iterable[np.ndarray]) -> bool:
        return self.by_fold and any(divides(self.runs, rows) for rows in training_sets)

    def for_training(self, rows: np.ndarray, within: np.ndarray | None = None) -> Self:
        outer = self if within is None else self.for_training(within)
        if not self.vary_with([rows]):
            return outer
        training, level = np.isin(np.arange(len(self.runs)), rows), within is None
        latest = self._kept.get(("latest", level))  # A region's systems share it.
        if not (latest and latest.outer is outer and np.array_equal(latest.training, training)):
            latest = self._kept["latest", level] = replace(self, training=training, outer=outer)
        return latest

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}}

    def stored(self, rows: Iterable[int]) -> Iterator[np.ndarray]:
        for run, own in groupby(rows, self.runs.__getitem__):
            events = np.flatnonzero(self.runs == run)
            if self.training is None:
                scans = self._item(events).read()
                yield from (self._frames(scans, row) for row in own)
                continue
            if run not in self._kept:
                self._kept[run] = self._fold_frames(events)
            yield from (self._kept[run][row] for row in own)

    def designs(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """For each run: its rows, its scans, its nuisance regressors, and ``(scan, row)`` shares.

        Those say how much of each scan each event reads.
        """
        for run in np.unique(self.runs[self.present]):
            events = np.flatnonzero(self.runs == run)
            item = self._item(events)
            scans, regressors = item.read(), CachedArray(item.path, "regressors").read()
            each = np.eye(len(scans), dtype=np.float32)
            shares = [_interpolate(each, self.times[row]).sum(axis=0) for row in events]
            yield events, scans, regressors, np.column_stack(shares)

    def _item(self, events: np.ndarray) -> CachedArray:
        item = self.items[events[0]]
        assert isinstance(item, CachedArray)
        return item

    def _fold_frames(self, events: np.ndarray) -> dict[int, np.ndarray]:
        """The frames of one run's events, of which some are marked for training."""
        assert self.training is not None and self.outer
        marks = self.training[events]
        frames = dict(zip(events[~marks], self.outer.stored(events[~marks]), strict=True))
        if marks.any():
            scans = self._cleaned_among(events, marks)
            frames |= {row: self._frames(scans, row) for row in events[marks]}
        return frames

    def _frames(self, scans: np.ndarray, row: int) -> np.ndarray:
        at = self.times[row].clip(0, len(scans) - 1)
        if not self.averaged:
            return _interpolate(scans, at)
        first = int(at[0])
        near = scans[first : int(at[-1]) + 2]
        shares = _interpolate(np.eye(len(near), dtype=np.float32), at - first)
        return shares.mean(axis=0, keepdims=True) @ near

    def _cleaned_among(self, events: np.ndarray, some: np.ndarray) -> np.ndarray:
        """A run's scans, cleaned as if it held only the events that ``some`` marks."""
        whole = self._item(events).read()
        if some.all():
            return whole
        times = [self.times[row] for row in events]
        spans = np.array([(np.floor(at[0]), np.ceil(at[-1])) for at in times])
        used = training_scans(spans, some, len(whole))
        regressors = CachedArray(self._item(events).path, "regressors").read()
        # What the whole run's fit took from these scans lies in the span of the regressors, so
        # this equals cleaning their raw values.
        scans = np.zeros_like(whole)
        scans[used] = cleaned(whole[used], regressors[used])
        return scans


@dataclass(frozen=True, eq=False)
class _Scans:
    """A map, or a run with what cleaning it needs."""

    image: Image
    tr_s: float | None = None
    skip: int = 0
    confounds: np.ndarray | None = None

    @classmethod
    def of(cls, image: Image, rows: pd.DataFrame, source: Listeners) -> "_Scans":
        if "bold" not in rows:
            return cls(image)
        run, confounds = rows.iloc[0], None
        if run["confounds"]:
            table = read_confounds(Path(run["confounds"]), image.n_scans, source.confounds)
            confounds = table.regressors[run["skip"] :]
        return cls(image, float(run["tr_s"]), int(run["skip"]), confounds)


@dataclass(frozen=True, eq=False)
class _Reader:
    """Reads a recording once, for its usable scans in each region."""

    grid: Grid
    masks: tuple[np.ndarray, ...]
    high_pass_s: float | None

    def brain_scans(self, run: _Scans) -> Iterator[tuple[str, np.ndarray]]:
        """With the share of each region's voxels that hold any signal, and a run's regressors."""
        image, union = run.image, np.logical_or.reduce(self.masks)
        limits.RUN_GB.check(4e-9 * image.n_scans * union.sum(), f"{image.path}, once masked,")
        scans = np.empty((image.n_scans, union.sum()), np.float32)
        for index, volume in enumerate(volumes_on(image, self.grid)):
            scans[index] = volume[union]
        scans[:, ~np.isfinite(scans).all(axis=0)] = 0
        if run.tr_s:
            scans = scans[run.skip :]
            regressors = nuisance_regressors(len(scans), run.tr_s, self.high_pass_s, run.confounds)
            if regressors.shape[1] > 0.8 * len(scans):
                raise PlanumError(
                    f"{image.path} has {len(scans)} usable scans, and {regressors.shape[1]} "
                    "confounds and drifts would leave little of them. Name fewer in data.confounds."
                )
            scans = cleaned(scans, regressors)
            yield "regressors", regressors
        members = [np.flatnonzero(mask[union]) for mask in self.masks]
        signal = np.asarray(scans.any(axis=0))
        yield "signal", np.array([signal[voxels].mean() for voxels in members])
        for index, voxels in enumerate(members):
            yield str(index), scans.take(voxels, axis=1)


def _interpolate(scans: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Linear, so that a frame reads only the two scans around it."""
    at = at.clip(0, len(scans) - 1)
    before, after = np.floor(at).astype(int), np.ceil(at).astype(int)
    share = (at - before).astype(np.float32)[:, None]
    return scans[before] * (1 - share) + scans[after] * share
