import numpy as np
import pytest

from planum.functional.tdec.eigenvalues import diagonalise, tridiagonalise
from planum.functional.tdec.lanes import WIDTH, padded_zeros


def awkward_matrices(size, rng):
    basis = np.linalg.qr(rng.normal(size=(size, size)))[0]
    ranks = np.arange(size)
    spectra = [np.ones(size), 10.0**-ranks, ranks % 2, size * (ranks == 0), 1 + 1e-15 * ranks]
    wilkinson = np.diag(abs(ranks - size / 2)) + np.eye(size, k=1) + np.eye(size, k=-1)
    split = (
        (basis + basis.T) * (ranks % 3 == ranks[:, None] % 3) * (ranks > 1) * (ranks[:, None] > 1)
    )
    return [*(basis * values @ basis.T for values in spectra), wilkinson, split, np.eye(size)]


@pytest.mark.parametrize("size", [*range(2, 20), 32, 33, 90, 255])
def test_tied_graded_and_split_matrices_match_lapack(size):
    matrices = awkward_matrices(size, np.random.default_rng(size))
    diagonals, squares = np.zeros((2, size, WIDTH))
    for lane, matrix in enumerate(matrices):
        padded = padded_zeros(size, size)
        padded[:size, :size] = np.tril(matrix)
        tridiagonalise(padded, diagonals[:, lane], squares[:, lane])
    diagonalise(diagonals, squares)
    np.testing.assert_allclose(
        np.sort(diagonals.T), np.linalg.eigvalsh(matrices), rtol=0, atol=1e-11
    )
