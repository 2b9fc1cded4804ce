import numpy as np
import pytest
import torch

from planum.core.errors import PlanumError
from planum.functional.lags import lag_correlations


def test_lag_map_matches_numpy_correlate():
    x = np.random.default_rng(0).normal(size=(2, 3, 4, 50)) + 1e6
    centred = x[1] - x[1].mean(-1, keepdims=True)
    products = sum(np.correlate(window[2], window[0], "full")[49:59] for window in centred)
    expected = products / np.linalg.norm(centred[:, 0]) / np.linalg.norm(centred[:, 2])
    np.testing.assert_allclose(lag_correlations(torch.tensor(x), 10)[1, 0, 2], expected, atol=1e-9)


def test_a_constant_channel_correlates_only_with_itself_at_lag_zero():
    x = torch.randn(1, 2, 3, 40, generator=torch.Generator().manual_seed(0))
    x[:, :, 1] = 0.3
    result = lag_correlations(x, 5)[0]
    assert result[1, 1, 0] == result[1].abs().sum() == result[:, 1].abs().sum() == 1


def test_a_gap_is_refused():
    x = torch.zeros(2, 1, 3, 40)
    x[1, 0, 2, 7] = torch.nan
    with pytest.raises(PlanumError, match="Track 1 holds NaN"):
        lag_correlations(x, 5)
