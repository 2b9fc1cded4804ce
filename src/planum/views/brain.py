"""Brain images as ``(frame, voxel)`` arrays, with a CNN and linear models for each region."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
from nibabel.affines import voxel_sizes

from planum.core.errors import PlanumError
from planum.core.inputs import Inputs, Layout, VolumeLayout
from planum.core.study import Study
from planum.encoders.base import EncoderFactory
from planum.encoders.lobe_cnn import LobeEncoder
from planum.encoders.voxels import (
    AtlasParcels,
    LearnedParcels,
    SmoothedVoxels,
    VoxelMeans,
    VoxelPCA,
)
from planum.heads.base import Head
from planum.heads.estimator import as_heads
from planum.heads.kernel import SVM, Ridge
from planum.io.workspace import Workspace
from planum.studies.listeners.frames import mean_frames, region_inputs
from planum.training.system import ViewSystem
from planum.views.base import View

_POOLINGS = {"pca": "max", "pca_min": "min", "pca_mean": "mean"}
_METHODS = ("cnn", "ridge", "parcels", "learned_parcels", *_POOLINGS, "linear")


@dataclass(frozen=True, kw_only=True)
class BrainView(View):
    """One system per method and region, named ``METHOD/REGION``.

    Parameters
    ----------
    methods
        Among "cnn"; "ridge" and "linear", on each voxel's mean; "parcels", a ridge on the means of
        the atlas's regions, or without an atlas on "learned_parcels"; and "pca", "pca_min" and
        "pca_mean", which pool frames by their maximum, minimum or mean.
    cnn
        Makes the network.
    cnn_head
        Scores its features; None takes the experiment's head. Training rows lie far apart in
        those features, so a margin would rest on a few of them, and a ridge rests on all.
    linear_head
        Scores the voxels of "linear"; None takes the experiment's head. For a rating, a linear
        SVM's C is divided by the number of voxels.
    smoothing_mm
        The widths (FWHM) among which inner folds choose for "ridge" and "linear".
    penalties
        Those among which inner folds choose for each ridge, per feature.
    n_parcels
        How many parcels are learned in each region.
    """

    phrase = "the voxels of a brain region"

    methods: Sequence[str] = ("cnn", "ridge", "parcels", "pca", "linear")
    cnn: EncoderFactory = field(default_factory=lambda: partial(LobeEncoder))
    cnn_head: Any = field(default_factory=Ridge)
    linear_head: Any = field(default_factory=lambda: SVM(kernel="linear"))
    smoothing_mm: Sequence[float] | float = (0, 6, 12)
    penalties: Sequence[float] | float = (0.3, 3)
    n_parcels: int = 200

    def __post_init__(self) -> None:
        if not self.methods or not set(self.methods) <= set(_METHODS):
            raise PlanumError(
                f"views.brain.methods is {self.methods}. List some of {', '.join(_METHODS)}."
            )
        ranges = {"smoothing_mm": (0, 50), "penalties": (1e-6, 1e6), "n_parcels": (1, 10_000)}
        for name, (least, most) in ranges.items():
            values = np.ravel(getattr(self, name)).tolist()
            if not values or not all(
                type(v) in (int, float) and least <= v <= most for v in values
            ):
                raise PlanumError(
                    f"views.brain.{name} is {getattr(self, name)}. Use from {least:g} to {most:g}."
                )

    def in_words(self) -> str:
        return self.phrase  # Its settings are those of the encoders and heads.

    def for_tables(self) -> "BrainView":
        return replace(self, methods=("linear",), smoothing_mm=0)

    def systems(
        self,
        name: str,
        study: Study,
        workspace: Workspace,
        trained: Mapping[str, Layout] | None = None,
    ) -> dict[str, ViewSystem]:
        regions = region_inputs(study, workspace, _by_region(trained or {}))
        rating = getattr(study.source, "regression", False)
        n_classes = 0 if rating else study.table["label"].nunique()
        candidates = partial(self._candidates, rating=rating, n_classes=n_classes)
        means = {region: mean_frames(inputs) for region, inputs in regions.items()}
        return {
            f"{method}/{region}": ViewSystem(inputs, *candidates(method, inputs.layout), name)
            for method in self.methods
            for region, inputs in (regions if method in ("cnn", *_POOLINGS) else means).items()
        }

    def inputs(
        self, name: str, study: Study, workspace: Workspace, trained: Layout | None = None
    ) -> Inputs:
        """The frames of the first region."""
        known = _by_region({name: trained} if trained else {})
        return next(iter(region_inputs(study, workspace, known).values()))

    def _candidates(
        self, method: str, layout: Layout, rating: bool, n_classes: int
    ) -> tuple[Sequence[EncoderFactory], Sequence[Head]]:
        assert isinstance(layout, VolumeLayout)
        if method == "ridge":
            standardise = "together" if layout.z_scored else True
            return self._smoothings(layout), self._ridges(layout.shape[1], n_classes, standardise)
        if method == "parcels" and layout.parcel_names:
            return [AtlasParcels], self._ridges(len(layout.parcel_names), n_classes)
        if method.endswith("parcels"):
            n_parcels = max(1, min(int(self.n_parcels), layout.shape[1] // 2))
            return [partial(LearnedParcels, n_parcels=n_parcels)], self._ridges(
                n_parcels, n_classes
            )
        if method in _POOLINGS:
            return [partial(VoxelPCA, pooling=_POOLINGS[method])], as_heads(self.head)
        if method == "cnn":
            return [self.cnn], as_heads(self.cnn_head) or as_heads(self.head)
        heads = as_heads(self.linear_head) or as_heads(self.head)
        if rating:
            heads = [_per_voxel(head, layout.shape[1]) for head in heads]
        return self._smoothings(layout), heads

    def _smoothings(self, layout: VolumeLayout) -> list[EncoderFactory]:
        """A kernel that is narrower than the voxels changes next to nothing, and counts as none."""
        voxel_mm, widths = voxel_sizes(layout.affine).min(), np.ravel(self.smoothing_mm).tolist()
        widths = dict.fromkeys(width if width >= voxel_mm else 0 for width in widths)
        return [_smoothed(width) for width in widths]

    def _ridges(
        self, n_features: int, n_classes: int, standardise: bool | str = True
    ) -> list[Head]:
        """With several classes, inner folds also choose between one versus one and versus all.

        A pair of classes learns the noise from its own few rows alone. One versus all learns it
        from every row, but can hide a class that lies between two others.
        """
        alphas = [float(f"{n_features * penalty:.3g}") for penalty in np.ravel(self.penalties)]
        return [
            Ridge(alpha=alpha, standardise=standardise, one_versus_all=versus_all)
            for versus_all in ((False, True) if n_classes > 2 else (False,))
            for alpha in alphas
        ]


def _by_region(layouts: Mapping[str, Layout]) -> dict[str, VolumeLayout]:
    """From a model's layouts, which are by system."""
    return {
        system.partition("/")[2]: layout
        for system, layout in layouts.items()
        if isinstance(layout, VolumeLayout)
    }


def _per_voxel(head: Head, n_voxels: int) -> Head:
    """Else an SVM seeks an exact fit to a rating, very slowly on centred or smoothed voxels."""
    if isinstance(head, SVM) and head.kernel == "linear":
        return replace(head, C=float(f"{head.C / n_voxels:.3g}"))
    return head


@cache
def _smoothed(fwhm_mm: float) -> EncoderFactory:
    """One object per width, so that systems with the same smoothings share their features."""
    return partial(SmoothedVoxels, fwhm_mm=fwhm_mm) if fwhm_mm else VoxelMeans
