from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from planum import PlanumError, SpeechInverter
from planum.encoders.spectrum import Bands, LogSpectrum
from planum.inversion.inverter import TRACT_VARIABLES, InverterChoice
from planum.io.audio import read_audio
from planum.studies.simulated import voice
from planum.views import signals
from planum.views.features import TrackFeatures
from planum.views.joint import VoiceAndFace
from planum.views.tables import ActionUnits, Table
from planum.views.voice import Formants, Mfcc, TractVariables

WINDOWS = TrackFeatures(form="windows")
SHORT = {"window_s": 2, "windows_per_sample": 2, "cut_silences": False}


def plain_matrix(windows, delay):
    copies = [
        np.stack([row[d * delay : len(row) - (14 - d) * delay] for row in w for d in range(15)])
        for w in windows
    ]
    return np.corrcoef(np.hstack([each - each.mean(1, keepdims=True) for each in copies]))


def test_a_samples_spectrum_is_that_of_its_windows_in_the_file(lab):
    face = lab.face(30)
    study = lab.load({"face": face, **lab.turns((1, 12), (12, 18, "her"), (18, 29))})
    values = pd.read_csv(lab.folder / face).filter(like="_r").to_numpy().T
    matrix = plain_matrix([values[:, 30 * s : 30 * s + 150] for s in (1, 6, 18, 23)], 3)
    [spectra] = lab.arrays(ActionUnits(), study)
    [matrices] = lab.arrays(ActionUnits(features=TrackFeatures(form="matrices")), study)
    assert spectra[0] == pytest.approx(np.linalg.eigvalsh(matrix)[::-1], rel=1e-3)
    assert matrices[0] == pytest.approx(matrix, abs=1e-5)


def test_a_whole_turn_gives_the_papers_spectrum_and_bands(lab):
    values = lab.movements(6, 12, 100)
    row = {"tract": lab.table(channels=TRACT_VARIABLES, values=values), **lab.turns((2, 9.5))}
    inputs = lab.inputs(TractVariables(), lab.load(row, whole_turns=True))
    expected = np.linalg.eigvalsh(plain_matrix([values[:, 200:950]], 7))[::-1]
    bands, logs = (make(inputs.layout, 2).embed(inputs.items)[0] for make in (Bands, LogSpectrum))
    assert bands == pytest.approx([expected[:3].mean(), expected[85:].mean()], rel=1e-4)
    assert logs == pytest.approx(np.log(expected), abs=1e-4)


@pytest.mark.parametrize("equalise", [None, True])
def test_the_face_while_the_interviewer_speaks_changes_nothing(lab, equalise):
    values, turns = 2 + 0.4 * lab.movements(17, 30, 30), lab.turns((0, 10), (20, 30))
    other = values.copy()
    other[:, 302:598] = lab.rng.uniform(0, 5, (17, 296))
    rows = [{"face": lab.face(values=v, lost_s=[(9.7, 9.75)]), **turns} for v in (values, other)]
    first, second = lab.arrays(ActionUnits(), lab.load(*rows, equalise=equalise))
    assert np.array_equal(first, second)


def test_lost_frames_leave_no_dip(lab):
    study = lab.load({"face": lab.face(lost_s=[(3, 3.1)])})
    [windows] = lab.arrays(ActionUnits(features=WINDOWS), study)
    assert windows[0, :, 88:95].mean(0).min() > 1.7


def test_constant_channels_are_counted_and_stay_finite(lab):
    values = 2 + 0.4 * lab.movements(17, 20, 30)
    values[4, :310] = 0
    inputs = lab.inputs(ActionUnits(), lab.load({"face": lab.face(values=values)}))
    assert inputs.qc == {"view_windows_with_constant_channel": {"r0": 2}}
    assert inputs.items[0].sum() == pytest.approx(255)


def test_delays_are_seconds_and_scales_that_do_not_fit_are_dropped(lab):
    study = lab.load({"face": lab.face(rate_hz=60), "tract": lab.table()})
    several = TrackFeatures(scales=(1, 3, 7, 15, 30))
    assert lab.inputs(ActionUnits(), study).layout.delays_frames == (6,)
    assert lab.arrays(ActionUnits(features=several), study)[0].shape == (4, 255)
    assert lab.arrays(TractVariables(features=several), study)[0].shape == (5, 45)
    with pytest.raises(PlanumError, match=r"window_s is 5, but .* need 14.05 s"):
        lab.inputs(TractVariables(delay_s=1), study)


def test_any_table_is_a_view_and_its_lag_map_finds_a_delay(lab):
    lead = lab.rng.standard_normal(1004)
    gaze = lab.table(rate_hz=50, channels="XY", values=np.stack([lead[4:], lead[:-4]]))
    view = Table(column="gaze", features=TrackFeatures(form="lags"))
    [lags] = lab.arrays(view, lab.load({"gaze": gaze}, tables=["gaze"]))
    assert lags[0, 1].argmax() == 4
    with pytest.raises(PlanumError, match=r"data.tables=\[gaze\]"):
        lab.inputs(view, lab.load({"gaze": gaze, "face": lab.face()}))


def test_voice_and_face_meet_on_one_clock(lab):
    shared = voice.wander(lab.rng, 1, 6000, 40)
    face = 2 + 0.4 * np.r_[shared[:, ::10], lab.movements(16, 20, 30)]
    row = {"tract": lab.table(channels="A", values=shared[:, ::3]), "face": lab.face(values=face)}
    study = lab.load(row, {"tract": lab.table(channels="A")})
    inputs = lab.inputs(VoiceAndFace(features=TrackFeatures(form="lags")), study)
    assert inputs.present.tolist() == [True, False]
    assert inputs.layout.channels[:2] == ("A", "AU01")
    assert next(inputs.read([0]))[0, 1, 0] > 0.99


def test_a_file_that_lacks_a_channel_is_named(lab):
    study = lab.load({"tract": lab.table()}, {"tract": lab.table(channels="AB")})
    with pytest.raises(PlanumError, match=r"study.csv, row 3: tract file .* has no C\."):
        lab.inputs(TractVariables(), study)
    assert len(lab.arrays(TractVariables(channels=["a", "B"]), study)) == 2


def test_speech_is_normalised_over_a_visit_across_its_files(lab):
    files = [lab.audio(waveform=gain * lab.speech(4)) for gain in (1, 0.1, 0.5)]
    rows = [{"subject": "a", "visit": v, "audio": f} for v, f in zip("112", files, strict=True)]
    found = lab.arrays(TractVariables(features=WINDOWS), lab.load(*rows, **SHORT))
    inverter = SpeechInverter.pretrained()
    first, second, third = (read_audio(lab.folder / f, inverter.sample_rate) for f in files)
    expected = inverter.invert_together([first, second], inverter.sample_rate)
    expected.append(inverter.invert(third, inverter.sample_rate))
    for windows, track in zip(found, expected, strict=True):
        assert np.hstack(windows) == pytest.approx(track[:6].numpy(), abs=1e-3)


def test_nothing_is_inverted_twice_whatever_the_windows_and_features(lab, monkeypatch):
    row = {"audio": lab.audio(6)}
    lab.inputs(TractVariables(), lab.load(row, **SHORT))
    monkeypatch.setattr(SpeechInverter, "invert_together", None)
    view = TractVariables(channels=["LA", "pitch"], features=TrackFeatures(form="matrices"))
    assert lab.arrays(view, lab.load(row, **{**SHORT, "window_s": 3}))[0].shape == (1, 30, 30)


def test_the_inverters_input_gives_back_its_tracks(lab):
    study = lab.load({"audio": lab.audio(4)}, **{**SHORT, "window_s": 4, "windows_per_sample": 1})
    [features] = lab.arrays(TractVariables(features=WINDOWS, through_inverter=True), study)
    [tracks] = lab.arrays(TractVariables(features=WINDOWS), study)
    with torch.no_grad():
        again = SpeechInverter.pretrained()(torch.from_numpy(features))
    assert again[:, :6].numpy() == pytest.approx(tracks, abs=1e-3)


def test_a_tract_table_stands_in_for_its_rows_audio(lab):
    ready = {"audio": lab.audio(4), "tract": lab.table(4, channels=TRACT_VARIABLES)}
    heard = {"audio": lab.audio(4)}
    both = lab.arrays(TractVariables(), lab.load(ready, heard, **SHORT))
    alone = [{"tract": ready["tract"]}, heard]
    assert np.allclose(both, [lab.arrays(TractVariables(), lab.load(r, **SHORT))[0] for r in alone])


def test_a_model_refuses_another_inverter(lab, tmp_path):
    study = lab.load({"audio": lab.audio(4)}, **SHORT)
    other = SpeechInverter.pretrained()
    known = InverterChoice(path=tmp_path / "other", fingerprint=other.fingerprint)
    other.save(tmp_path / "other")
    assert lab.inputs(TractVariables(inverter=known), study).present.all()
    other.scale *= 2
    other.save(tmp_path / "other")
    with pytest.raises(PlanumError, match="is not the one that this model was trained with"):
        lab.inputs(TractVariables(inverter=known), study)


def test_a_model_takes_its_own_channels_in_its_own_order(lab):
    values = lab.movements(4, 20, 100)
    view = TractVariables(features=WINDOWS)
    old = lab.inputs(view, lab.load({"tract": lab.table(values=values[:3])}))
    new = lab.load({"tract": lab.table(channels="DCBA", values=values[::-1])})
    alike = lab.inputs(view, new, old.layout)
    assert np.array_equal(next(alike.read([0])), next(old.read([0])))


def test_another_frame_rate_is_prepared_alike_or_refused(lab):
    old, new = {"face": lab.face()}, {"face": lab.face(rate_hz=25)}

    def score_new(**training):
        study = lab.load(old, **training)
        trained = lab.inputs(ActionUnits(), study).layout
        unseen = replace(study.source, manifest=lab.manifest(new)).load(lab.workspace)
        return lab.inputs(ActionUnits(), unseen, trained)

    assert score_new(equalise=True).layout.rate_hz == 28
    with pytest.raises(PlanumError, match="25 frames a second, and the model learned from 30"):
        score_new()


def test_formants_and_cepstra_follow_the_tongue(lab):
    gestures = np.zeros((6, 400))
    gestures[0], gestures[1], gestures[4] = 0.5, np.sin(np.arange(400) / 10), -3
    audio = lab.audio(waveform=voice.speak(gestures, lab.rng), rate_hz=16_000)
    study = lab.load({"audio": audio}, **SHORT)
    [formants], [cepstra] = (lab.arrays(v(features=WINDOWS), study) for v in (Formants, Mfcc))
    second_hz = 1500 * np.exp(0.2 * gestures[1] - 0.03)
    assert np.median(np.abs(np.hstack(formants)[1] - second_hz)) < 50
    assert np.abs(np.corrcoef(gestures[1], np.hstack(cepstra))[0, 1:]).max() > 0.9


def test_a_long_turn_is_inverted_in_pieces_whose_joins_do_not_show(lab, monkeypatch):
    waveform = lab.speech(20)
    rows = [{"audio": lab.audio(waveform=w), **lab.turns((0, 20))} for w in (waveform, -waveform)]
    view = TractVariables(features=WINDOWS)
    [whole] = lab.arrays(view, lab.load(rows[0]))
    monkeypatch.setattr(signals, "_PIECE_S", 8)
    [pieced] = lab.arrays(view, lab.load(rows[1]))  # Another file, and so another cache entry.
    assert 0 < np.abs(pieced - whole).max() < 0.15 * whole.std()


def test_the_pieces_of_a_long_turn_stay_on_its_clock(lab, monkeypatch):
    """The MFCCs have a frame at each end of a piece, which is one more than its length holds."""
    waveform = lab.speech(20)
    rows = [{"audio": lab.audio(waveform=w), **lab.turns((0, 20))} for w in (waveform, -waveform)]
    [whole] = lab.arrays(Mfcc(features=WINDOWS), lab.load(rows[0]))
    monkeypatch.setattr(signals, "_PIECE_S", 4)
    [pieced] = lab.arrays(Mfcc(features=WINDOWS), lab.load(rows[1]))
    assert np.abs(pieced - whole).mean() < 0.02 * whole.std()
