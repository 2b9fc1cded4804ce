"""The moments by which features are standardised."""

import numpy as np
from numba import njit


def mean_and_sd(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each column of ``(row, column)``, in float64, without the copies that NumPy would make."""
    precision = np.float32 if features.dtype == np.float32 else np.float64
    return _mean_and_sd(np.ascontiguousarray(features, precision))


@njit(cache=True, nogil=True, error_model="numpy")
def _mean_and_sd(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n_rows, n_columns = features.shape
    mean, squares = np.zeros(n_columns), np.zeros(n_columns)
    for row in range(n_rows):
        for column in range(n_columns):
            mean[column] += features[row, column]
    mean /= n_rows
    for row in range(n_rows):
        for column in range(n_columns):
            squares[column] += (features[row, column] - mean[column]) ** 2
    return mean, np.sqrt(squares / n_rows)
