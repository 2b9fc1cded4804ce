"""`affine` calls a private operator of torch. Run these before raising torch's upper bound."""

import numpy as np
import pytest
import torch

from planum.functional.affine import affine


@pytest.mark.parametrize("shape", [(16, 5), (3, 13, 5), (2, 0, 5)])
@pytest.mark.parametrize("has_bias", [True, False])
def test_inference_matches_numpy(shape, has_bias):
    x, weight, bias = torch.randn(shape), torch.randn(7, 5), torch.randn(7)
    expected = x.numpy() @ weight.numpy().T + (bias.numpy() if has_bias else 0)
    with torch.no_grad():
        found = affine(x, weight, bias if has_bias else None)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN")
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_inference_runs_in_onednn_and_not_in_blas(mode):
    with mode(), torch.profiler.profile() as profile:
        affine(torch.randn(1, 150, 64), torch.randn(32, 64), torch.randn(32))
    operators = {event.name for event in profile.events()}
    assert "mkldnn::_linear_pointwise" in operators
    assert not operators & {"aten::linear", "aten::addmm", "aten::mm"}


def test_training_has_a_gradient():
    x, weight = torch.randn(13, 5), torch.randn(7, 5, requires_grad=True)
    affine(x, weight).sum().backward()
    torch.testing.assert_close(weight.grad, x.sum(0).expand(7, 5))
