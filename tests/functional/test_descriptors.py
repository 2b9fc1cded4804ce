import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.praat import praat_descriptors
from planum.functional.descriptors import NAMES, descriptors
from planum.studies.simulated.voice import GESTURES, speak, wander

PITCH, INTENSITY = NAMES.index("pitch_hz"), NAMES.index("intensity_db")


def assert_like_praat(waveforms):
    ours = np.concatenate([descriptors(waveform) for waveform in waveforms])
    praat = np.concatenate([praat_descriptors(waveform) for waveform in waveforms])
    # Where a frame's centre falls midway between samples, rounding may move it by one.
    # That is up to a third of the frames, so it reaches most of the deltas.
    gaps = np.abs(ours - praat) / praat.std(0)
    assert np.median(gaps[:, :15], axis=0).max() < 1e-5
    assert np.median(gaps[:, 15:], axis=0).max() < 1e-2
    assert np.delete(gaps[:, :15], PITCH, axis=1).max() < 0.2
    assert np.mean(np.abs(ours - praat)[:, PITCH] < 1) > 0.997


def test_descriptors_of_a_synthetic_voice_are_praats():
    rng = np.random.default_rng(0)
    gestures = wander(rng, len(GESTURES), 500, 5)
    assert_like_praat([speak(gestures, rng, pitch_hz=hertz) for hertz in (95, 180, 330)])


@pytest.mark.parametrize("corpus", ["emodb", "librispeech"])
def test_descriptors_of_real_speech_are_praats(data, corpus):
    files = sorted((data / corpus).rglob("*.flac"))[::25]
    assert_like_praat([soundfile.read(file)[0] for file in files])


def test_a_tone_has_its_pitch_and_its_sound_pressure_level_at_60_frames_a_second():
    values = descriptors(0.1 * np.sin(2 * np.pi * 220 * np.arange(160_000) / 16_000))
    assert values.shape == (598, 45)
    np.testing.assert_allclose(values[:, PITCH], 220, atol=0.05)
    np.testing.assert_allclose(values[2:-2, INTENSITY], 20 * np.log10(0.1 / 2**0.5 / 2e-5), 1e-3)


def test_silence_has_no_pitch_no_intensity_and_no_spectral_shape():
    np.testing.assert_allclose(descriptors(np.zeros(8000)), 0, atol=1e-6)


@given(st.integers(0, 3000), st.sampled_from([0, 1e-20, 1e-3, 50]), st.sampled_from([0, 0.5]))
def test_any_sound_gives_finite_frames(n_samples, gain, offset):
    values = descriptors(offset + gain * np.random.default_rng(0).normal(size=n_samples))
    assert len(values) >= 2
    assert np.isfinite(values).all()
