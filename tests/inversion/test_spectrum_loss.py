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
from planum.inversion.spectrum_loss import SpectrumLoss, squared_shift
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


@pytest.mark.parametrize(
    "settings", [{"weight": -1}, {"pairs": 1}, {"pair_s": 2}, {"delays_frames": [15]}]
)
def test_an_impossible_loss_is_refused(settings):
    with pytest.raises(PlanumError, match="Expected"):
        SpectrumLoss(**settings)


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


def test_a_telephone_leaves_only_its_band():
    noise = np.random.default_rng(0).normal(size=16_000).astype(np.float32)
    call = Augmentation(room=0, noise=0, telephone=1)
    heard, condition = call.degraded(noise, np.random.default_rng(0))
    power = np.abs(np.fft.rfft(heard)) ** 2
    assert condition == "telephone"
    assert power[500:3000].mean() > 5 * power[:100].mean() > 100 * power[4200:].mean()
