"""The real networks, on videos that are put together from real clips."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.films import read_video, write_video
from planum.tracking import faces

pytestmark = pytest.mark.usefixtures("face_weights")
N_FRAMES = 60
TIMES_S = np.arange(N_FRAMES) / 15


@pytest.fixture(scope="module")
def clips(data):
    """Every other frame of two people's first seconds, and OpenFace's values for the first's."""
    frames = [
        np.array([pixels for _, pixels in read_video(data / "trial/video" / name, 384, 256, 6)])
        for name in ("trial_truth_001.mp4", "trial_truth_002.mp4")
    ]
    chosen = slice(60, 60 + 2 * N_FRAMES, 2)
    openface = pd.read_csv(data / "trial/face/trial_truth_001.csv", skipinitialspace=True)
    return frames[0][chosen], frames[1][chosen], openface[chosen].reset_index()


@pytest.fixture
def track(prepare, tmp_path):
    def run(frames, rotation=0, **cells):
        if frames is not None:
            write_video(tmp_path / "a.mp4", zip(TIMES_S, frames, strict=True), rotation=rotation)
        manifest, qc = prepare([{"subject": "p", "video": "a.mp4", **cells}], single_speaker=True)
        name = manifest["face"][0]
        return pd.read_csv(tmp_path / "out" / name) if name else None, qc.iloc[0]

    return run


def test_a_phones_video_agrees_with_openface_frame_by_frame(track, clips):
    subject, _, openface = clips
    table, qc = track(np.rot90(subject, 1, (1, 2)), rotation=-90)
    np.testing.assert_allclose(table["time"], TIMES_S, atol=1e-3)
    assert table["lips_apart"].corr(openface["AU25_r"]) > 0.6
    assert table["blink"].corr(openface["AU45_r"]) > 0.6
    assert table["head_roll_deg"].abs().max() < 25
    assert table["head_yaw_deg"].corr(openface["pose_Ry"]) < -0.6  # OpenFace's sign is the other.
    assert (qc["status"], "sound" in qc["reason"]) == ("partly ready", True)


def test_a_cut_to_someone_else_is_lost_and_the_subject_is_found_again(track, clips, monkeypatch):
    monkeypatch.setattr(faces, "PART_S", 1.5)
    subject, other, _ = clips
    frames = subject.copy()
    frames[19:32], frames[47:49] = np.roll(other, -50, 2)[19:32], 0
    table, qc = track(frames)
    assert list(np.flatnonzero(table["success"] == 0)) == [*range(19, 32), 47, 48]
    assert qc["faces"] == "2"


def test_in_a_gallery_the_face_that_speaks_is_followed_as_the_tiles_swap(track, clips, tmp_path):
    subject, other, openface = clips
    frames = np.concatenate([subject, other[[0] * N_FRAMES]], 2)
    frames[34:] = np.roll(frames[34:], 384, 2)
    table, qc = track(frames)
    assert (table, qc["status"]) == (None, "doubtful")

    (tmp_path / "a.rttm").write_text("SPEAKER a 1 0 4 <NA> <NA> p <NA> <NA>\n")
    table, qc = track(None, turns="a.rttm")
    assert table["success"].all()
    assert table["lips_apart"].corr(openface["AU25_r"]) > 0.6

    still, _ = track(None, face_id=3 - int(qc["face_id"]))
    assert still["lips_apart"].std() < 0.3 * table["lips_apart"].std()


def test_the_only_face_is_in_doubt_if_it_talks_in_the_others_turns(track, clips, tmp_path):
    frames = clips[0].copy()
    frames[30:] = frames[30]
    (tmp_path / "a.rttm").write_text(
        "SPEAKER a 1 0 2 <NA> <NA> seen <NA> <NA>\nSPEAKER a 1 2 2 <NA> <NA> unseen <NA> <NA>\n"
    )
    table, qc = track(frames, turns="a.rttm", speaker="unseen")
    assert (table, qc["status"]) == (None, "doubtful")
    table, _ = track(None, turns="a.rttm", speaker="seen")
    assert table["success"].all()


def test_a_damaged_or_empty_video_gives_a_reason_and_the_rest_go_on(prepare, clips, tmp_path):
    whole = write_video(tmp_path / "whole.mp4", zip(TIMES_S[:9], clips[0], strict=False))
    write_video(tmp_path / "dark.mp4", zip(TIMES_S[:9], 0 * clips[0], strict=False))
    (tmp_path / "torn.mp4").write_bytes(whole.read_bytes()[:5000])
    rows = [{"subject": name, "video": f"{name}.mp4"} for name in ("torn", "dark", "whole")]
    manifest, qc = prepare(rows, single_speaker=True)
    assert list(manifest["face"]) == ["", "", "faces/whole.csv"]
    assert "torn.mp4 cannot be read" in qc["reason"][0]
    assert "No face was found" in qc["reason"][1]
