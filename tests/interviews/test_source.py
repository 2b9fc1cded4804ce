import numpy as np
import pytest
import soundfile

from planum import PlanumError
from planum.studies.interviews import Interviews
from planum.studies.speech import files


def starts(study, column):
    samples = [sample.spans for sample in study.samples]
    return [sample[column][:, 1].round(1).tolist() for sample in samples if column in sample]


def test_windows_lie_in_the_subjects_turns_and_avoid_overlap(lab):
    turns = lab.turns((0, 4, "her"), (5, 16), (16, 20, "her"), (19, 32))
    study = lab.load({"tract": lab.table(32), "face": lab.face(32), **turns})
    assert starts(study, "tract") == starts(study, "face") == [[5, 10, 20, 25]]
    assert study.table["id"].tolist() == ["r0-1"]


def test_a_breath_does_not_end_a_turn_but_a_word_from_the_interviewer_does(lab):
    turns = lab.turns((0, 3), (3.2, 6), (6.05, 6.15, "her"), (6.2, 12), (13, 20))
    speech = lab.load({"tract": lab.table(), **turns}, windows_per_sample=1).recordings[0].speech
    assert speech == pytest.approx(np.array([[0, 6], [6.2, 12], [13, 20]]))


def test_lost_video_costs_no_voice_and_windows_move_to_keep_the_face(lab):
    study = lab.load({"tract": lab.table(43), "face": lab.face(43, lost_s=[(0, 2), (24, 43)])})
    assert starts(study, "face") == [[2.0, 7.0, 12.0, 17.0]]
    assert starts(study, "tract") == [[2.0, 7.0, 12.0, 17.0], [22.0, 27.0, 32.0, 37.0]]
    assert study.qc["status"][0] == "partly used"
    assert "face: 21.1 s of the subject's speech is lost" in study.qc["reason"][0]


def test_short_gaps_are_bridged_with_their_neighbours_and_long_ones_split(lab):
    short, long = lab.face(lost_s=[(7, 7.1)]), lab.face(lost_s=[(7, 7.5)])
    qc = lab.load({"face": short}, {"face": long}, window_s=5).qc
    assert qc["status"].tolist() == ["used", "left out"]
    assert qc["face_bridged_s"][0] == pytest.approx(5 / 30, abs=0.01)


def test_a_dead_microphone_costs_no_face_and_is_counted_with_clipping(lab):
    waveform = lab.speech(40)
    waveform[160_000:], waveform[:3200] = 0, 1
    row = {"audio": lab.audio(waveform=waveform), "face": lab.face(40), **lab.turns((0, 40))}
    qc = lab.load(row).qc.iloc[0]
    assert (qc["audio_samples"], qc["face_samples"]) == (1, 2)
    assert (qc["audio_silent"], qc["audio_clipped"]) == pytest.approx((0.5, 0.01), abs=1e-3)


def test_windows_pool_across_recordings_only_when_asked(lab):
    rows = [{"subject": "a", "tract": lab.table(11)} for _ in range(2)]
    with pytest.raises(PlanumError, match="too little for a sample of 4 windows of 5 s"):
        lab.load(*rows, window_s=5)
    pooled = lab.load(*({**row, "pool": "p"} for row in rows), window_s=5)
    assert pooled.table["id"].tolist() == ["p-1"]
    assert pooled.qc["samples"].tolist() == [1, 1]


def test_two_subjects_never_share_a_pool(lab):
    study = lab.load(*({"pool": "p", "tract": lab.table()} for _ in range(2)))
    assert study.table["id"].tolist() == ["s0_p-1", "s1_p-1"]


def test_a_pool_that_disagrees_on_the_target_is_refused(lab):
    rows = [{"subject": "a", "pool": "p", "label": label, "tract": lab.table()} for label in "xy"]
    with pytest.raises(PlanumError, match="row 3: label is y, but x in row 2 of the same pool"):
        lab.load(*rows, target="label")


def test_whole_turns_are_those_over_five_seconds(lab):
    turns = lab.turns((0, 5), (6, 11.5), (13, 30))
    study = lab.load({"tract": lab.table(30), **turns}, whole_turns=True)
    assert [s.spans["tract"][0, 1:].tolist() for s in study.samples] == [[6, 11.5], [13, 30]]
    assert study.confounds["turn_s"].tolist() == [5.5, 17]


def test_a_long_recording_needs_turns_or_a_promise(lab):
    row = {"tract": lab.table(200, rate_hz=20)}
    with pytest.raises(PlanumError, match=r"row 2: r0 lasts 3.3 minutes.*single_speaker=true"):
        lab.load(row)
    assert len(lab.load(row, single_speaker=True)) == 10
    with pytest.raises(PlanumError, match=r"^study.csv, row 2: turns file absent.rttm does not"):
        lab.load({**row, "turns": "absent.rttm"})


def test_long_silences_are_cut_from_a_monologue(lab, data):
    speech, rate_hz = soundfile.read(data / "emodb" / "audio" / "03a01Nc.flac")
    quiet = 3e-4 * lab.rng.standard_normal(6 * rate_hz)
    audio = lab.audio(waveform=np.r_[speech, speech, quiet, speech], rate_hz=rate_hz)
    study = lab.load({"audio": audio}, window_s=1, windows_per_sample=1)
    length_s = len(speech) / rate_hz
    expected = [[0, 2 * length_s], [2 * length_s + 6, 3 * length_s + 6]]
    assert study.recordings[0].speech == pytest.approx(np.array(expected), abs=0.3)


def test_a_face_of_another_length_than_its_audio_is_left_out_with_the_reason(lab):
    row = {"audio": lab.audio(25), "face": lab.face(30), **lab.turns((0, 25))}
    qc = lab.load(row).qc.iloc[0]
    assert (qc["audio_samples"], qc["face_samples"]) == (1, 0)
    assert "it lasts 30.0 s and the audio 25.0 s" in qc["reason"]
    assert lab.load(row, max_mismatch_s=6).qc["face_samples"][0] == 1


def test_one_pass_lists_every_problem(lab):
    with pytest.raises(PlanumError) as caught:
        lab.load(
            {"face": "absent.csv"},
            {"face": lab.table()},
            {"face": lab.face(), **lab.turns((0, 9), (9, 20, "her")), "speaker": ""},
            {"audio": lab.audio(5), **lab.turns((0, 5000))},
        )
    lines = str(caught.value).splitlines()
    causes = ["4 problems", "does not exist", "no action-unit", "several speakers", "run to 5000"]
    assert all(cause in line for cause, line in zip(causes, lines, strict=True))


def test_a_class_that_loses_every_recording_is_an_error(lab):
    rows = {"label": "x", "tract": lab.table(20)}, {"label": "y", "tract": lab.table(8)}
    with pytest.raises(PlanumError, match="no recording whose label is y gives a sample"):
        lab.load(*rows, target="label", window_s=5)


def test_qc_has_every_row_in_order_with_its_reason(lab):
    rows = [{"label": label, "tract": lab.table()} for label in ("x", "", "y")]
    qc = lab.load(*rows, {"label": "x"}, target="label").qc
    assert qc["status"].tolist() == ["used", "left out", "used", "left out"]
    assert qc["reason"][1] == "it has no label"
    assert "names no audio" in qc["reason"][3]


def test_a_file_is_parsed_once_whatever_the_settings(lab, monkeypatch):
    row = {"face": lab.face()}
    lab.load(row)
    monkeypatch.setattr(files, "read_face", None)
    assert len(lab.load(row, window_s=2, max_gap_s=0.1, windows_per_sample=5)) == 2


@pytest.mark.parametrize("setting", [{"window_s": 0}, {"windows_per_sample": 1.5}, {"tables": "a"}])
def test_absurd_settings_are_refused_by_name(setting):
    with pytest.raises(PlanumError, match=f"data.{next(iter(setting))} is"):
        Interviews(**setting)
