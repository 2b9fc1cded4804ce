import re

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter1d
from scipy.signal import correlate

from planum.core.errors import PlanumError
from planum.functional.rooms import microphone, reverberate
from planum.functional.tdec import Delays
from planum.inversion.augmentation import Augmentation
from planum.inversion.codecs import CODECS, through_codec
from planum.inversion.spectrum_loss import SpectrumLoss, slowed, squared_shift
from planum.studies.simulated.voice import speak, wander


@pytest.fixture(scope="module")
def speech():
    rng = np.random.default_rng(0)
    return speak(wander(rng, 6, 150, 6), rng).astype(np.float32)


def test_the_shift_matches_numpy():
    clean = np.random.default_rng(0).normal(size=(5, 2, 100))
    tracks = np.concatenate([gaussian_filter1d(clean, 1), clean])
    copies = [[row[d : d + 96] for row in each for d in (0, 2, 4)] for each in tracks]
    spectra = np.log([np.linalg.eigvalsh(np.corrcoef(each)) for each in copies]).reshape(2, 5, 6)
    variance = spectra.var(1, ddof=1).mean(0) + 1e-4
    expected = np.mean((spectra[0].mean(0) - spectra[1].mean(0)) ** 2 / variance)
    assert squared_shift(torch.tensor(tracks), Delays(2, 3)).item() == pytest.approx(expected)


def test_a_slowed_sine_has_a_lower_frequency():
    phases = 2 * torch.pi * 5 * torch.arange(200) / 100
    torch.testing.assert_close(
        slowed(phases.sin(), 0.8)[2:], (0.8 * phases).sin()[2:], atol=1e-3, rtol=0
    )


def test_the_tempo_term_counts_only_dynamics_that_are_the_networks_own():
    noise = np.random.default_rng(0).normal(size=(8, 6, 1040))
    features, loss = torch.tensor(gaussian_filter1d(noise, 2)), SpectrumLoss(weight=1, tempo=1)

    def mixing(rows):
        return rows + 0.5 * rows.flip(1)

    def echoing(rows):
        return rows + rows.roll(7, -1)

    assert loss.of_tempo(mixing, features, mixing(features), 0) == pytest.approx(0, abs=1e-9)
    assert loss.of_tempo(echoing, features, echoing(features), 0) > 0.1


@pytest.mark.parametrize(
    "settings",
    [{"weight": -1}, {"tempo": -1}, {"pairs": 1}, {"pair_s": 2}, {"delays_frames": [15]}],
)
def test_an_impossible_loss_is_refused(settings):
    with pytest.raises(PlanumError, match="Expected"):
        SpectrumLoss(**settings)


@pytest.mark.parametrize("term", ["consistency", "tempo"])
def test_a_term_that_would_be_ignored_is_refused(term):
    with pytest.raises(PlanumError, match="Expected a weight above 0"):
        SpectrumLoss(**{term: 1})


@pytest.mark.parametrize("name", CODECS)
def test_a_codec_changes_the_sound_but_not_its_timing(speech, name):
    heard = through_codec(speech, name)
    assert len(heard) == len(speech) and 0.5 < np.corrcoef(heard, speech)[0, 1] < 0.9999
    assert correlate(heard, speech).argmax() == len(speech) - 1


def test_a_microphone_has_the_gains_that_it_is_given():
    impulse = np.eye(1, 1600, 800, dtype=np.float32)[0]
    response = microphone(impulse, np.array([0, 0, 0, 0, 0, 0, -12, -12.0]), 0.01)
    gains_db = 20 * np.log10(np.abs(np.fft.rfft(response)))
    assert gains_db[600] - gains_db[100] == pytest.approx(-12, abs=0.5)
    assert response.argmax() == 800


def test_treble_dies_sooner_in_a_furnished_room():
    impulse = np.eye(1, 8000, dtype=np.float32)[0]
    late = reverberate(impulse, np.random.default_rng(0), 0.5, 0, 0.2)[4000:]
    power = np.abs(np.fft.rfft(late)) ** 2
    assert power[:250].mean() > 10 * power[-500:].mean()


def test_every_effect_at_once_keeps_the_length(speech):
    effects = ("room", "noise", "narrow_band", "furnished", "murmur", "microphone", "codec")
    heard, condition = Augmentation(**dict.fromkeys(effects, 1)).degraded(
        speech, np.random.default_rng(0)
    )
    assert heard.shape == speech.shape and np.isfinite(heard).all() and heard.any()
    assert re.fullmatch(r"room of .* s at .* dB, noise at \d0 dB, narrow band, codec", condition)


def test_a_pause_is_quiet_and_falls_at_the_quietest_moment():
    rng = np.random.default_rng(0)
    speech = rng.normal(size=48_000).astype(np.float32)
    speech[16_000:17_120] *= 0.01  # Frames 100 to 106.
    halting, frames = Augmentation(pauses=1).paused(speech, rng)
    n_held = len(frames) - 300
    assert 10 <= n_held <= 150
    assert frames.tolist() == [*range(103), *[103] * n_held, *range(103, 300)]
    expected = np.insert(speech, 103 * 160, np.zeros(n_held * 160))
    assert (halting - expected).std() < 10 ** (-30 / 20)


def test_a_telephone_leaves_only_its_band():
    noise = np.random.default_rng(0).normal(size=16_000).astype(np.float32)
    call = Augmentation(room=0, noise=0, telephone=1)
    heard, condition = call.degraded(noise, np.random.default_rng(0))
    power = np.abs(np.fft.rfft(heard)) ** 2
    assert condition == "telephone"
    assert power[500:3000].mean() > 5 * power[:100].mean() > 100 * power[4200:].mean()
