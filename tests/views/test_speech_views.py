import pickle
import shutil
from dataclasses import replace

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
import transformers as hf

from planum.core.errors import PlanumError
from planum.core.study import Study
from planum.core.workers import Workers
from planum.functional.descriptors import NAMES
from planum.nn.speech_encoder import ModelUnavailable, SpeechEncoder
from planum.views import speech_encoder, utterance
from planum.views.fisher import FisherView
from planum.views.opensmile import OpenSmileView
from planum.views.speech_encoder import SpeechEncoderView


def tone(hertz, seconds=1.0, rate_hz=16_000):
    return np.float32(0.3 * np.sin(2 * np.pi * hertz * np.arange(seconds * rate_hz) / rate_hz))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Folders with a tiny, untrained model of each family."""
    torch.manual_seed(0)
    whisper = hf.WhisperConfig(
        d_model=16,
        encoder_layers=2,
        decoder_layers=1,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        encoder_ffn_dim=16,
        decoder_ffn_dim=16,
    )
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 16,
        "conv_dim": [8] * 7,
    }
    raw = hf.Wav2Vec2FeatureExtractor()
    root = tmp_path_factory.mktemp("models")
    for name, parts in {
        "whisper": (hf.WhisperForConditionalGeneration(whisper), hf.WhisperFeatureExtractor()),
        "wav2vec2": (hf.Wav2Vec2ForCTC(hf.Wav2Vec2Config(**sizes)), raw),
        "hubert": (hf.HubertModel(hf.HubertConfig(**sizes)), raw),
        "wavlm": (hf.WavLMModel(hf.WavLMConfig(**sizes)), raw),
    }.items():
        for part in parts:
            part.save_pretrained(root / name)
    return root


@pytest.fixture
def study(tmp_path):
    """Two listeners' rows for two files, and a row without audio."""
    low, high = str(tmp_path / "low.wav"), str(tmp_path / "high.flac")
    soundfile.write(low, tone(120), 16_000, "FLOAT")
    soundfile.write(high, tone(240, rate_hz=44_100), 44_100)
    return Study(table=pd.DataFrame({"audio": [low, high, "", high, low]}))


@pytest.fixture
def offline(monkeypatch):
    def refuse(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *args: None)


@pytest.fixture(params=["fisher", "speech_encoder", "opensmile"])
def view(request, models):
    if request.param == "opensmile":
        pytest.importorskip("opensmile")
        return OpenSmileView()
    return SpeechEncoderView(model=models / "whisper") if "enc" in request.param else FisherView()


def arrays(view, study, workspace):
    inputs = view.branches("x", study, workspace)["x"].inputs
    return list(inputs.read(np.flatnonzero(inputs.present)))


def hidden_states(folder, waveform):
    extractor = hf.AutoFeatureExtractor.from_pretrained(folder)
    network = hf.AutoModel.from_pretrained(folder)
    network = network.encoder if "whisper" in str(folder) else network
    with torch.no_grad():
        inputs = extractor(waveform, sampling_rate=16_000, return_tensors="pt")
        return torch.cat(network(**inputs, output_hidden_states=True).hidden_states)


def test_each_file_is_read_once_however_many_rows_and_runs(view, study, workspace, monkeypatch):
    reads, read = [], utterance.read_audio
    monkeypatch.setattr(utterance, "read_audio", lambda *a, **k: reads.append(a) or read(*a, **k))
    branch = view.branches("x", study, workspace)["x"]
    low, high, high_again, low_again = arrays(view, study, workspace)
    assert len(reads) == 2
    assert branch.shared
    assert list(branch.inputs.present) == [True, True, False, True, True]
    assert np.array_equal(low, low_again) and np.array_equal(high, high_again)
    assert not np.allclose(low, high)


def test_there_is_no_branch_without_audio_or_beyond_a_models_own(view, study, workspace):
    assert view.branches("x", Study(table=pd.DataFrame({"id": ["a"]})), workspace) == {}
    assert view.branches("x", study, workspace, trained={}) == {}


def test_threads_give_the_serial_result(view, study, workspace, tmp_path):
    cache = replace(workspace.cache, folder=tmp_path / "other")
    threaded = arrays(view, study, replace(workspace, cache=cache, workers=Workers(2)))
    np.testing.assert_array_equal(threaded, arrays(view, study, workspace))


def test_a_click_gives_finite_values(view, study, workspace):
    soundfile.write(study.table["audio"][0], [0.0, 1.0, 0.0], 16_000)
    assert np.isfinite(arrays(view, study, workspace)[0]).all()


def test_pitch_follows_the_chosen_channel_and_a_changed_file(tmp_path, workspace):
    path = str(tmp_path / "two.wav")
    study = Study(table=pd.DataFrame({"audio": path, "channel": ["left", "2"]}))
    for pitches in ([100, 300], [200, 150]):
        soundfile.write(path, np.transpose([tone(hz, 1, 48_000) for hz in pitches]), 48_000)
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


def test_the_measure_travels_to_a_cluster_job(models):
    measure = speech_encoder._LayerMeans(models / "whisper", "cpu", False)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(measure))(tone(99)), measure(tone(99)))


def test_a_model_is_refused_other_weights_than_it_was_trained_on(models, study, workspace):
    view = SpeechEncoderView(model=models / "wav2vec2")
    trained = {"x": view.branches("x", study, workspace)["x"].inputs.layout}
    assert "x" in view.branches("x", study, workspace, trained)
    with pytest.raises(PlanumError, match="not the one that this model was trained on"):
        replace(view, model=models / "hubert").branches("x", study, workspace, trained)


def test_offline_a_real_study_stops_and_a_simulated_one_goes_on(offline, study, workspace, caplog):
    with pytest.raises(PlanumError, match=r"whisper-small .* could not be downloaded"):
        SpeechEncoderView().branches("x", study, workspace)
    assert SpeechEncoderView().branches("x", replace(study, simulated=True), workspace) == {}
    assert "goes on without its speech encoder" in caplog.text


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
    except ModelUnavailable as error:
        pytest.skip(str(error))
    assert encoder(tone(200, 2)).shape == (5, 100, 384)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card")
def test_a_card_gives_the_processors_layers(models):
    encoder = SpeechEncoder(models / "whisper")
    expected = encoder(tone(200))
    torch.testing.assert_close(encoder.cuda()(tone(200)).cpu(), expected, atol=1e-2, rtol=0)
