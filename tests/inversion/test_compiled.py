"""The kernels against the same modules in torch, which is the path taken with gradients."""

import numpy as np
import pytest
import torch

from planum.inversion import compiled
from planum.inversion.front_ends import LogMel
from planum.inversion.inverter import SpeechInverter
from planum.inversion.networks import TractNetwork


@pytest.mark.parametrize("n_samples", [160, 479, 2560, 2721, 130_001])
@pytest.mark.parametrize("n_bands", [8, 64, 96])
def test_band_power_matches_torchs_transform(n_samples, n_bands):
    waveform = torch.randn(2 * n_samples, generator=torch.Generator().manual_seed(0))[::2]
    expected = LogMel(n_bands)(waveform)
    with torch.no_grad():
        assert compiled.serves(waveform)
        torch.testing.assert_close(LogMel(n_bands)(waveform), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("level", [0, 1e-12, 1, 1e12])
def test_normalised_bands_match_numpy(level):
    rng = np.random.default_rng(0)
    powers = [np.float32(level * rng.lognormal(0, 4, (8, n_frames))) for n_frames in (37, 1, 200)]
    whole = np.hstack(powers).astype(float)
    logs = 0.4 * np.log(whole + 1e-5 * whole.mean() + 1e-20)
    with torch.no_grad():
        LogMel(8).normalise([torch.from_numpy(each.T) for each in powers])
    np.testing.assert_allclose(np.hstack(powers), logs - logs.mean(1, keepdims=True), atol=5e-6)


@pytest.mark.parametrize("seed", range(24))
def test_a_network_of_any_shape_matches_torch(seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    n_features, n_channels, width = rng.integers(3, 40, 3).tolist()
    dilations = rng.integers(1, 40, 7 * (seed % 2)).tolist()
    network = TractNetwork(n_features, n_channels, width, dilations, 1 + 2 * (seed % 5)).eval()
    for norm in network.norms:  # Large enough to reach both tails of the activation.
        torch.nn.init.normal_(norm.weight, std=1 + seed)
        torch.nn.init.normal_(norm.bias)
    features = torch.randn(2, n_features, [1, 2, 3, 63, 64, 65, 128, 301][seed // 3])
    expected = network(features)
    with torch.no_grad():
        assert network.kernel(features)
        torch.testing.assert_close(network(features), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_threads_change_no_track(mode):
    inverter, before = SpeechInverter.pretrained(), torch.get_num_threads()
    turns = [np.random.default_rng(size).normal(size=size) for size in (400_000, 0, 9_000)]
    found = []
    for count in (1, 3):
        torch.set_num_threads(count)
        with mode():
            found.append(inverter.invert_together(turns, 16_000))
    torch.set_num_threads(before)
    torch.testing.assert_close(*found, rtol=0, atol=1e-4)
