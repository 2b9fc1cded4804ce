import json
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from planum.cli import main
from planum.core.errors import PlanumError
from planum.core.workers import Workers
from planum.evaluation import inversion
from planum.evaluation.inversion import InversionExperiment
from planum.evaluation.protocols import LeaveOneSampleOut
from planum.inversion.augmentation import Augmentation
from planum.inversion.corpus import ParallelSpeech
from planum.inversion.examples import Examples, cached_features
from planum.inversion.fitting import Schedule
from planum.inversion.invert import invert_manifest
from planum.inversion.inverter import SpeechInverter
from planum.inversion.networks import TractNetwork
from planum.inversion.scores import track_scores
from planum.inversion.spectrum_loss import SpectrumLoss
from planum.io.audio import read_audio
from planum.io.tracks import read_track
from planum.training.trainers import Trainers


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return InversionExperiment(
        network=partial(TractNetwork, width=32, dilations=(1, 2), dropout=0.1, ridge_share=0.3),
        augmentation=Augmentation(copies=1),
        schedule=Schedule(epochs=6, batch_size=4, learning_rate=0.01),
        first_fold_only=True,
        workers=Workers(jobs=1),
        cache_dir=tmp_path_factory.mktemp("cache"),
    )


@pytest.fixture(scope="module")
def corpus(job):
    return job.data.load(job.workspace)


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(inversion, "write_inversion_report", lambda *parts: None)


def test_a_run_learns_and_writes_what_it_scored(job, corpus, tmp_path):
    result = replace(job, first_fold_only=False).run(tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    rows = pd.read_csv(tmp_path / "predictions.csv").query("system == 'inversion'")
    scores = metrics["systems"]["inversion"]["sample"]
    assert metrics["simulated"] and sorted(rows["id"]) == sorted(corpus.table["id"])
    assert scores["r"] == pytest.approx(rows.filter(regex="^r_").to_numpy().mean())
    assert scores["r"] > 0.5 and scores["channels"]["LA"]["rmse"] < corpus.targets[0][0].std()
    assert SpeechInverter.load(tmp_path / "model").fingerprint == result.inverter.fingerprint
    assert "Simulated data" in (tmp_path / "report.html").read_text()
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert "tracks/0" in board.Tags()["images"]


def test_held_out_speakers_and_texts_are_not_trained_on(job, corpus):
    splits = replace(job, first_fold_only=False, text_folds=2).splits(corpus.table)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(24))
    for train, test in splits:
        assert len(train) == 8
        for column in ("subject", "text"):
            assert not set(corpus.table[column][train]) & set(corpus.table[column][test])
    with pytest.raises(PlanumError, match="holds no speaker out"):
        replace(job, protocol=LeaveOneSampleOut()).splits(corpus.table)


def test_held_out_targets_change_no_weight(job, corpus, monkeypatch, no_report):
    before = job.run().inverter.fingerprint
    test = job.splits(corpus.table)[0][1]
    targets = [-3 * each if row in test else each for row, each in enumerate(corpus.targets)]
    monkeypatch.setattr(ParallelSpeech, "load", lambda *_: replace(corpus, targets=targets))
    assert job.run().inverter.fingerprint == before


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_an_interrupted_run_resumes_to_the_same_model(
    job, optimiser, tmp_path, monkeypatch, no_report
):
    job = replace(job, schedule=replace(job.schedule, optimiser=optimiser))
    expected, draw, calls = job.run().inverter.fingerprint, Examples.draw, []

    def failing(*arguments):
        calls.append(None)
        if len(calls) == 21:
            raise PlanumError("The power failed.")
        return draw(*arguments)

    monkeypatch.setattr(Examples, "draw", failing)
    with pytest.raises(PlanumError, match="power"):
        job.run(tmp_path)
    assert job.run(tmp_path).inverter.fingerprint == expected
    assert len(calls) == 6 * 6 + 3  # Only the broken epoch's three batches are drawn twice.


def test_fine_tuning_starts_from_the_given_model(job, no_report):
    gentle = Schedule(epochs=1, learning_rate=1e-9)
    systems = replace(job, fine_tune=True, schedule=gentle).run().metrics["systems"]
    for metric in ("r", "rmse"):
        expected = systems["untuned"]["sample"][metric]
        assert systems["inversion"]["sample"][metric] == pytest.approx(expected, abs=1e-3)


def test_a_student_learns_its_teachers_tracks_and_the_glottis(job, no_report):
    result = replace(job, data=ParallelSpeech(measured=False)).run()
    assert result.inverter.channels[6:] == ("periodicity", "aperiodicity", "pitch")
    assert result.metrics["systems"]["inversion"]["sample"]["r"] > 0.5


def test_a_pair_is_one_stretch_degraded_and_clean(job, corpus):
    def pairs(**effects):
        others = Augmentation(**{"copies": 3, "room": 0, "noise": 0, "narrow_band": 0, **effects})
        files = cached_features(two, SpeechInverter.pretrained(), others, 0, job.workspace, True)
        examples, rng = Examples(files, corpus.targets[:2]), np.random.default_rng(0)
        return [examples.draw_pairs(rng, 3, 520) for _ in range(4)]

    two = replace(corpus, table=corpus.table[:2])
    for features, targets in pairs():
        assert torch.equal(features[:3], features[3:]) and torch.equal(targets[:3], targets[3:])
        assert features.any(2).all(), "utterances of 3 s are joined to fill the pair"
    for features, _ in pairs(room=0.5):
        assert (features[:3] != features[3:]).any(2).all(), "a batch has one condition"


def test_targets_stand_still_in_a_pause(job, corpus):
    halting = Augmentation(copies=1, stretch=0, pauses=1, room=0, noise=0, narrow_band=0)
    one = replace(corpus, table=corpus.table[:1])
    files = cached_features(one, SpeechInverter.pretrained(), halting, 0, job.workspace)
    n_frames = corpus.targets[0].shape[1]
    clock = np.arange(n_frames, dtype=np.float32)[None]
    features, targets = Examples(files, [clock]).draw(np.random.default_rng(0), 16, n_frames + 150)
    longest = targets.isfinite().sum((1, 2)).argmax()
    held = targets[longest, :, 0].diff() == 0
    assert held.sum() >= 10 and targets[longest].nan_to_num().max() == n_frames - 1
    levels = features[longest, :-1].mean(1)
    assert levels[held].median() < levels[~held].quantile(0.25)


def test_the_tempo_term_teaches_tracks_to_slow_with_the_speech(job, corpus, no_report):
    rooms = Augmentation(copies=1, room=1, noise=1)
    enough = Schedule(epochs=6, batch_size=2, learning_rate=0.01)
    network = partial(TractNetwork, width=32, dilations=(1, 2))
    tuning = replace(job, network=network, augmentation=rooms, schedule=enough)
    files = cached_features(corpus, SpeechInverter.pretrained(), rooms, 0, job.workspace)
    features = Examples(files, corpus.targets).draw_pairs(np.random.default_rng(0), 16, 520)[0].mT

    def shift(tempo):
        loss = SpectrumLoss(weight=1e-9, tempo=tempo, pairs=8)
        model = replace(tuning, spectrum_loss=loss).run().inverter
        with torch.no_grad():
            return SpectrumLoss(weight=1, tempo=1).of_tempo(model, features, model(features), 0)

    assert shift(1) < 0.7 * shift(0)


def test_the_spectrum_loss_brings_the_spectra_of_pairs_together(job, corpus, no_report):
    rooms = Augmentation(copies=1, room=1, noise=1)
    # A file's bytes seed its rooms, so they vary with the libraries. This is enough for any draw.
    enough = Schedule(epochs=2, batch_size=2, learning_rate=0.01)
    network = partial(TractNetwork, width=32, dilations=(1, 2))
    tuning = replace(job, network=network, augmentation=rooms, schedule=enough)
    files = cached_features(corpus, SpeechInverter.pretrained(), rooms, 0, job.workspace, True)
    examples, rng = Examples(files, corpus.targets), np.random.default_rng(0)
    batches = [examples.draw_pairs(rng, 8, 520)[0].mT for _ in range(9)]

    def shift(weight):
        model = replace(tuning, spectrum_loss=SpectrumLoss(weight=weight, pairs=4)).run().inverter
        with torch.no_grad():
            return sum(SpectrumLoss(weight=1)(model(each), n) for n, each in enumerate(batches))

    assert shift(1) < 0.7 * shift(1e-9)


def test_two_processes_train_one_model(job, no_report):
    result = replace(job, trainers=Trainers(devices=2, strategy="ddp")).run()
    assert result.metrics["systems"]["inversion"]["sample"]["r"] > 0.4


def test_scores_skip_missing_frames_and_agree_with_numpy():
    guess, truth = np.random.default_rng(0).normal(size=(2, 3, 90))
    truth[0, :10], truth[1], guess[2] = np.nan, np.nan, 1
    scores = track_scores(guess, truth, ["LA", "LP", "TTCD"])
    r = np.corrcoef(guess[0, 10:], truth[0, 10:])[0, 1]
    assert (scores["r_LA"], scores["r_TTCD"], scores["r"]) == pytest.approx((r, 0, r / 2))
    assert scores["rmse_LA"] == pytest.approx(np.sqrt(np.nanmean((guess[0] - truth[0]) ** 2)))
    assert "r_LP" not in scores


def test_invert_writes_a_tract_table_and_overwrites_nothing(corpus, tmp_path):
    audio = corpus.table["audio"][0]
    main(["invert", audio, "-o", str(tmp_path), "--plot"])
    track = read_track(tmp_path / "simulated1_1.tract.csv")
    expected = SpeechInverter.pretrained().invert(read_audio(audio, 16_000), 16_000)
    torch.testing.assert_close(torch.tensor(track.values), expected)
    assert track.rate_hz == 100 and (tmp_path / "simulated1_1.tract.png").exists()
    with pytest.raises(SystemExit, match=r"exists\. Pass --overwrite"):
        main(["invert", audio, "-o", str(tmp_path)])


@pytest.mark.parametrize("suffix", ["png", "pdf"])
def test_invert_keeps_a_figure_that_is_in_the_way(corpus, tmp_path, suffix):
    (own := tmp_path / f"simulated1_1.tract.{suffix}").write_text("mine")
    with pytest.raises(SystemExit, match=rf"{suffix} exists\. Pass --overwrite"):
        main(["invert", corpus.table["audio"][0], "-o", str(tmp_path), "--plot"])
    assert list(tmp_path.iterdir()) == [own] and own.read_text() == "mine"


def test_predict_with_an_inverter_lists_a_table_for_each_row(job, corpus, tmp_path):
    corpus.table[["id", "subject", "audio"]][:2].to_csv(tmp_path / "new.csv", index=False)
    SpeechInverter.pretrained().save(tmp_path / "model")
    listed = invert_manifest(
        tmp_path / "model", tmp_path / "new.csv", tmp_path / "out", workspace=job.workspace
    )
    tables = [read_track(listed.parent / name) for name in pd.read_csv(listed)["tract"]]
    assert [table.values.shape for table in tables] == [(9, 300)] * 2
