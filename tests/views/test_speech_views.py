import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
import transformers as hf

from planum.core.errors import NoFiles, PlanumError, Unavailable
from planum.core.study import Study
from planum.core.workers import Workers
from planum.functional.descriptors import NAMES
from planum.io.cache import fill_together
from planum.nn.frozen import attend_within_clips
from planum.nn.speech_encoder import SpeechEncoder
from planum.studies.speech import excerpts, files
from planum.studies.speech.excerpts import measures
from planum.studies.speech.utterances import whole_recording, with_utterances
from planum.studies.utterances import Utterances
from planum.views.fisher import FisherView
from planum.views.measures import _Voice
from planum.views.opensmile import OpenSmileView
from planum.views.speech_encoder import SpeechEncoderView


def tone(hertz, seconds=1.0, rate_hz=16_000):
    return np.float32(0.3 * np.sin(2 * np.pi * hertz * np.arange(seconds * rate_hz) / rate_hz))


def heard(paths, workspace):
    """Two listeners' rows, each with one of these files or with none."""
    sounds = {path: files.Sound.survey(path, None, workspace.cache) for path in filter(None, paths)}
    recordings = {
        path: whole_recording(row, path, str(row), "", sound)
        for row, (path, sound) in enumerate(sounds.items())
    }
    observers = ["ab"[2 * row // len(paths)] for row in range(len(paths))]
    study = Study(table=pd.DataFrame({"audio": paths, "observer": observers}))
    return with_utterances(study, [recordings.get(path) for path in paths], None)


@pytest.fixture
def study(tmp_path, workspace):
    """Two listeners' rows for two files, and a row without audio."""
    low, high = str(tmp_path / "low.wav"), str(tmp_path / "high.flac")
    soundfile.write(low, tone(120), 16_000, "FLOAT")
    soundfile.write(high, tone(240, rate_hz=44_100), 44_100)
    return heard([low, high, "", high, low], workspace)


@pytest.fixture(params=["fisher", "speech_encoder", "opensmile"])
def view(request, models):
    if request.param == "opensmile":
        pytest.importorskip("opensmile")
        return OpenSmileView()
    return SpeechEncoderView(model=models / "whisper") if "enc" in request.param else FisherView()


def arrays(view, study, workspace):
    inputs = view.inputs("x", study, workspace)
    return list(inputs.read(np.flatnonzero(inputs.present)))


def hidden_states(folder, waveform):
    extractor = hf.AutoFeatureExtractor.from_pretrained(folder)
    network = hf.AutoModel.from_pretrained(folder)
    network = network.encoder if "whisper" in str(folder) else network
    with torch.no_grad():
        inputs = extractor(waveform, sampling_rate=16_000, return_tensors="pt")
        return torch.cat(network(**inputs, output_hidden_states=True).hidden_states)


def test_each_file_is_read_once_however_many_rows_and_runs(view, study, workspace, monkeypatch):
    reads, read = [], excerpts.read_spans
    monkeypatch.setattr(excerpts, "read_spans", lambda *a, **k: reads.append(a) or read(*a, **k))
    inputs = view.inputs("x", study, workspace)
    low, high, high_again, low_again = arrays(view, study, workspace)
    assert len(reads) == 2
    assert inputs.shared
    assert list(inputs.present) == [True, True, False, True, True]
    assert np.array_equal(low, low_again) and np.array_equal(high, high_again)
    assert not np.allclose(low, high)


def test_a_study_without_audio_is_refused_with_the_reason(view, workspace):
    with pytest.raises(NoFiles, match=r"has no speech\. It takes an audio column"):
        view.inputs("x", Study(table=pd.DataFrame({"id": ["a"]})), workspace)


def test_threads_give_the_serial_result(view, study, workspace, tmp_path):
    cache = replace(workspace.cache, folder=tmp_path / "other")
    threaded = arrays(view, study, replace(workspace, cache=cache, workers=Workers(2)))
    np.testing.assert_array_equal(threaded, arrays(view, study, workspace))


def test_a_click_gives_finite_values(view, tmp_path, workspace):
    soundfile.write(path := str(tmp_path / "click.wav"), [0.0, 1.0, 0.0], 16_000)
    assert np.isfinite(arrays(view, heard([path], workspace), workspace)[0]).all()


def test_silence_around_an_utterance_adds_no_fisher_frames():
    rng, speech = np.random.default_rng(0), tone(200, 1)
    before, after = rng.normal(0, 1e-3, 16_000), np.zeros(8000)
    padded = np.concatenate([before, speech, after]).astype(np.float32)
    frames = FisherView().measure(padded)
    assert len(frames) == pytest.approx(len(FisherView().measure(speech)), abs=4)
    assert (frames[:, NAMES.index("pitch_hz")] > 0).mean() > 0.9
    assert len(FisherView(trim=False).measure(padded)) == pytest.approx(2.5 * 60, abs=3)


def test_pitch_follows_the_chosen_channel_and_a_changed_file(tmp_path, workspace):
    path, manifest = tmp_path / "two.wav", tmp_path / "study.csv"
    manifest.write_text("id,subject,audio,channel\na,a,two.wav,left\nb,b,two.wav,2\n")
    for pitches in ([100, 300], [200, 150]):
        soundfile.write(path, np.transpose([tone(hz, 1, 48_000) for hz in pitches]), 48_000)
        study = Utterances(manifest=manifest, target=None).load(workspace)
        found = np.median(arrays(FisherView(), study, workspace), 1)[:, NAMES.index("pitch_hz")]
        np.testing.assert_allclose(found, pitches, atol=0.1)


@pytest.mark.parametrize("family", ["whisper", "wav2vec2", "hubert", "wavlm"])
def test_the_layers_are_the_models_own_hidden_states(models, family):
    waveform = tone(200, 30 if family == "whisper" else 1)
    expected = hidden_states(models / family, waveform)
    torch.testing.assert_close(SpeechEncoder(models / family)(waveform), expected)
    torch.testing.assert_close(SpeechEncoder(models / family, depth=1)(waveform), expected[:2])


@pytest.mark.parametrize(("family", "n_frames"), [("whisper", 3050), ("wav2vec2", 3049)])
def test_long_speech_is_cut_into_equal_chunks_that_lose_no_frame(models, family, n_frames):
    lengths = [chunk.shape[1] for chunk in SpeechEncoder(models / family).chunks(tone(200, 61))]
    assert sum(lengths) == n_frames
    assert max(lengths) - min(lengths) <= 2


@pytest.mark.parametrize("family", ["whisper", "wav2vec2"])
def test_waveforms_that_are_encoded_together_get_the_means_that_each_has_alone(models, family):
    encoder = SpeechEncoder(models / family)
    waveforms = [tone(100 + 20 * n, seconds) for n, seconds in enumerate([1, 0.01, 7, 31, 2, 2])]
    alone = torch.stack([encoder(waveform).mean(1) for waveform in waveforms])
    torch.testing.assert_close(encoder.means(waveforms), alone, atol=1e-4, rtol=1e-4)


def test_the_view_is_each_layers_mean(models, study, workspace):
    view = SpeechEncoderView(model=models / "wav2vec2")
    expected = hidden_states(view.model, tone(120)).mean(1)
    np.testing.assert_allclose(arrays(view, study, workspace)[0], expected, atol=1e-5)


def test_whisper_in_bfloat16_stays_close_to_float32(models, study, workspace):
    quick, exact = (
        arrays(SpeechEncoderView(model=models / "whisper", precision=precision), study, workspace)
        for precision in ("auto", "float32")
    )
    np.testing.assert_allclose(quick, exact, atol=0.01)


def test_whispers_frozen_layers_give_the_means_of_its_own(models, study, workspace):
    view = SpeechEncoderView(model=models / "whisper", precision="float32")
    expected = SpeechEncoder(view.model)(tone(120)).mean(1)
    np.testing.assert_allclose(arrays(view, study, workspace)[0], expected, atol=1e-4)


@pytest.mark.parametrize("seconds", [1, 8])
def test_the_faster_attention_gives_whispers_own_frames(models, seconds):
    encoder = SpeechEncoder(models / "whisper")
    expected = encoder(tone(120, seconds))
    attend_within_clips(encoder.network, bfloat16=True)
    torch.testing.assert_close(encoder(tone(120, seconds)), expected, atol=1e-4, rtol=1e-4)


def test_praats_workers_start_without_torch():
    jobs = pickle.dumps(
        [measures, fill_together, FisherView().batch_measurer(), _Voice().batch_measurer()]
    )
    script = "import pickle, sys; pickle.load(sys.stdin.buffer); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], input=jobs, check=True)


def test_the_measure_travels_to_a_cluster_job(models, workspace):
    measure = SpeechEncoderView(model=models / "whisper").on(workspace).measure
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(measure))(tone(99)), measure(tone(99)))


def test_offline_the_view_is_unavailable_with_the_reason(offline, study, workspace):
    with pytest.raises(Unavailable, match=r"whisper-small .* could not be downloaded"):
        SpeechEncoderView().inputs("x", study, workspace)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda weights: weights.rename(weights.with_name("pytorch_model.bin")), "Pickled"),
        (lambda weights: weights.write_bytes(weights.read_bytes()[:999]), "cannot be loaded"),
        (lambda w: w.with_name("config.json").write_text('{"model_type": "bert"}'), "is bert"),
        (lambda w: w.write_bytes(w.read_bytes().replace(b"final_l", b"other_l")), "no weights"),
    ],
)
def test_an_unfit_folder_is_refused_with_the_reason(models, tmp_path, damage, message):
    folder = shutil.copytree(models / "wav2vec2", tmp_path / "model")
    damage(folder / "model.safetensors")
    with pytest.raises(PlanumError, match=message):
        SpeechEncoder(folder)


def test_whisper_tiny_comes_from_the_hub_and_sees_no_padding():
    try:
        encoder = SpeechEncoder("openai/whisper-tiny")
    except Unavailable as error:
        pytest.skip(str(error))
    assert encoder(tone(200, 2)).shape == (5, 100, 384)


@pytest.mark.cuda
def test_a_card_gives_the_processors_layers(models):
    encoder = SpeechEncoder(models / "whisper")
    expected = encoder(tone(200))
    torch.testing.assert_close(encoder.cuda()(tone(200)).cpu(), expected, atol=1e-2, rtol=0)
