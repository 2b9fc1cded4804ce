import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
import torch
from safetensors.numpy import load_file
from scipy.signal import welch

from planum.core.errors import PlanumError
from planum.core.resources import shipped
from planum.inversion import compiled, encoder_front_end
from planum.inversion.corpus import ParallelSpeech
from planum.inversion.front_ends import HtkMfcc, LogMel
from planum.inversion.inverter import InverterChoice, SpeechInverter
from planum.inversion.networks import PublishedNetwork, TractNetwork
from planum.storage import models
from planum.storage.models import read_description, read_model
from planum.studies.simulated.voice import speak, wander

#: One frame of `speech`, from planum 0.1.
RELEASED_TRACKS = {
    "first": [0.2919, -0.2583, -0.7333, -0.6736, -0.5987, -0.7873],
    "distilled": [0.0287, -0.2019, -0.689, -0.2104, -0.1491, -0.6342],
}


@pytest.fixture(scope="module")
def inverter():
    return SpeechInverter.pretrained()


@pytest.fixture(scope="module")
def speech():
    rng = np.random.default_rng(0)
    return speak(wander(rng, 6, 500, 6), rng)


@pytest.fixture(scope="module")
def published(data):
    return InverterChoice("published", next(data.glob("sivaraman2016/*.pkl"))).load()


def correlations(first, second):
    n = min(first.shape[1], second.shape[1])
    pairs = zip(first[:6, :n], second[:6, :n], strict=True)
    return np.array([np.corrcoef(a, b)[0, 1] for a, b in pairs])


def test_the_published_network_matches_an_independent_implementation(data, published):
    expected = pd.read_csv(data / "sivaraman2016/sample_tvs.csv")[list(published.channels)]
    tracks = published.invert(*soundfile.read(data / "sivaraman2016/sample.wav")).numpy()
    assert correlations(tracks, expected.to_numpy().T).min() >= 0.99
    np.testing.assert_allclose(tracks.std(1), expected.std(), rtol=0.05)


def test_the_default_follows_real_mouths_more_closely_than_the_published_network(
    data, workspace, inverter, published
):
    query = "subject != 'CXYF' and text == '03'"
    corpus = ParallelSpeech(manifest=data / "stem_e2va/manifest.csv", query=query).load(workspace)
    sounds = [soundfile.read(path) for path in corpus.table["audio"]]
    ours, theirs = (
        np.mean(
            [
                correlations(model.invert(*sound).numpy(), tracks[:, :-3])
                for sound, tracks in zip(sounds, corpus.targets, strict=True)
            ]
        )
        for model in (inverter, published)
    )
    assert ours > theirs + 0.08


@pytest.mark.parametrize("n_samples", [0, 159, 160, 481, 16_000])
def test_there_is_a_frame_for_each_whole_10_ms(inverter, speech, n_samples):
    assert inverter.channels[:6] == ("LA", "LP", "TTCD", "TTCL", "TBCD", "TBCL")
    for waveform in (speech[:n_samples], torch.zeros(n_samples)):
        tracks = inverter.invert(waveform, 16_000)
        assert tracks.shape == (9, n_samples // 160) and tracks.isfinite().all()


def test_chunks_leave_no_seams(inverter, speech):
    (features,) = inverter.features([np.tile(speech, 9)[:-160]], 16_000)
    torch.testing.assert_close(
        inverter.tracks(features), inverter(features[None])[0], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("design", [(LogMel, TractNetwork), (HtkMfcc, PublishedNetwork)])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_turn_in_a_padded_batch_gets_the_tracks_that_it_would_alone(design, device, monkeypatch):
    torch.manual_seed(0)
    inverter = SpeechInverter(*map(partial, design), ["LA", "LP"]).eval().to(device)
    monkeypatch.setattr(compiled, "serves", lambda x: False)
    turns = [torch.randn(160 * n_frames) for n_frames in (90, 1, 0, 301, 2, 4200, 77, 300)]
    batches = []
    hook = inverter.network.register_forward_hook(lambda _, given, found: batches.append(found))
    together = inverter.invert_together(turns, 16_000)
    hook.remove()
    assert len(batches) <= 5, "seven turns make nine chunks"
    for features, tracks in zip(inverter.features(turns, 16_000), together, strict=True):
        expected = inverter(features[None])[0] if features.numel() else features[:2]
        torch.testing.assert_close(tracks, expected, atol=1e-4, rtol=0)


def test_gain_and_sample_rate_do_not_matter(inverter, speech):
    tracks = inverter.invert(speech, 16_000)
    torch.testing.assert_close(inverter.invert(speech * 3e4, 16_000), tracks, atol=1e-3, rtol=0)
    other = inverter.invert(soxr.resample(speech, 16_000, 44_100), 44_100)
    assert correlations(other.numpy(), tracks.numpy()).min() > 0.99


def test_turns_are_normalised_together(inverter, speech):
    loud, quiet = inverter.features(iter([speech, speech / 4]), 16_000)
    assert torch.cat([loud, quiet], 1).mean(1).abs().max() < 1e-4
    assert loud.mean() > quiet.mean() + 0.5


def test_the_50_hz_steps_leave_no_image_in_the_tracks(inverter, speech):
    hertz, power = welch(inverter.invert(speech, 16_000).numpy()[:, 20:-20], 100, nperseg=128)
    assert (power[:, hertz > 27].sum(1) < 1e-7 * power.sum(1)).all()


def test_a_saved_model_is_the_same_model(inverter, speech, tmp_path):
    inverter.save(tmp_path)
    state = torch.random.get_rng_state()
    again = InverterChoice(path=tmp_path).load()
    assert torch.equal(torch.random.get_rng_state(), state)
    assert again.fingerprint == inverter.fingerprint
    assert torch.equal(again.invert(speech, 16_000), inverter.invert(speech, 16_000))
    again.network.head.bias.data[0] += 1
    assert again.fingerprint != inverter.fingerprint


def test_a_copy_for_fine_tuning_keeps_the_channels_that_it_shares(inverter, speech):
    tracks = inverter.with_channels(["TTCD", "VEL", "LA"]).invert(speech, 16_000)
    torch.testing.assert_close(tracks[[0, 2]], inverter.invert(speech, 16_000)[[2, 0]])
    assert not tracks[1].any()


@pytest.mark.parametrize("name", ["first", "distilled", "whisper"])
def test_a_shipped_inverter_of_format_1_is_read_with_the_weights_in_its_file(name):
    folder = shipped("checkpoints") / name
    assert read_description(folder)["format"] == 1
    np.testing.assert_equal(
        read_model(folder, "inverter")["weights"], load_file(folder / "model.safetensors")
    )


@pytest.mark.parametrize("name", ["first", "distilled"])
def test_a_shipped_inverter_gives_the_tracks_that_it_gave_when_released(name, speech):
    tracks = SpeechInverter.pretrained(name).invert(speech, 16_000)
    np.testing.assert_allclose(tracks[:6, 250], RELEASED_TRACKS[name], atol=2e-3)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("format", "has format 2000"),
        ("width", "is not a whole inverter"),
        ("weights", "is not a whole model"),
    ],
)
def test_a_damaged_model_is_refused(inverter, tmp_path, fault, message):
    inverter.save(tmp_path)
    stored = json.loads((tmp_path / "model.json").read_text())
    if fault == "weights":
        (tmp_path / "model.safetensors").write_bytes(b"cut")
    (stored["model"]["network"] if fault == "width" else stored)[fault] = 2000
    stored["checksum"] = models.checksum(stored["model"])
    (tmp_path / "model.json").write_text(json.dumps(stored))
    with pytest.raises(PlanumError, match=message):
        SpeechInverter.load(tmp_path)


@pytest.mark.parametrize(
    ("waveform", "rate_hz", "message"),
    [
        (np.zeros((2, 999)), 16_000, "one channel"),
        (np.full(999, np.nan), 16_000, "NaN"),
        (np.zeros(999), 16, "in Hz"),
    ],
)
def test_impossible_sound_is_refused(inverter, waveform, rate_hz, message):
    with pytest.raises(PlanumError, match=message):
        inverter.invert(waveform, rate_hz)


def test_an_encoders_chunks_are_put_back_in_their_places(tmp_path, monkeypatch):
    def encoder(waveform):
        return torch.nn.functional.pad(waveform, (0, -len(waveform) % 320)).view(1, -1, 320)[
            [0, 0], :, :8
        ]

    (tmp_path / "config.json").write_text('{"hidden_size": 8}')
    monkeypatch.setattr(encoder_front_end, "find_model", lambda model: tmp_path)
    monkeypatch.setattr(encoder_front_end, "_encoder", lambda *settings: encoder)
    front_end = partial(encoder_front_end.EncoderLayers, layers=[1])
    inverter = SpeechInverter(front_end, partial(TractNetwork), ["LA"])
    waveform = torch.randn(16_000 * 31 + 170)
    expected = torch.nn.functional.layer_norm(encoder(waveform)[1], (8,)).repeat_interleave(2, 0)
    torch.testing.assert_close(inverter.front_end(waveform), expected[:3101])
    assert not [name for name in inverter.state_dict() if name.startswith("front_end")]


@pytest.mark.cuda
def test_cuda_gives_the_cpus_tracks(inverter, speech):
    tracks = SpeechInverter.pretrained().cuda().invert(speech, 16_000)
    torch.testing.assert_close(tracks.cpu(), inverter.invert(speech, 16_000), atol=2e-3, rtol=0)
