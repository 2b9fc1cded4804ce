import numpy as np

from planum.encoders.spectrum import FLOOR
from planum.views.tracks import _mean


def test_a_lone_spectrum_is_kept_as_it_is_even_at_the_floor():
    """Stored models have learned from eigenvalues this small."""
    spectrum = np.array([[3, 1.5 * FLOOR, 0]])
    np.testing.assert_array_equal(_mean([spectrum], "spectra"), spectrum)


def test_several_spectra_give_their_geometric_mean_and_empty_ranks_stay_empty():
    mean = _mean([np.array([[8.0, 0]]), np.array([[2.0, 0]])], "spectra")
    np.testing.assert_allclose(mean, [[4, 0]])
