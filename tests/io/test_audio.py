import sys
import warnings
import wave

import av
import numpy as np
import pytest
import soundfile
import soxr

from planum.core.errors import PlanumError
from planum.functional.levels import levels
from planum.io import vad
from planum.io.audio import audio_info, read_audio, read_spans
from planum.io.notes import noting
from planum.io.video import picture_times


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


def write_media(path, container_format, codec, sounds, rate_hz, starts_s=(0, None), **options):
    """A mono track for each sound. ``starts_s`` are those of the sound and of any pictures."""
    with av.open(str(path), "w", container_format, container_options=options) as container:
        streams = [container.add_stream(codec, rate_hz, layout="mono") for _ in sounds]
        if starts_s[1] is not None:
            picture = container.add_stream("mpeg4", 25, width=16, height=16)
            for number in range(round(25 * starts_s[1]), 100):
                image = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
                image.pts = number
                container.mux(picture.encode(image))
            container.mux(picture.encode(None))
        for stream, sound in zip(streams, sounds, strict=True):
            if codec in ("aac", "wmav2", "libopus", "libmp3lame"):
                stream.codec_context.bit_rate = 96_000
            for start in range(0, len(sound), 4000):
                frame = av.AudioFrame.from_ndarray(
                    sound[None, start : start + 4000], "fltp", "mono"
                )
                frame.rate, frame.pts = rate_hz, round(starts_s[0] * rate_hz) + start
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))


def beep(rate_hz, at_s=1.0, duration_s=4):
    times_s = np.arange(duration_s * rate_hz) / rate_hz - at_s
    return (0.5 * np.sin(2000 * np.pi * times_s) * (abs(times_s - 0.1) < 0.1)).astype(np.float32)


def beep_s(path, **choice):
    return np.argmax(abs(read_audio(path, 16000, **choice)) > 0.25) / 16000


LOSSLESS = [
    *(("wav", f"pcm_{kind}") for kind in ("s16le", "s24le", "s32le", "f32le", "f64le")),
    *(("w64", "pcm_s16le"), ("aiff", "pcm_s16be"), ("au", "pcm_s24be"), ("caf", "pcm_s16le")),
    *(("flac", "flac"), ("ogg", "flac"), ("mov", "alac"), ("avi", "pcm_s16le")),
]
LOSSY = [
    *(("mp3", "libmp3lame"), ("mp4", "aac"), ("ogg", "libopus"), ("webm", "libopus")),
    *(("matroska", "aac"), ("wav", "pcm_mulaw"), ("wav", "adpcm_ima_wav"), ("avi", "libmp3lame")),
]


@pytest.mark.parametrize(("form", "codec"), LOSSLESS)
def test_one_sound_gives_the_same_samples_in_every_lossless_form(tmp_path, form, codec):
    rng = np.random.default_rng(list(f"{form}{codec}".encode()))
    rate_hz = int(rng.choice([8000, 16000, 22050]))
    sound = (rng.integers(-9000, 9000, rng.integers(11, 14) * rate_hz + 8) / 2**15).astype("f4")
    write_media(path := tmp_path / "misnamed.mp3", form, codec, [sound], rate_hz)
    assert np.array_equal(np.trim_zeros(read_audio(path, rate_hz), "b"), sound)
    spans = np.sort(rng.integers(0, len(sound), (12, 2)))
    for (start, stop), span in zip(spans, read_spans(path, spans / rate_hz, rate_hz), strict=True):
        assert np.array_equal(span, sound[start:stop])


@pytest.mark.parametrize(("form", "codec"), [*LOSSY, ("adts", "aac"), ("asf", "wmav2")])
def test_lossy_sound_is_read_by_its_content_and_on_time(tmp_path, form, codec):
    write_media(path := tmp_path / "misnamed.wav", form, codec, [beep(48000, 11, 13)], 48000)
    delay_s = (
        0.05 if form in ("adts", "asf", "avi", "matroska") else 0.002
    )  # These state no lead-in.
    assert audio_info(path).duration_s == pytest.approx(13, abs=0.1)
    assert beep_s(path) == pytest.approx(11, abs=delay_s)
    (span,) = read_spans(path, [(10, 12)], 16000)
    assert np.argmax(abs(span) > 0.25) / 16000 == pytest.approx(1, abs=delay_s)


@pytest.mark.parametrize(("form", "codec"), [*LOSSLESS, *LOSSY, ("asf", "wmav2"), ("rf64", "")])
def test_a_file_cut_short_is_refused(tmp_path, form, codec):
    path, sound = tmp_path / "cut", np.random.default_rng(0).uniform(-0.3, 0.3, 64000).astype("f4")
    if codec:
        options = {"movflags": "faststart"} if form == "mp4" else {}
        write_media(path, form, codec, [sound], 16000, **options)
    else:
        soundfile.write(path, sound, 16000, format="RF64")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(PlanumError, match=r"cut.*(cut short|is whole)"):
        read_audio(path, 16000)


@pytest.mark.parametrize("stated", [0, 6000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_whose_header_is_unfinished_is_read_whole(tmp_path, stated):
    soundfile.write(path := tmp_path / "a.wav", sweep(8000), 8000)
    whole, content = read_audio(path, 8000), path.read_bytes()
    path.write_bytes(content[:40] + stated.to_bytes(4, "little") + content[44:])
    with noting() as notes:
        assert np.array_equal(read_audio(path, 8000), whole)
    assert len(notes) == (stated < len(content))


def test_tags_after_a_wav_s_sound_are_not_sound(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", sweep(8000), 8000)
    path.write_bytes(path.read_bytes() + b"iXML" + (9000).to_bytes(4, "little") + b"x" * 9000)
    assert audio_info(path).duration_s == 3


def test_a_tag_that_is_not_utf_8_does_not_stop_the_reading(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "a.flac", "w", 8000, 1) as file:
        file.title = "cafe"
        file.write(sweep(8000))
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    assert audio_info(path).duration_s == 3


def test_a_piped_flac_and_a_telephone_wav_are_read(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", beep(8000), 8000)
    content = path.read_bytes()
    path.write_bytes(content[:22] + bytes(4) + content[26:])  # STREAMINFO's count of samples.
    soundfile.write(tmp_path / "gsm.wav", beep(8000), 8000, "GSM610")
    for each in (path, tmp_path / "gsm.wav"):
        assert (audio_info(each).duration_s, beep_s(each)) == pytest.approx((4, 1), abs=0.01)


def test_joined_mp3s_are_read_to_their_end(tmp_path):
    write_media(path := tmp_path / "a.mp3", "mp3", "libmp3lame", [beep(16000)], 16000)
    path.write_bytes(2 * path.read_bytes())
    sound = read_audio(path, 16000)
    assert len(sound) / 16000 == pytest.approx(8.1, abs=0.15)
    assert abs(sound[5 * 16000 :]).max() > 0.4


def noisy_file(path, form, codec, rate_hz, at_s, duration_s, **settings):
    noise = np.random.default_rng(0).normal(0, 0.01, duration_s * rate_hz).astype("f4")
    write_media(path, form, codec, [beep(rate_hz, at_s, duration_s) + noise], rate_hz, **settings)
    return path.read_bytes()


JOINABLE = [
    *(("wav", "pcm_s24le"), ("aiff", "pcm_s16be"), ("flac", "flac"), ("mp4", "aac")),
    *(("ogg", "libopus"), ("webm", "libopus"), ("mpegts", "aac"), ("asf", "wmav2")),
]


@pytest.mark.parametrize("first", JOINABLE)
def test_no_sound_after_a_file_s_own_is_ignored(tmp_path, first):
    content = noisy_file(path := tmp_path / "joined", *first, 48000, 1, 2)
    for second in {first, JOINABLE[0], ("mp3", "libmp3lame"), ("adts", "aac")}:
        path.write_bytes(content + noisy_file(path, *second, 48000, 2, 3))
        with pytest.raises(PlanumError, match=r"joined end to end|cut short or damaged"):
            audio_info(path)


def test_joined_videos_give_no_times_of_pictures(tmp_path):
    content = noisy_file(path := tmp_path / "a.ts", "mpegts", "aac", 48000, 1, 4, starts_s=(0, 0))
    path.write_bytes(2 * content)
    with pytest.raises(PlanumError, match="joined end to end"):
        picture_times(path)


@pytest.mark.parametrize(("form", "codec"), [("adts", "aac"), ("mp3", "libmp3lame")])
def test_a_stretch_missing_from_a_bare_stream_is_refused(tmp_path, form, codec):
    content = noisy_file(path := tmp_path / "a", form, codec, 48000, 3, 4, write_xing="0")
    path.write_bytes(content[:10_000] + content[25_000:])
    with pytest.raises(PlanumError, match=r"damaged at 0\.\d s, and has no timestamps"):
        read_audio(path, 16000)


@pytest.mark.parametrize("zeros", [(0.5, 1), (0.3, 0.6)])
@pytest.mark.parametrize(
    ("form", "codec"),
    [
        ("mp3", "libmp3lame"),
        ("adts", "aac"),
        ("ogg", "libopus"),
        ("mpegts", "aac"),
        ("flac", "flac"),
    ],
)
def test_zeros_from_a_failed_copy_are_refused_or_keep_the_clock(tmp_path, form, codec, zeros):
    content = noisy_file(path := tmp_path / "a", form, codec, 48000, 3.5, 4)
    start, stop = (round(share * len(content)) for share in zeros)
    path.write_bytes(content[:start] + bytes(stop - start) + content[stop:])
    if form in ("mpegts", "flac") and stop < len(content):  # Their packets carry their times.
        with noting() as notes:
            assert beep_s(path) == pytest.approx(3.5, abs=0.05)
        assert "it has dropouts, which were read as silence" in notes
    else:
        with pytest.raises(PlanumError, match=r"damaged|cut short"):
            read_audio(path, 16000)


@pytest.mark.parametrize(("form", "codec"), [*LOSSY, ("flac", "flac"), ("asf", "wmav2")])
def test_digital_silence_is_not_damage(tmp_path, form, codec):
    write_media(path := tmp_path / "a", form, codec, [beep(48000, 0.1, 3)], 48000)
    with noting() as notes:
        assert len(read_audio(path, 8000)) == pytest.approx(24000, abs=1000)
    assert notes == []


def test_one_bad_packet_in_an_mp3_that_states_its_length_is_passed_over(tmp_path):
    content = noisy_file(path := tmp_path / "a.mp3", "mp3", "libmp3lame", 48000, 3, 4)
    at = content.index(b"\xff\xfb", 10_000)  # A frame's header.
    path.write_bytes(content[:at] + b"lost" + content[at + 4 :])
    with noting() as notes:
        assert beep_s(path) == pytest.approx(3, abs=0.03)
    assert notes == ["a moment that cannot be decoded was read as silence"]


def test_a_damaged_frame_of_flac_makes_no_noise(tmp_path):
    content = noisy_file(path := tmp_path / "a.flac", "flac", "flac", 16000, 3, 4)
    for at in range(12_000, 30_000, 3000):
        path.write_bytes(content[:at] + bytes(200) + content[at + 200 :])
        assert beep_s(path) == pytest.approx(3, abs=0.2)  # FFmpeg may drop a frame or two.


def test_an_ogg_with_a_hole_is_refused(tmp_path):
    content = noisy_file(path := tmp_path / "a.ogg", "ogg", "libopus", 16000, 7, 8)
    for start in range(5000, 60_000, 5000):
        path.write_bytes(content[:start] + bytes(20_000) + content[start + 20_000 :])
        with pytest.raises(PlanumError, match="damaged"):
            read_audio(path, 16000)


def test_a_wma_is_read_whole_or_refused(tmp_path):
    write_media(path := tmp_path / "a.wma", "asf", "wmav2", [beep(44100)], 44100)
    assert beep_s(path) == pytest.approx(1, abs=0.13)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(PlanumError, match="cut short"):
        read_audio(path, 16000)


def test_one_of_two_sound_tracks_must_be_chosen(tmp_path):
    write_media(path := tmp_path / "a.mp4", "mp4", "aac", [beep(16000), beep(16000, 2)], 16000)
    with pytest.raises(PlanumError, match=r"2 sound tracks.*channel column"):
        read_audio(path, 16000)
    found = [beep_s(path, channel=choice) for choice in ("track1", 2, "Track 2")]
    assert found == pytest.approx([1, 2, 2], abs=0.002)


@pytest.mark.parametrize("form", ["mov", "matroska"])
@pytest.mark.parametrize("starts_s", [(0, 0), (1.5, 0), (0, 0.6), (2.2, 2)])
def test_a_video_s_sound_is_on_the_clock_of_its_first_picture(tmp_path, form, starts_s):
    write_media(path := tmp_path / "a.video", form, "pcm_s16le", [beep(16000)], 16000, starts_s)
    assert beep_s(path) == pytest.approx(1 + starts_s[0] - starts_s[1], abs=0.002)


def test_a_playlist_opens_no_other_file(tmp_path):
    soundfile.write(tmp_path / "a.wav", sweep(8000), 8000)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile a.wav\n")
    with pytest.raises(PlanumError, match="cannot be read as sound"):
        read_audio(tmp_path / "list.wav", 8000)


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
    with pytest.raises(PlanumError, match="holds 0% of what its header promises"):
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


def speech_spans(path):
    detector = vad.Detector()
    for block in read_spans(path, vad.blocks_s(audio_info(path).duration_s), 16000):
        detector.hear(block)
    return detector.speech_spans()


def test_speech_is_found_where_the_reference_has_it(data, tmp_path):
    sound, rate_hz = soundfile.read(data / "formats/rttm/sample.wav")  # Speech from 6.69 s on.
    soundfile.write(tmp_path / "a.wav", np.tile(sound, 3), rate_hz)
    expected = [(6.69, 30), (36.69, 60), (66.69, 90)]
    found = speech_spans(tmp_path / "a.wav")
    np.testing.assert_allclose(found, expected, atol=0.2)


def test_speech_probabilities_are_those_of_sileros_own_loop():
    import torch

    times_s = np.arange(40_100) / 16000
    sound = np.sign(np.sin(2 * np.pi * 120 * times_s)) * np.sin(2 * np.pi * 2 * times_s) ** 2 / 5
    detector = vad.Detector()
    detector.hear(sound)
    with warnings.catch_warnings(action="ignore"):
        model = sys.modules["silero_vad"].load_silero_vad()
    expected = model.audio_forward(torch.tensor(sound[None], dtype=torch.float32), 16000)[0]
    np.testing.assert_allclose(detector.probabilities, expected, atol=1e-4)


def test_silence_holds_no_speech_and_torch_keeps_its_threads(tmp_path):
    import torch

    threads = torch.get_num_threads()
    soundfile.write(tmp_path / "a.wav", np.zeros(100), 8000)
    assert speech_spans(tmp_path / "a.wav").shape == (0, 2)
    assert torch.get_num_threads() == threads
