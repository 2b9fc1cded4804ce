"""Every speech view, on every kind of study that has speech."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile

from planum import Model, PlanumError
from planum.studies.utterances import Utterances
from planum.views.fisher import FisherView
from planum.views.speech_encoder import SpeechEncoderView
from planum.views.tables import ActionUnits
from planum.views.voice import Formants, Mfcc, TractVariables
from tests.studies import small

SHAPES = {
    "tv": (1, 6 * 15),
    "mfcc": (1, 12 * 15),
    "formants": (1, 3 * 15),
    "fisher": (-1, 45),
    "speech_encoder": (3, 16),
}


@pytest.fixture
def views(models):
    return {
        "tv": TractVariables(),
        "mfcc": Mfcc(),
        "formants": Formants(),
        "fisher": FisherView(n_components=2),
        "speech_encoder": SpeechEncoderView(model=models / "whisper"),
    }


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return {kind: write(tmp_path_factory.mktemp(kind)) for kind, write in small.KINDS.items()}


def arrays_by_id(view, source, workspace):
    study = source.load(workspace)
    inputs = view.inputs("view", study, workspace)
    rows = np.flatnonzero(inputs.present)
    return list(zip(study.column("id")[rows], inputs.read(rows), strict=True))


@pytest.mark.parametrize("kind", small.KINDS)
@pytest.mark.parametrize("name", SHAPES)
def test_each_sample_gets_an_array_of_its_own(name, kind, views, sources, workspace):
    study = sources[kind].load(workspace)
    inputs = views[name].inputs(name, study, workspace)
    assert inputs.present.all() and inputs.layout.shape == SHAPES[name]
    assert inputs.shared == (kind == "listeners")
    arrays = list(inputs.read(range(len(study))))
    assert all(np.isfinite(a).all() and a.shape[1] == SHAPES[name][1] for a in arrays)
    assert len({array.tobytes() for array in arrays}) == 8


@pytest.mark.parametrize("name", SHAPES)
def test_a_stimulus_gives_what_the_same_utterance_gives(name, views, sources, workspace):
    spoken = dict(arrays_by_id(views[name], sources["utterances"], workspace))
    heard = arrays_by_id(views[name], sources["listeners"], workspace)
    assert len(heard) == 16
    for stimulus, array in heard:
        np.testing.assert_allclose(array, spoken[stimulus], rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("kind", small.KINDS)
def test_all_five_are_fused_and_tell_slow_speech_from_fast(kind, views, sources, workspace):
    result = small.experiment(sources[kind], views, workspace).run()
    assert {*views, "fused"} <= set(result.predictions.systems)
    assert result.metrics["main"] == "fused"
    assert result.metrics["systems"]["fused"]["sample"]["uar"] > 0.8


def test_an_utterances_length_does_not_move_its_expected_spectrum(tmp_path, workspace):
    rng, rows = np.random.default_rng(0), []
    for number, seconds in enumerate([2, 8] * 12):
        soundfile.write(tmp_path / f"{number}.wav", rng.normal(0, 0.1, 16_000 * seconds), 16_000)
        rows.append({"subject": f"s{number}", "audio": f"{number}.wav"})
    pd.DataFrame(rows).to_csv(tmp_path / "study.csv", index=False)
    source = Utterances(manifest=tmp_path / "study.csv", target=None)
    view = Mfcc(channels=["MFCC1", "MFCC2"])

    def log_spectra(source):
        return np.log([array[0] for _, array in arrays_by_id(view, source, workspace)])

    both, whole = log_spectra(source), log_spectra(replace(source, window_s=8))
    short, long = both[::2].mean(0), both[1::2].mean(0)
    assert np.abs(short - long).max() < 0.15
    assert np.abs(short - whole.mean(0)).max() > 0.6  # One matrix of all 8 s would differ by far.


def test_the_empty_ranks_of_a_short_window_do_not_tell_an_utterances_length(sources, workspace):
    """The copies overlap in 52 frames, so the last of 180 eigenvalues holds nothing."""
    last = [array[0, -1] for _, array in arrays_by_id(Mfcc(), sources["utterances"], workspace)]
    assert last == pytest.approx([last[0]] * 8, rel=1e-12, abs=0)


@pytest.mark.parametrize("kind", ["utterances", "listeners"])
def test_a_model_keeps_the_window_that_was_fitted(kind, sources, tmp_path, workspace):
    small.experiment(sources[kind], {"mfcc": Mfcc()}, workspace).run(tmp_path / "run")
    model, source = Model.load(tmp_path / "run" / "model"), sources[kind]
    assert model.source.window_s == 1.5
    query = "audio == 's7.wav'" if kind == "utterances" else "stim_file == 's7.wav'"
    assert replace(source, query=query, target=None).load(workspace).window_s == 2.2
    together, alone = (
        model.predict(source.manifest, workspace=workspace, data=data).samples("mfcc")
        for data in ({}, {"query": query})
    )
    assert alone["score_fast"].item() == pytest.approx(
        together.query("id == 's7'")["score_fast"].item()
    )


@pytest.mark.parametrize("kind", small.KINDS)
def test_a_view_that_cannot_run_is_an_error_unless_it_is_optional(kind, sources, workspace):
    job = small.experiment(sources[kind], {"mfcc": Mfcc(), "fau": ActionUnits()}, workspace)
    reason = "no recording has a usable face file"
    with pytest.raises(PlanumError, match=f"the fau view cannot run: {reason}"):
        job.plan()
    plan = replace(job, optional_views=["fau"]).plan()
    assert list(plan.systems) == ["mfcc"]
    assert f"The fau view is left out: {reason}" in " ".join(plan.notes)


def test_a_run_with_no_view_left_is_an_error_with_the_reasons(sources, workspace):
    job = small.experiment(sources["utterances"], {"fau": ActionUnits()}, workspace)
    with pytest.raises(PlanumError, match=r"None of .* can run\. .* usable face file"):
        replace(job, optional_views=["fau"]).plan()


def test_a_bad_setting_of_an_optional_view_is_still_an_error(sources, workspace):
    views = {"mfcc": Mfcc(), "formants": Formants(channels=["F9"])}
    job = small.experiment(sources["utterances"], views, workspace, optional_views=["formants"])
    with pytest.raises(PlanumError, match="cannot get F9 from audio"):
        job.plan()


def test_an_encoder_that_cannot_be_downloaded_is_an_error_unless_optional(
    offline, sources, workspace
):
    views = {"mfcc": Mfcc(), "encoder": SpeechEncoderView()}
    job = small.experiment(sources["interviews"], views, workspace)
    with pytest.raises(PlanumError, match=r"encoder view cannot run: .* could not be downloaded"):
        job.plan()
    [note] = replace(job, optional_views=["encoder"]).plan().left_out
    assert "could not be downloaded" in note
