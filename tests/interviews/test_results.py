"""From files to predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import null_studies, real_interviews
from planum import Model
from planum.heads.kernel import Ridge
from planum.io.turns import read_turns
from planum.studies.interviews import Interviews
from planum.studies.simulated import interviews as simulated
from planum.views.tables import ActionUnits
from planum.views.voice import TractVariables


def mean_uar(kind, seeds, variant="bands", system="fused"):
    rows = [null_studies.scores((kind, seed), [variant])[0] for seed in range(seeds)]
    return np.mean([row[system] for row in rows])


def predictions(manifest):
    return null_studies.experiment(manifest).run().predictions.table


@pytest.fixture
def small(tmp_path):
    group = null_studies.Group(speech_s=30)
    return null_studies.write_study(tmp_path, (group, replace(group, speed=1.2)), 0, per_group=3)


@pytest.mark.parametrize("kind", ["turn_length", "amount_of_speech", "lost_video", "frame_rate"])
def test_a_confound_alone_scores_at_chance(kind):
    assert 0.3 < mean_uar(kind, 4) < 0.65  # The standard error is about 0.06.


def test_the_papers_samples_do_measure_turn_length():
    assert mean_uar("turn_length", 1, "paper") > 0.85


def test_a_planted_difference_is_found_through_mixed_frame_rates():
    assert mean_uar("planted", 1, "log_spectrum", "fau") > 0.85


def test_resaved_twins_give_the_same_predictions(small):
    clean, folder = predictions(small), small.parent
    rows = pd.read_csv(small)
    for index, row in rows.iterrows():
        face = pd.read_csv(folder / row["face"], skipinitialspace=True)
        face = face[face.columns[::-1]].rename(columns=str.upper)
        face.to_csv(folder / row["face"], sep=";", decimal=",", index=False, encoding="utf-8-sig")
        turns = pd.DataFrame(
            read_turns(folder / row["turns"]), columns=["Start", "Stop", "Speaker"]
        )
        rows.loc[index, "turns"] = f".\\turns {index}.tsv"
        turns[::-1].round(2).to_csv(folder / f"turns {index}.tsv", sep="\t", index=False)
    rows.rename(columns=str.title).to_excel(folder / "twin.xlsx", index=False, startrow=2)
    pd.testing.assert_frame_equal(predictions(folder / "twin.xlsx"), clean)


def test_a_stored_model_scores_a_recording_alike_alone_or_with_others(small, lab):
    rows = pd.read_csv(small)
    rows.loc[0, "face"] = lab.face(60, rate_hz=25)
    rows.to_csv(small, index=False)
    null_studies.experiment(small).run(small.parent / "run")
    model = Model.load(small.parent / "run" / "model")
    rows[-1:].drop(columns="label").to_csv(small.parent / "new.csv", index=False)
    everyone, alone = (
        model.predict(manifest, workspace=lab.workspace).table.query("subject == 's05'")
        for manifest in (small, small.parent / "new.csv")
    )
    assert model.source.clocks["face"].equalised
    everyone, alone = (rows.drop(columns="label") for rows in (everyone, alone))
    pd.testing.assert_frame_equal(everyone.reset_index(drop=True), alone.reset_index(drop=True))


@pytest.fixture(scope="module")
def simulation(tmp_path_factory):
    return null_studies.experiment(tmp_path_factory.mktemp("simulation") / "none")


def test_severity_is_recovered_where_it_is_planted_and_not_where_it_is_not(simulation):
    def correlation(target):
        data = Interviews(target=target, regression=True)
        run = replace(simulation, data=data, head=Ridge(), views={"fau": ActionUnits()}).run()
        assert run.study.simulated
        return run.metrics["systems"]["fau"]["subject"]["r"]

    assert correlation("bprs_total") > 0.7
    assert correlation("age") < 0.3


def test_a_damaged_simulated_file_is_written_again(workspace, monkeypatch):
    monkeypatch.setattr(simulated, "PER_GROUP", 1)
    sound = simulated.simulated_interviews(workspace).with_name("sim02.wav")
    whole = sound.read_bytes()
    sound.write_bytes(whole[:1000])
    simulated.simulated_interviews(workspace)
    assert sound.read_bytes() == whole


def test_real_clips_give_finite_spectra_and_every_exclusion_a_reason(data, workspace):
    source = Interviews(manifest=data / "trial" / "manifest.csv", cut_silences=False)
    fitted = source.load(workspace)
    layout = ActionUnits().inputs("fau", fitted, workspace).layout
    assert (fitted.window_s, layout.delays_frames) == (1.3, (2,))  # 3 frames do not fit.
    study = replace(source, window_s=5).load(workspace)
    inputs = ActionUnits().inputs("fau", study, workspace)
    assert len(study.qc) == 59
    assert ((study.qc["status"] == "used") == (study.qc["reason"] == "")).all()
    assert np.sum(list(inputs.read(np.flatnonzero(inputs.present))), -1) == pytest.approx(255)


def test_sad_speech_has_larger_top_eigenvalues_than_angry_speech(data, workspace):
    study = replace(real_interviews.sad_or_angry(data), cut_silences=False).load(workspace)
    spectra = np.stack(TractVariables().inputs("tv", study, workspace).items)
    top = pd.Series(spectra[:, 0, :3].mean(1)).groupby(study.column("label")).mean()
    assert top["sadness"] > top["anger"]
