import wave

import av
import numpy as np
import pytest
import soundfile
import soxr

from planum.core.errors import PlanumError
from planum.io.audio import audio_info, levels, read_audio, read_spans


def sweep(rate_hz, duration_s=3.0):
    times_s = np.arange(round(duration_s * rate_hz)) / rate_hz
    return (0.5 * np.sin(2 * np.pi * (200 + 10 * times_s) * times_s)).astype(np.float32)


def write_two_microphones(path, rate_hz):
    """The sweep on the right, and silence on the left. An MP4 also gets a picture."""
    sound = np.stack([0 * sweep(rate_hz), sweep(rate_hz)])
    if path.suffix not in (".m4a", ".mp4", ".mov"):
        return soundfile.write(path, sound.T, rate_hz)
    with av.open(path, "w") as container:
        picture = path.suffix == ".mp4" and container.add_stream("mpeg4", 25, width=16, height=16)
        stream = container.add_stream("aac", rate_hz, layout="stereo")
        if picture:
            image = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            container.mux(picture.encode(image) + picture.encode(None))
        frame = av.AudioFrame.from_ndarray(sound, "fltp", "stereo")
        frame.rate, frame.pts = rate_hz, 0
        container.mux(stream.encode(frame) + stream.encode(None))


@pytest.mark.parametrize(
    ("name", "rate_hz"),
    [
        ("a.wav", 8000),
        ("a.WAV", 96000),
        ("a.flac", 22050),
        ("a.ogg", 44100),
        ("a.mp3", 44100),
        ("a.m4a", 32000),
        ("a.mp4", 48000),
        ("a.mov", 44100),
    ],
)
def test_every_format_gives_the_chosen_channel_on_time(tmp_path, name, rate_hz):
    write_two_microphones(path := tmp_path / name, rate_hz)
    assert audio_info(path) == (rate_hz, 2, pytest.approx(3, abs=0.03))
    right = read_audio(path, 16000, channel=2)
    assert right.dtype == np.float32
    # One sample late would be an error of 0.03.
    assert np.std((right[:48000] - sweep(16000))[1000:-1000]) < 0.015
    left = read_audio(path, 16000, channel="left")
    assert np.std(left) < 0.015
    assert np.allclose(read_audio(path, 16000), (left + right) / 2, atol=1e-5)

    spans_s = [(2.0, 2.5), (0.0, 0.3), (0.71234, 1.9), (2.9, 9.0), (5.0, 6.0)]
    for (start, stop), span in zip(
        spans_s, read_spans(path, spans_s, 16000, channel="2"), strict=True
    ):
        np.testing.assert_allclose(
            span, right[round(start * 16000) : round(stop * 16000)], atol=2e-3
        )


def test_a_long_recording_is_resampled_without_seams(tmp_path):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 11025 * 65).astype(np.float32)
    soundfile.write(tmp_path / "a.wav", noise, 11025, "FLOAT")
    expected = soxr.resample(noise, 11025, 8000)
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav", 8000), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.m4a"])
def test_a_file_cut_short_is_refused(tmp_path, name):
    write_two_microphones(path := tmp_path / name, 16000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(PlanumError, match=name):
        read_audio(path, 16000)


@pytest.mark.parametrize(
    ("sound", "rate_hz", "channel", "cause"),
    [
        (np.zeros((99, 2)), 8000, 0, "no channel 0: it has 2, counted from 1"),
        (np.zeros(99), 8000, "right", "no channel right: it has 1"),
        (np.outer(sweep(8000), [1, -1]), 8000, None, "channels cancel"),
        (np.full(99, np.nan), 8000, None, "NaN"),
        (np.zeros(0), 8000, None, "no samples"),
        (np.zeros(99), 100, None, "sampled at 100 Hz"),
        (np.zeros(99), 2_000_000, None, "the limit is 384,000"),
    ],
)
def test_unusable_sound_is_refused(tmp_path, sound, rate_hz, channel, cause):
    soundfile.write(tmp_path / "a.wav", sound, rate_hz, "FLOAT")
    with pytest.raises(PlanumError, match=cause):
        read_audio(tmp_path / "a.wav", 16000, channel=channel)


def test_a_header_that_claims_months_of_sound_is_refused(tmp_path):
    write_two_microphones(path := tmp_path / "a.flac", 8000)
    content = path.read_bytes()
    path.write_bytes(content[:21] + b"\xff" * 5 + content[26:])  # STREAMINFO's count of samples.
    with pytest.raises(PlanumError, match="hours, and the limit is 12"):
        audio_info(path)


def test_levels_count_silence_and_clipping_but_not_zero_crossings():
    waveform = np.concatenate([sweep(16000)[:16000], np.zeros(1600), -np.ones(7)])
    assert levels(waveform).tolist() == [[17607, 1600, 7]]
    assert levels(waveform, 16800).tolist() == [[16800, 800, 0], [807, 800, 7]]
    assert levels(np.zeros(0)).shape == (0, 3)


@pytest.mark.parametrize("name", ["rttm/sample.wav", "ag501/0023.wav", "xrmb/jw11_tp005.wav"])
def test_real_recordings_match_the_standard_library(data, name):
    with wave.open(str(path := data / "formats" / name)) as file:
        rate_hz, samples = file.getframerate(), np.frombuffer(file.readframes(-1), "<i2")
    assert np.array_equal(read_audio(path, rate_hz), samples / 32768)


def test_a_sphere_file_called_wav_is_read(data):
    path = data / "formats/mocha/fsew0_001.wav"
    samples = np.frombuffer(path.read_bytes()[-2 * 35495 :], "<i2")
    assert np.array_equal(read_audio(path, 16000), samples / 32768)


def test_speech_is_found_where_the_reference_has_it(data, tmp_path):
    from planum.io.vad import speech_spans

    sound, rate_hz = soundfile.read(data / "formats/rttm/sample.wav")  # Speech from 6.69 s on.
    soundfile.write(tmp_path / "a.wav", np.tile(sound, 3), rate_hz)
    expected = [(6.69, 30), (36.69, 60), (66.69, 90)]
    np.testing.assert_allclose(speech_spans(tmp_path / "a.wav"), expected, atol=0.2)


def test_silence_holds_no_speech_and_torch_keeps_its_threads(tmp_path):
    import torch

    from planum.io.vad import speech_spans

    threads = torch.get_num_threads()
    soundfile.write(tmp_path / "a.wav", np.zeros(100), 8000)
    assert speech_spans(tmp_path / "a.wav").shape == (0, 2)
    assert torch.get_num_threads() == threads
