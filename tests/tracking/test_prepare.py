"""The prepared folder. The voice networks are simulated, unless a test asks for weights."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from bs4 import BeautifulSoup

from benchmarks.spliced import splice
from benchmarks.turns import scores
from planum.cli import main
from planum.core.errors import PlanumError
from planum.io.audio import read_audio
from planum.io.turns import read_turns, subject_spans
from planum.studies.interviews import Interviews
from planum.tracking import monologues, turns, weights
from planum.tracking import prepare as preparing
from planum.tracking.prepare import Preparation

RATE_HZ = 16_000


def hear_tones(segmentation, voiceprints, audio, channel, first_s, stop_s):
    """Each second is a piece, and its pitch is its voice."""
    seconds = read_audio(audio, RATE_HZ).reshape(-1, RATE_HZ)
    pitches = np.abs(np.fft.rfft(seconds)).argmax(1) // 100
    pieces = np.arange(len(seconds))[:, None] + np.array([0.0, 1.0])
    prints = np.eye(192)[pitches] + np.random.default_rng(0).normal(0, 0.02, (len(pieces), 192))
    prints /= np.linalg.norm(prints, axis=1, keepdims=True)
    found = {"speech": pieces, "overlaps": pieces[:0], "pieces": pieces, "prints": prints}
    return found | {"groups": (pitches != pitches[0])[None] + 1}


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """Four interviews by one person, who speaks first, and a fifth by someone else."""
    monkeypatch.setattr(turns, "hear", hear_tones)
    monkeypatch.setattr(preparing, "onnx_runtime", lambda: None)
    monkeypatch.setattr(weights.Weights, "fetch", lambda self, folder: folder / self.name)
    for name, voices in {"a": (9, 1), "b": (9, 2), "c": (9, 3), "d": (9, 4), "e": (8, 5)}.items():
        pitches_hz = 100 * np.repeat(voices, [4 * RATE_HZ, 8 * RATE_HZ])
        sound = np.sin(2 * np.pi * pitches_hz * np.arange(12 * RATE_HZ) / RATE_HZ) / 2
        soundfile.write(tmp_path / f"{name}.wav", sound, RATE_HZ)
    return [
        {"subject": f"00{number}", "label": "xy"[number % 2], "site": "01", "audio": f"{name}.wav"}
        for number, name in enumerate("abcde")
    ]


def test_a_doubtful_row_is_shown_first_and_left_out_of_training(prepare, rows, tmp_path, workspace):
    rows[4]["id"] = "<b>=e/../f"
    manifest, qc = prepare(rows)
    assert list(manifest["speaker"]) == [*["voice-2"] * 4, ""]
    assert (manifest["subject"][1], manifest["site"][1]) == ("001", "01")
    assert list(qc["status"]) == [*["ready"] * 4, "doubtful"]
    page = BeautifulSoup((tmp_path / "out/review.html").read_text(), "html.parser")
    assert page.h2.text.startswith("<b>=e/../f")
    assert len(page.select("audio[src^='data:']")) == 10

    source = Interviews(manifest=tmp_path / "out/manifest.csv", window_s=2, windows_per_sample=3)
    study = source.load(workspace)
    assert list(study.qc["samples"]) == [1, 1, 1, 1, 0]
    assert "review.html" in study.qc["reason"].iloc[4]
    np.testing.assert_allclose(study.recordings[0].speech, [[4.15, 12]])


def test_a_correction_computes_nothing_again_and_touches_no_other_row(prepare, rows, tmp_path):
    def touched():
        files = [*tmp_path.glob("cache/**/*.npz"), *tmp_path.glob("out/turns/*")]
        return {file: file.stat().st_mtime_ns for file in files}

    prepare(rows)
    before = touched()
    rows[4]["speaker"], rows[0]["speaker"] = "Voice 2", "patient"
    manifest, qc = prepare(rows)
    assert list(manifest["speaker"]) == ["", *["voice-2"] * 4]
    assert "speaker is patient" in qc["reason"][0]
    assert touched() == before


def test_a_clip_names_the_interviewer_and_given_files_are_kept(prepare, rows, tmp_path):
    soundfile.write(tmp_path / "clip.wav", read_audio(tmp_path / "e.wav", RATE_HZ)[:64000], RATE_HZ)
    (tmp_path / "own.rttm").write_text("SPEAKER a 1 5 4 <NA> <NA> patient <NA> <NA>\n")
    (tmp_path / "gaze.csv").write_text("time,x\n")
    given = {"turns": "own.rttm", "speaker": "patient", "gaze": "gaze.csv"}
    manifest, _ = prepare([rows[0] | given, rows[4] | {"interviewer": "clip.wav"}])
    assert list(manifest["speaker"]) == ["patient", "voice-2"]
    assert list(manifest["turns"]) == [str(tmp_path / "own.rttm"), "turns/e.rttm"]
    assert manifest["gaze"][0] == str(tmp_path / "gaze.csv")


def test_nothing_that_was_changed_by_hand_is_replaced(prepare, rows, tmp_path, workspace):
    manifest, _ = prepare(rows)
    prepared, edited = tmp_path / "out/manifest.csv", tmp_path / "out/turns/a.rttm"
    edited.write_text(text := edited.read_text().replace("4.150", "5.000"))
    manifest.assign(speaker="voice-2").to_csv(prepared, index=False)
    with pytest.raises(PlanumError, match=r"manifest\.csv would be replaced"):
        prepare(rows)
    qc = Preparation(manifest=prepared).run(tmp_path / "out", workspace)
    assert set(qc["status"]) == {"ready"}
    assert edited.read_text() == text


def test_the_users_manifest_is_not_overwritten(rows, tmp_path, workspace):
    pd.DataFrame(rows).to_csv(tmp_path / "manifest.csv", index=False)
    with pytest.raises(PlanumError, match="would be replaced"):
        Preparation(manifest=tmp_path / "manifest.csv").run(tmp_path, workspace)


def test_the_command_needs_no_labels_and_names_the_next_step(rows, tmp_path, capsys):
    pd.DataFrame(rows).drop(columns="label").to_csv(tmp_path / "raw.csv", index=False)
    folders = [f"output_dir={tmp_path}/out", f"cache_dir={tmp_path}/cache", "workers.jobs=1"]
    main(["prepare", f"data.manifest={tmp_path}/raw.csv", *folders])
    assert "4 of 5 recordings are ready" in capsys.readouterr().out


def withhold(monkeypatch, *missing):
    def fetch(self, folder):
        if self in missing:
            raise PlanumError(f"{self.name} could not be downloaded.")
        return folder / self.name

    monkeypatch.setattr(weights.Weights, "fetch", fetch)


def samples_in_training(folder, workspace):
    source = Interviews(manifest=folder / "out/manifest.csv", window_s=2, windows_per_sample=3)
    return list(source.load(workspace).qc["samples"])


def test_without_the_voice_networks_short_clips_and_given_turns_still_train(
    prepare, rows, tmp_path, workspace, monkeypatch
):
    withhold(monkeypatch, weights.SEGMENTATION, weights.VOICEPRINTS)
    (tmp_path / "own.rttm").write_text("SPEAKER a 1 4 8 <NA> <NA> patient <NA> <NA>\n")
    long = np.tile(read_audio(tmp_path / "d.wav", RATE_HZ), 16)
    soundfile.write(tmp_path / "d.wav", long, RATE_HZ)
    rows[0] |= {"turns": "own.rttm", "speaker": "patient"}
    rows[4] |= {"interviewer": "a.wav"}
    manifest, qc = prepare(rows)
    assert list(qc["status"]) == ["ready", *["partly ready"] * 2, *["doubtful"] * 2]
    assert qc["reason"][1:].str.contains("campplus_cn_en_common.pt").all()
    assert list(manifest["speaker"]) == ["patient", *[""] * 4]
    assert samples_in_training(tmp_path, workspace) == [1, 2, 2, 0, 0]

    withhold(monkeypatch)
    assert list(prepare(rows[1:3])[0]["speaker"]) == ["voice-2"] * 2


def test_without_voiceprints_a_clip_with_a_second_voice_is_set_aside(
    prepare, rows, tmp_path, monkeypatch
):
    withhold(monkeypatch, weights.VOICEPRINTS)
    monkeypatch.setattr(monologues, "hear", hear_tones)
    soundfile.write(tmp_path / "a.wav", read_audio(tmp_path / "a.wav", RATE_HZ)[64000:], RATE_HZ)
    _, qc = prepare(rows[:2])
    assert list(qc["status"]) == ["partly ready", "doubtful"]
    assert "A second voice is heard" in qc["reason"][1]


def test_a_chosen_voice_is_not_dropped_for_lack_of_a_network(prepare, rows, monkeypatch):
    withhold(monkeypatch, weights.VOICEPRINTS)
    with pytest.raises(PlanumError, match="could not be downloaded"):
        prepare([rows[0] | {"speaker": "voice-2"}, rows[1]])


def test_damaged_sound_does_not_stop_the_training(prepare, rows, tmp_path, workspace):
    (tmp_path / "e.wav").write_bytes(b"RIFF and no more")
    assert prepare(rows)[1]["status"][4] == "failed"
    assert samples_in_training(tmp_path, workspace) == [1, 1, 1, 1, 0]


def test_training_on_videos_alone_points_to_prepare(tmp_path, workspace):
    (tmp_path / "raw.csv").write_text("subject,label,video\na,x,a.mp4\nb,y,b.mp4\n")
    with pytest.raises(PlanumError, match="planum prepare"):
        Interviews(manifest=tmp_path / "raw.csv").load(workspace)


@pytest.mark.usefixtures("voice_weights")
def test_the_real_networks_keep_the_subject_and_not_the_interviewer(prepare, tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "PART_S", 30)
    (truth,) = splice("librispeech", tmp_path, 1, 60, seed=0)
    manifest, _ = prepare(
        [{"subject": "p", "audio": truth.audio, "interviewer": truth.interviewer}]
    )
    found = read_turns(tmp_path / "out" / manifest["turns"][0])
    score = scores(subject_spans(found, manifest["speaker"][0], "found"), truth.turns, "patient")
    assert score["other_s"] < 0.02 * score["kept_s"]
    assert score["solo_kept_s"] > 0.8 * score["solo_s"]
