"""Signed maps of what a brain system decodes, with a group threshold and named clusters."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import nibabel
import numpy as np
import pandas as pd
from scipy import sparse, stats

from planum.core.inputs import VolumeLayout
from planum.core.result import Result
from planum.core.significance import ALPHA
from planum.core.study import Study
from planum.studies.listeners.frames import RunInputs

_FEWEST_PEOPLE = 8  # With fewer, a test across people has next to no power.
_LEAST_CLUSTER_MM3 = 100
_CLUSTER_COLUMNS = ["method", "label", "region", "x_mm", "y_mm", "z_mm", "z", "volume_mm3"]


@dataclass(frozen=True, eq=False)
class Pattern:
    """One method's map for one class, over all of its regions that decode.

    Attributes
    ----------
    values
        Haufe's pattern: how each voxel changes with one SD of the class's held-out score.
    z
        The voxel's own contrast of the class with the others, where it passes the threshold and
        has the pattern's sign; else zero. The pattern itself cannot be tested, because a model
        that was fitted to noise has one too.
    layouts
        The regions, by name.
    """

    method: str
    label: str
    values: np.ndarray
    z: np.ndarray
    layouts: Mapping[str, VolumeLayout]

    def image(self, *, thresholded: bool = False) -> nibabel.Nifti1Image:
        return volume_image(self.values * (self.z != 0 if thresholded else 1), self._affine)

    @property
    def _affine(self) -> np.ndarray:
        return next(iter(self.layouts.values())).affine

    def clusters(self) -> pd.DataFrame:
        """A row per cluster, the strongest first, named by the atlas's region at its peak."""
        from nilearn.reporting import get_clusters_table

        rows = []
        if self.z.any():
            with warnings.catch_warnings(action="ignore"):  # It warns of a sign with no cluster.
                table = get_clusters_table(volume_image(self.z, self._affine), 1e-6, two_sided=True)
            for _, *peak_mm, z, volume in table.to_numpy().tolist():
                if volume != "":  # Lesser peaks have none.
                    rows.append([self.method, self.label, self._name(peak_mm), *peak_mm, z, volume])
        found = pd.DataFrame(rows, columns=_CLUSTER_COLUMNS)
        return found.sort_values("z", key=abs, ascending=False, ignore_index=True)

    def _name(self, place_mm: Sequence[float]) -> str:
        at = nibabel.affines.apply_affine(np.linalg.inv(self._affine), place_mm).round().astype(int)
        for region, layout in self.layouts.items():
            if layout.mask[tuple(at)]:
                if layout.parcels is None:
                    return region
                before = np.ravel_multi_index(tuple(at), layout.mask.shape)
                parcel = layout.parcels[layout.mask.ravel()[:before].sum()]
                return layout.parcel_names[parcel] or region
        return ""


def volume_image(volume: np.ndarray, affine: np.ndarray) -> nibabel.Nifti1Image:
    image = nibabel.Nifti1Image(volume.astype(np.float32), affine)
    image.header.set_xyzt_units("mm")
    return image


def decodes(result: Result, system: str) -> bool:
    """Whether a system beats chance, with its p-value corrected over the regions.

    With too few permutations for that, it must beat them all, and with none, lie above chance.
    """
    metrics = result.metrics
    if not (scores := metrics["systems"].get(system)):
        return False
    if scores["p_value"] is None:
        return scores["sample"][metrics["metric"]] > metrics["chance"]
    beats_all = scores["p_value"] * (scores["test"]["permutations"] + 1) < 1.5
    return beats_all or scores.get("p_holm", scores["p_value"]) < ALPHA


def across_people(study: Study) -> bool:
    """Whether voxels are tested across people. Otherwise a map holds only for those scanned."""
    return study.table["subject"].nunique() >= _FEWEST_PEOPLE or study.one_label_per("subject")


def patterns(result: Result) -> list[Pattern]:
    """For each method and class. A rating has one."""
    study, regions = result.study, dict[str, list[str]]()
    for system, inputs in result.inputs.items():
        if isinstance(inputs.layout, VolumeLayout) and decodes(result, system):
            regions.setdefault(system.partition("/")[2], []).append(system)
    if not regions:
        return []
    layouts = {region: result.inputs[systems[0]].layout for region, systems in regions.items()}
    labels = study.target.classes or ("rating",)
    ideal = _centred(study.target.ideal_scores(study.labels), study, np.arange(len(study)))
    units = study.codes("subject" if across_people(study) else "item")
    maps: dict[str, np.ndarray] = {}
    parts: dict[str, dict[str, VolumeLayout]] = {}
    # Where regions overlap, the smaller one shows.
    for region in sorted(regions, key=lambda name: -layouts[name].shape[1]):
        inputs, layout = result.inputs[regions[region][0]], layouts[region]
        assert isinstance(layout, VolumeLayout)
        rows = np.flatnonzero(inputs.present)
        voxels = _centred(np.stack([f.mean(axis=0) for f in inputs.read(rows)]), study, rows)
        if isinstance(inputs, RunInputs) and not across_people(study):
            z = _first_level_z(inputs, ideal)
        else:
            z = contrast_z(voxels, ideal[rows], units[rows])
        for system in regions[region]:
            method, scores = system.partition("/")[0], _held_out_scores(result, system)[rows]
            if method not in maps:
                maps[method] = np.zeros((2, len(labels), *layout.mask.shape), np.float32)
            maps[method][..., layout.mask] = haufe(voxels, _centred(scores, study, rows)), z
            parts.setdefault(method, {})[region] = layout
    return [
        _thresholded(Pattern(method, label, values[index], z[index], parts[method]))
        for method, (values, z) in maps.items()
        for index, label in enumerate(labels)
    ]


def haufe(voxels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """``(output, voxel)`` covariances with the scaled scores (Haufe et al., 2014). All are centred.

    For a linear model this is its weights times the voxels' covariance, which takes out the weights
    that only cancel noise.
    """
    scaled = scores / scores.std(axis=0).clip(1e-12)
    return scaled.T.astype(voxels.dtype) @ voxels / len(voxels)


def contrast_z(voxels: np.ndarray, ideal: np.ndarray, units: np.ndarray) -> np.ndarray:
    """``(output, voxel)``: a one-sample t test of each unit's own contrast, as a z score."""
    units = np.unique(units, return_inverse=True)[1]
    freedom, found = max(units.max(), 1), []
    for weights in ideal.T:
        contrasts = sparse.csr_array((weights, (units, np.arange(len(units))))) @ voxels
        found.append(_z(contrasts.mean(axis=0), contrasts.std(axis=0) / freedom**0.5, freedom))
    return np.array(found)


def _first_level_z(inputs: RunInputs, ideal: np.ndarray) -> np.ndarray:
    """``(output, voxel)`` from Nilearn's GLM of each run, with AR(1) noise, as fixed effects.

    A test across a run's own events would be far too bold, since cleaning ties them together.
    """
    from nilearn.glm import compute_contrast
    from nilearn.glm.first_level import run_glm

    n_outputs = ideal.shape[1]
    contrasts = np.eye(n_outputs) - (1 / n_outputs if n_outputs > 1 else 0)
    effects, variances = np.zeros((2, n_outputs, inputs.layout.shape[1]))
    freedom = 0
    for rows, scans, regressors, shares in inputs.designs():
        varies = scans.any(axis=0)
        # The last column takes what all events share. Contrasts see only independent columns.
        design = np.column_stack([shares @ ideal[rows], regressors, shares.sum(axis=1)])
        basis, sizes, axes = np.linalg.svd(design, full_matrices=False)
        rank = (sizes > 1e-6 * sizes[0]).sum()
        fit = run_glm(scans[:, varies], basis[:, :rank], bins=20)
        for index, contrast in enumerate(contrasts @ axes[:rank, :n_outputs].T / sizes[:rank]):
            found = compute_contrast(*fit, contrast, stat_type="t")
            effects[index, varies] += found.effect_size()
            variances[index, varies] += found.effect_variance()
        freedom += len(scans) - rank
    return _z(effects, np.sqrt(variances), freedom)


def _z(effect: np.ndarray, error: np.ndarray, freedom: int) -> np.ndarray:
    t = effect / np.where(error > 0, error, np.inf)
    return np.sign(t) * stats.norm.isf(stats.t.sf(np.abs(t), freedom).clip(1e-300))


def _centred(values: np.ndarray, study: Study, rows: np.ndarray) -> np.ndarray:
    """On each person's mean, unless people have one label each. A gap becomes zero."""
    groups = study.codes("subject")[rows] * (not study.one_label_per("subject"))
    means = pd.DataFrame(values).groupby(groups).transform("mean").to_numpy()
    return np.nan_to_num(values - means)


def _held_out_scores(result: Result, system: str) -> np.ndarray:
    """``(row, output)`` before any vote: each class's lead over the mean of all, or the rating."""
    table, keys = result.predictions.table, ["id", "observer"]
    own = result.study.table[keys].merge(table[table["system"] == system], "left", on=keys)
    if not (columns := result.predictions.score_columns):
        return own[["predicted"]].to_numpy(float)
    scores = own[columns].to_numpy(float)
    return scores - scores.mean(axis=1, keepdims=True)


def _thresholded(pattern: Pattern) -> Pattern:
    """With ``z`` cut at Nilearn's false discovery rate, and rid of specks."""
    from nilearn.glm import threshold_stats_img

    affine, z = next(iter(pattern.layouts.values())).affine, pattern.z
    if z.any():
        mask = nibabel.Nifti1Image((z != 0).astype(np.int8), affine)
        with warnings.catch_warnings(action="ignore"):  # It warns where nothing passes.
            passing, _ = threshold_stats_img(
                # In float32, Nilearn 0.12 drops the voxel whose z sets the threshold.
                nibabel.Nifti1Image(z.astype(np.float64), affine),
                mask,
                ALPHA,
                height_control="fdr",
                cluster_threshold=round(_LEAST_CLUSTER_MM3 / abs(np.linalg.det(affine))),
            )
        z = z * (passing.get_fdata() * pattern.values > 0)
    return Pattern(pattern.method, pattern.label, pattern.values, z, pattern.layouts)
