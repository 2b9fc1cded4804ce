from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
import torch

import planum
from benchmarks import planted
from benchmarks.toy_studies import train
from planum.core.errors import PlanumError
from planum.core.inputs import TrackLayout
from planum.core.targets import target_of
from planum.encoders.end_to_end import ChannelAttention, ChannelMixing
from planum.encoders.pairs import LagCNN, MatrixCNN
from planum.encoders.track_network import SpectrumMLP
from planum.functional.geometry import TRACT_VARIABLES
from planum.functional.lags import lag_correlations
from planum.inversion.inverter import SpeechInverter
from planum.training.network import Recipe
from planum.training.trainers import Trainers

FORMS = {
    SpectrumMLP: "spectra",
    MatrixCNN: "matrices",
    LagCNN: "lags",
    ChannelAttention: "windows",
    ChannelMixing: "windows",
}
BRIEF = Recipe(epochs=2, batch_size=16)


class Training(NamedTuple):
    layout: TrackLayout
    arrays: list
    labels: np.ndarray


def study(form, generate, targets, n_channels=6):
    """Two samples from each subject. The first half of the subjects train."""
    rng = np.random.default_rng(0)
    x = torch.tensor(np.array([generate(rng, target, 1120, n_channels) for target in targets]))
    x = x.unflatten(-1, (2, 4, 140)).permute(0, 2, 3, 1, 4).flatten(0, 1)
    delays = (1, 3) if form == "matrices" else (3,)
    if form == "lags":
        x = lag_correlations(x, 25)
    elif form != "windows":
        layer = planum.TDECEigenspectrum if form == "spectra" else planum.TDECCorrelation
        x = torch.stack([layer(delay, 9)(x) for delay in delays], 1)
    layout = layout_of(form, tuple(x.shape[1:]), tuple("ABCDEFGHIJKLMNOPQ"[:n_channels]), delays)
    arrays, targets, half = list(x.float().numpy()), np.repeat(targets, 2), len(x) // 2
    return Training(layout, arrays[:half], targets[:half]), arrays[half:], targets[half:]


def layout_of(form, shape, channels, delays=(3,)):
    known = {"form": form, "shape": shape, "channels": channels, "delays_frames": delays}
    return TrackLayout(**known, rate_hz=28, n_delays=9, bands=((0, 0.1),))


def fitted(make, training, device="cpu", **settings):
    torch.manual_seed(0)
    layout, arrays, labels = training
    network = make(layout, target_of(labels).n_outputs, **settings)
    return train(network, arrays, labels, np.arange(len(labels)) // 2, trainers=Trainers(device))


def by_speed(rng, target, n_frames, n_channels):
    return planted.wander(rng, n_frames, [0.95 - 0.15 * target] * n_channels)


@pytest.mark.parametrize("make", [MatrixCNN, LagCNN])
def test_a_cnn_tells_three_coupled_pairs_apart_and_names_them_with_their_lag(make):
    pairs = [(0, 2), (5, 3), (1, 4)]
    generate = partial(planted.coupled_pair, pairs=pairs, lag=6)
    training, arrays, targets = study(FORMS[make], generate, np.arange(24) % 3)
    network = fitted(make, training)
    assert (network.embed(arrays).argmax(1) == targets).mean() >= 0.9
    credit = network.explain(arrays, targets)["pairs"]
    first, second, lag = np.unravel_index(credit.argmax(), credit.shape)
    assert (first, second) in pairs and abs(lag - 6) <= 1


@pytest.mark.parametrize("make", [ChannelAttention, ChannelMixing])
def test_attention_ranks_three_channels_of_seventeen_first(make):
    generate = partial(planted.few_channels, carriers=[2, 7, 11], effect="speed")
    training, arrays, targets = study("windows", generate, np.arange(32) % 2, 17)
    network = fitted(make, training)
    assert (network.embed(arrays).argmax(1) == targets).mean() >= 0.9
    for shares in network.explain(arrays, targets).values():
        assert shares.ndim == 3 or set(np.argsort(shares)[-3:]) == {2, 7, 11}


def test_gradients_through_the_spectrum_alone_move_attention_to_the_effect():
    class Uninformed(ChannelAttention):
        def initialise(self, *labelled):
            pass

    generate = partial(planted.few_channels, carriers=[2, 7, 11], effect="coupling")
    training, _, _ = study("windows", generate, np.arange(64) % 2, 17)
    network = fitted(
        Uninformed,
        training,
        recipe=Recipe(learning_rate=0.1, epochs=12, batch_size=16, patience=None),
    )
    assert set(network.logits.topk(3).indices.tolist()) == {2, 7, 11}


@pytest.mark.parametrize("make", FORMS)
def test_every_head_recovers_a_severity_and_reloads_from_its_state(make):
    severities = np.random.default_rng(0).uniform(0, 3, 32)
    training, arrays, targets = study(FORMS[make], by_speed, severities, 3)
    network = fitted(make, training)
    assert np.corrcoef(network.embed(arrays)[:, 0], targets)[0, 1] > 0.8
    assert network.explain(arrays, targets).get("channels", np.ones(1)).sum() > 0
    copy = make(training.layout, 1, output="embedding").eval()
    copy.restore({name: value.numpy() for name, value in network.state_dict().items()})
    scores = copy.readout(torch.tensor(copy.embed(arrays)))
    np.testing.assert_allclose(scores.detach(), network.embed(arrays), atol=1e-6)


@pytest.mark.parametrize("make", FORMS)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_constant_channels_leave_every_head_finite(make, device):
    def generate(*arguments):
        return by_speed(*arguments) * [[1], [0], [0]]

    training, arrays, targets = study(FORMS[make], generate, np.arange(6) % 3, 3)
    network = fitted(make, training, device, recipe=BRIEF).to(device)
    results = [network.embed(arrays), *network.explain(arrays, targets).values()]
    assert all(np.isfinite(result).all() for result in results)


@pytest.mark.parametrize("make", [ChannelAttention, ChannelMixing])
def test_a_step_through_the_spectrum_changes_the_inverter_and_lowers_the_loss(make):
    torch.manual_seed(0)
    shipped = SpeechInverter.pretrained()
    windows, targets = torch.randn(4, 1, shipped.front_end.n_features, 100), torch.arange(4) % 2
    layout = layout_of("windows", tuple(windows.shape[1:]), TRACT_VARIABLES)
    network = make(layout, 2, inverter_learning_rate=1e-5).train()
    network.readout.reset_parameters()
    network.trainer = Trainers().make(1)
    optimiser = network.configure_optimizers()
    optimiser.param_groups[0]["lr"] = 0  # So that any gain is the inverter's.
    before = torch.nn.functional.cross_entropy(network(windows), targets)
    before.backward()
    optimiser.step()
    assert torch.nn.functional.cross_entropy(network(windows), targets) < before
    assert network.inverter.fingerprint != shipped.fingerprint


@pytest.mark.parametrize(
    ("make", "settings", "message"),
    [
        (SpectrumMLP, {}, "features.form=spectra"),
        (LagCNN, {"output": "logits"}, "scores or embedding"),
        (LagCNN, {"width": 10**9}, "1 to 4096"),
        (LagCNN, {"dilations": [0]}, "whole numbers"),
        (LagCNN, {"dropout": 1.5}, "under 1"),
    ],
)
def test_wrong_settings_are_refused(make, settings, message):
    with pytest.raises(PlanumError, match=message):
        make(layout_of("lags", (2, 2, 9), ("A", "B")), 2, **settings)


def test_whole_turns_are_refused_before_training():
    layout = layout_of("windows", (4, 2, 140), ("A", "B"))
    with pytest.raises(PlanumError, match="whole_turns=false"):
        ChannelAttention(replace(layout, shape=(1, 2, -1)), 2)
