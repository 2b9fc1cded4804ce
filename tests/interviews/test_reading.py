"""What the readers refuse or assume reaches the user of a study."""

import numpy as np
import pytest

from planum.core.errors import PlanumError
from tests.io.test_audio import write_media
from tests.io.test_faces import write_video


def subtitles(lab, text):
    (lab.folder / "talk.srt").write_text(text)
    return "talk.srt"


def test_a_long_recording_whose_turns_name_nobody_is_refused(lab):
    turns = subtitles(lab, "00:00:01,000 --> 00:03:05,000\nso then\n")
    row = {"tract": lab.table(190, rate_hz=10), "turns": turns}
    with pytest.raises(PlanumError, match=r"its turns name nobody.*single_speaker"):
        lab.load(row)
    assert len(lab.load(row, single_speaker=True)) == 9


def test_turns_in_milliseconds_are_refused_without_audio(lab):
    with pytest.raises(PlanumError, match="not milliseconds"):
        lab.load({"face": lab.face(25), **lab.turns((300, 24_000))})


def test_what_the_readers_assume_reaches_the_notes_once_for_each_kind(lab):
    turns = subtitles(lab, "00:01,000 --> 00:24,000\nP: a\n\n00:24,900 --> 00:24,500\nP: b\n")
    rows = [{"audio": lab.audio(25), "turns": turns, "age": age} for age in (30, 41, 52, "old")]
    path = lab.folder / rows[2]["audio"]
    path.write_bytes((content := path.read_bytes())[:40] + bytes(4) + content[44:])
    for _ in ("read", "cached"):
        notes = lab.load(*rows).notes
        age, turn, lone, sound = (n for n in notes if n.startswith(("study", "In r")))
        assert "all count as the subject's" in lone
        assert "age 'old' in row 5" in age
        assert "In r0, turns: 1 of 2 turns stop before" in turn and "Likewise in 3 more" in turn
        assert "In r2, audio: its header is unfinished" in sound


def test_the_channel_column_picks_a_sound_track(lab):
    sounds = [np.zeros(200_000, "f4"), lab.speech(25).astype("f4")]
    write_media(lab.folder / "call.mov", "mov", "pcm_s16le", sounds, 8000)
    study = lab.load({"audio": "call.mov", "channel": "track2"}, cut_silences=False)
    assert study.qc["audio_silent"][0] < 0.5


def test_a_face_keeps_the_clock_of_a_video_that_slows_down(lab):
    write_video(lab.folder / "talk.mp4", np.r_[0:450, 450:750:2])  # 25 s, where OpenFace sees 20.
    (recording,) = lab.load({"face": lab.face(20), "video": "talk.mp4"}).recordings
    np.testing.assert_allclose(recording.usable("face"), [[0, 25]], atol=0.15)
