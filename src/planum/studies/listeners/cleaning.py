"""Removing drifts and confounds from a run, so that no held-out scan shapes a training one.

Regression over a whole run leaves residuals that must cancel out, so the training scans would
hold a reversed copy of the held-out ones. A fold's training scans are therefore cleaned and scaled
among themselves. Held-out scans are cleaned with their whole run, as a new run is. Those that an
inner fold holds out are cleaned with the outer fold's training scans alone.
"""

import numpy as np

_CHUNK_VOXELS = 8192


def nuisance_regressors(
    n_scans: int, tr_s: float, high_pass_s: float | None, confounds: np.ndarray | None
) -> np.ndarray:
    """``(scan, regressor)``: the mean, the trend, cosines slower than the cut-off, confounds."""
    times = (np.arange(n_scans) + 0.5) / n_scans
    n_drifts = int(2 * n_scans * tr_s / high_pass_s) if high_pass_s else 0
    columns = [
        np.ones(n_scans),
        times - 0.5,
        *np.cos(np.outer(np.arange(n_drifts) + 1, np.pi * times)),
    ]
    if confounds is not None:
        varying = confounds[:, np.ptp(confounds, axis=0) > 0]
        columns += list(((varying - varying.mean(axis=0)) / varying.std(axis=0)).T)
    return np.column_stack(columns)


def cleaned(scans: np.ndarray, regressors: np.ndarray) -> np.ndarray:
    """The z-scored residuals of ``(scan, voxel)``. A voxel with none left is zero."""
    basis, sizes, _ = np.linalg.svd(regressors, full_matrices=False)
    basis = basis[:, sizes > 1e-8 * sizes[0]]
    result = np.zeros(scans.shape, np.float32)
    for start in range(0, scans.shape[1], _CHUNK_VOXELS):
        values = scans[:, start : start + _CHUNK_VOXELS].astype(np.float64)
        floor = 1e-20 * np.einsum("sv,sv->v", values, values)
        values -= basis @ (basis.T @ values)
        squares = np.einsum("sv,sv->v", values, values)
        values *= np.sqrt((len(scans) - 1) / np.where(squares > floor, squares, np.inf))
        result[:, start : start + _CHUNK_VOXELS] = values
    return result


def training_scans(spans: np.ndarray, training: np.ndarray, n_scans: int) -> np.ndarray:
    """Marks the scans that lie at least as near to a training event as to any other.

    ``spans`` holds each event's first and last scan, and ``training`` marks the events.
    """
    scans = np.arange(n_scans)[:, None]
    distance = np.maximum(spans[:, 0] - scans, scans - spans[:, 1]).clip(0)
    return distance[:, training].min(axis=1) <= distance[:, ~training].min(axis=1)
