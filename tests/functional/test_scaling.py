import numpy as np
import pytest

from planum.functional.scaling import mean_and_sd


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, int])
def test_the_moments_are_numpys_in_float64_even_far_from_zero(dtype):
    features = np.random.default_rng(0).normal(1000, 3, (7, 200)).astype(dtype).T
    expected = features.mean(0, dtype=float), features.std(0, dtype=float)
    np.testing.assert_allclose(mean_and_sd(features), expected, rtol=1e-12)
