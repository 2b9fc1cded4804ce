from concurrent.futures import ThreadPoolExecutor

import numpy as np
import parselmouth
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call

from planum.functional.descriptors import NAMES, descriptors
from planum.studies.simulated.voice import GESTURES, speak, wander

PITCH, INTENSITY = NAMES.index("pitch_hz"), NAMES.index("intensity_db")


def voice(pitch_hz):
    rng = np.random.default_rng(0)
    return speak(wander(rng, len(GESTURES), 200, 5), rng, pitch_hz=pitch_hz)


def frame_times_s(n_frames, n_samples):
    """60 frames a second, centred in the sound."""
    return n_samples / 16_000 / 2 + (np.arange(n_frames) - (n_frames - 1) / 2) / 60


def assert_praats_values_at_the_frames_times(waveform):
    values = descriptors(waveform)
    times_s = frame_times_s(len(values), len(waveform))
    sound = parselmouth.Sound(waveform, 16_000)
    pitch, intensity = sound.to_pitch(1 / 60), sound.to_intensity(time_step=0.001)
    hertz = np.nan_to_num([pitch.get_value_at_time(time_s) for time_s in times_s])
    assert np.mean(np.abs(values[:, PITCH] - hertz) < 1) > 0.98
    level_db = np.clip([intensity.get_value(time_s) for time_s in times_s[2:-2]], 0, None)
    # Interpolation is off by more where a loud onset enters the window of a quiet frame.
    assert np.quantile(np.abs(values[2:-2, INTENSITY] - level_db), 0.95) < 0.2
    for frame in range(0, len(values), 7):
        # One window's length of sound, so Praat's only frame lies at this time.
        start = round(times_s[frame] * 16_000) - 240
        alone = parselmouth.Sound(waveform[start : start + 480], 16_000).to_mfcc(13)
        mfccs = [call(alone, "Get value in frame", 1, order) for order in range(1, 14)]
        assert np.linalg.norm(values[frame, :13] - mfccs) < 0.03 * np.linalg.norm(mfccs)


@pytest.mark.parametrize("pitch_hz", [95, 330])
def test_a_synthetic_voice_has_praats_values_at_the_frames_times(pitch_hz):
    assert_praats_values_at_the_frames_times(voice(pitch_hz)[:30_001])


@pytest.mark.parametrize("corpus", ["emodb", "librispeech"])
def test_real_speech_has_praats_values_at_the_frames_times(data, corpus):
    for file in sorted((data / corpus).rglob("*.flac"))[:3]:
        assert_praats_values_at_the_frames_times(soundfile.read(file)[0])


def test_a_tone_has_its_pitch_and_its_sound_pressure_level_at_60_frames_a_second():
    values = descriptors(0.1 * np.sin(2 * np.pi * 220 * np.arange(160_000) / 16_000))
    assert (values.shape, values.dtype) == ((598, 45), np.float32)
    np.testing.assert_allclose(values[:, PITCH], 220, atol=0.05)
    np.testing.assert_allclose(values[2:-2, INTENSITY], 20 * np.log10(0.1 / 2**0.5 / 2e-5), 1e-3)


def test_a_glide_of_minutes_keeps_its_time_and_its_slope_is_the_delta():
    # 1 Hz a second from 100 Hz. The last window fits exactly, where rounding could drop a frame.
    times_s = (np.arange(120 * 16_000 + 640) + 0.5) / 16_000
    values = descriptors(0.1 * np.sin(2 * np.pi * (100 * times_s + times_s**2 / 2)))
    assert len(values) == 120 * 60 + 1
    expected_hz = 100 + frame_times_s(len(values), len(times_s))
    np.testing.assert_allclose(values[:, PITCH], expected_hz, atol=0.05)
    assert values[:, NAMES.index("pitch_hz_delta")].mean() == pytest.approx(1 / 60, rel=1e-2)
    assert values[:, NAMES.index("pitch_hz_delta2")].mean() == pytest.approx(0, abs=1e-4)


def test_silence_has_no_pitch_no_intensity_and_no_spectral_shape():
    np.testing.assert_allclose(descriptors(np.zeros(8000)), 0, atol=1e-6)


@pytest.mark.parametrize("n_samples", [0, 1, 639, 640, 906, 907, 1173])
def test_the_shortest_sounds_give_two_frames(n_samples):
    assert descriptors(np.ones(n_samples, np.float32)).shape == (2, 45)


@given(st.integers(0, 3000), st.sampled_from([0, 1e-20, 1e-3, 50]), st.sampled_from([0, 0.5]))
def test_any_sound_gives_finite_frames(n_samples, gain, offset):
    values = descriptors(offset + gain * np.random.default_rng(0).normal(size=n_samples))
    assert len(values) >= 2
    assert np.isfinite(values).all()


def test_threads_change_no_value():
    waveforms = [voice(pitch_hz) for pitch_hz in (95, 140, 210, 330)]
    serial = [descriptors(waveform) for waveform in waveforms]
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(descriptors, waveforms * 8)), serial * 8)
