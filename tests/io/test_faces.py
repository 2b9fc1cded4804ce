import av
import numpy as np
import pandas as pd
import pytest

from planum.core.errors import PlanumError
from planum.io.faces import read_face
from planum.io.tracks import read_track

UNITS = np.random.default_rng(0).uniform(0, 5, (2, 60)).round(2)
CLEAN = pd.DataFrame(
    {
        "frame": np.arange(1, 61),
        "face_id": 0,
        "timestamp": (np.arange(60) / 30).round(3),
        "confidence": 0.98,
        "success": 1,
        "AU12_r": UNITS[1],
        "AU04_r": UNITS[0],
        "AU04_c": 1,
    }
)
OTHER = CLEAN.assign(face_id=1, AU04_r=0.5)


@pytest.fixture
def read(tmp_path):
    def read(frame, saving=None, reader=read_face, **settings):
        frame.to_csv(tmp_path / "face.csv", index=False, **saving or {})
        return reader(tmp_path / "face.csv", **settings)

    return read


def assert_is_the_clean_face(track):
    assert track.channels == ("AU04", "AU12")
    assert np.array_equal(track.values, UNITS.astype(np.float32))
    assert np.allclose(track.times_s, np.arange(60) / 30, atol=5e-4)
    assert track.valid.all()
    assert track.rate_hz == pytest.approx(30, abs=0.02)


@pytest.mark.parametrize(
    ("frame", "saving"),
    [
        (CLEAN, {}),
        (CLEAN, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}),
        (CLEAN, {"sep": "\t", "encoding": "utf-16"}),
        (CLEAN, {"quoting": 1, "lineterminator": "\r\n"}),
        (CLEAN.rename(columns=lambda name: f" {name.upper()}"), {}),
        (CLEAN.drop(columns="face_id"), {}),
        (CLEAN.iloc[::-1, ::-1], {}),
        (pd.concat([CLEAN, CLEAN[10:40]]), {}),
        (pd.concat([OTHER[:3], CLEAN]), {}),
    ],
)
def test_a_resaved_face_reads_like_its_clean_twin(read, frame, saving):
    assert_is_the_clean_face(read(frame, saving, rate_hz=25))


@pytest.mark.parametrize(
    "timestamps",
    [
        0,
        np.nan,
        np.arange(60) / 1000,
        np.arange(60) * 33,
        np.arange(60) // 30,
        np.arange(60),
        CLEAN.frame,
        1e9 + CLEAN.timestamp,
    ],
)
def test_absurd_timestamps_need_the_rate(read, timestamps):
    with pytest.raises(PlanumError, match=r"face\.csv: .*data\.face_rate_hz"):
        read(CLEAN.assign(timestamp=timestamps))
    assert_is_the_clean_face(read(CLEAN.assign(timestamp=timestamps), rate_hz=30))


def test_timestamps_that_count_frames_keep_their_gaps(read):
    frame = CLEAN.assign(timestamp=CLEAN.frame).drop(columns="frame").drop(range(20, 30))
    with pytest.raises(PlanumError, match="count frames, not seconds"):
        read(frame)
    assert np.allclose(read(frame, rate_hz=30).times_s, frame.index / 30)
    each_second = CLEAN.assign(frame=30 * np.arange(60), timestamp=np.arange(60))
    assert read(each_second).rate_hz == 1


def test_one_of_several_faces_must_be_chosen(read):
    both = pd.concat([OTHER, CLEAN]).sort_values("frame")
    assert_is_the_clean_face(read(both, face_id="0"))
    with pytest.raises(PlanumError, match=r"several faces: 0 \(60 frames\), 1 \(60 frames\)"):
        read(both)
    with pytest.raises(PlanumError, match="row 3: it has the time of row 2 and other values"):
        read(both.drop(columns="face_id"))


def test_lost_frames_are_those_that_the_format_marks(read):
    frame = CLEAN.copy()
    frame.loc[1, "success"] = 0
    frame.loc[2, "confidence"] = 0.03
    frame.loc[3, "AU04_r"] = np.nan
    frame.loc[4, ["AU04_r", "AU12_r"]] = -100
    frame.loc[5, ["AU04_r", "AU12_r"]] = 0
    track = read(frame)
    assert np.flatnonzero(~track.valid).tolist() == [1, 2, 3, 4]
    assert np.isfinite(track.values).all()
    assert np.flatnonzero(~read(frame.drop(columns="success")).valid).tolist() == [2, 3, 4, 5]


def test_a_video_in_which_py_feat_found_no_face_is_all_lost(read):
    track = read(pd.DataFrame({"AU01": np.nan, "AU02": np.nan, "frame": range(9)}), rate_hz=30)
    assert track.valid.tolist() == [False] * 9


def test_dropped_frames_leave_a_gap_and_the_rate_alone(read):
    track = read(CLEAN.drop(range(20, 35)))
    assert np.array_equal(track.times_s, CLEAN["timestamp"].drop(range(20, 35)))
    assert track.rate_hz == pytest.approx(30, abs=0.05)
    assert track.notes == ("gaps where frames are missing: 1",)


def test_a_variable_rate_keeps_its_timestamps(read):
    times_s = np.cumsum(np.tile([0.025, 0.04, 0.055], 20)).round(3)
    track = read(CLEAN.assign(timestamp=times_s))
    assert np.array_equal(track.times_s, times_s)
    assert track.rate_hz == pytest.approx(25, abs=0.3)
    assert "the frame rate varies" in track.notes


def test_a_last_row_cut_short_is_a_lost_frame(tmp_path):
    (path := tmp_path / "face.csv").write_text(CLEAN.to_csv(index=False)[:-9])
    assert read_face(path).valid.tolist() == [True] * 59 + [False]


def test_daic_woz_gives_its_fourteen_intensities(tmp_path):
    units = [f"AU{n:02d}" for n in (1, 2, 4, 5, 6, 9, 10, 12, 14, 15, 17, 20, 25, 26)]
    header = ", ".join(
        ["frame, timestamp, confidence, success", *(f"{u}_r" for u in units), "AU04_c"]
    )
    rows = [f"{n + 1}, {n / 30:.6g}, 0.97, 1" + ", 0.25" * 14 + ", 1" for n in range(9)]
    (path := tmp_path / "300_CLNF_AUs.txt").write_text("\n".join([header, *rows]))
    track = read_face(path)
    assert (track.channels, track.rate_hz) == (tuple(units), 30)
    assert (track.values == 0.25).all()


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (CLEAN.drop(columns=["AU04_r", "AU12_r"]), "no action-unit intensities"),
        (CLEAN.assign(AU12_r=np.nan), "no values under au12_r"),
        (CLEAN.assign(AU12_r=1234), "row 2: AU12 is 1234"),
        (CLEAN.assign(AU12_r=["1"] * 59 + ["#REF!"]), "row 61: au12_r is '#REF!'"),
        (CLEAN[:0], "no frames"),
    ],
)
def test_a_faulty_face_is_refused_with_its_cause(read, frame, cause):
    with pytest.raises(PlanumError, match=cause):
        read(frame)


@pytest.mark.parametrize(
    ("name", "units", "rate_hz", "needs_rate"),
    [
        ("openface/nospaces_60fps_person1.csv", 17, 1800 / 31.009, False),
        ("openface/pre2_spaces_pyfeat.csv", 17, 24, True),
        ("openface/synthetic_sorted_columns.csv", 18, 10, False),
        ("openface/v2_all_failed_10fps.csv", 17, 10, False),
        ("openface/v2_failed_frames.csv", 17, 30, False),
        ("openface/v2_zero_timestamps_garbage_face_id.csv", 17, 24, True),
        ("pyfeat/video_001.csv", 20, 24, True),
    ],
)
def test_real_faces_match_pandas(data, name, units, rate_hz, needs_rate):
    path = data / "formats" / name
    if needs_rate:
        with pytest.raises(PlanumError, match="frame rate"):
            read_face(path)
    track, table = read_face(path, rate_hz=24), pd.read_csv(path, skipinitialspace=True)
    expected = table.filter(regex=r"^AU\d\d(_r)?$").sort_index(axis="columns")
    assert track.channels == tuple(column[:4] for column in expected)
    assert (len(track.channels), track.times_s[0]) == (units, 0)
    assert track.rate_hz == pytest.approx(rate_hz, abs=0.01)
    np.testing.assert_allclose(track.values.T, expected, rtol=1e-6)
    tracked = (table.get("success", 1) == 1) & (table.get("confidence", 1) >= 0.75)
    assert (track.valid == tracked).all()


def test_a_tract_table_gives_its_numeric_columns(read):
    frame = pd.DataFrame({"Time (s)": [0, 0.01, 0.02], "la": [1, np.nan, 3], "TBCD": 0, "by": "x"})
    track = read(frame, reader=read_track)
    assert (track.channels, track.rate_hz) == (("LA", "TBCD"), 100)
    assert track.values[:, track.valid].tolist() == [[1, 3], [0, 0]]
    assert track.valid.tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"time": [0, 10, 20], "LA": 1}, "imply 0.1 frames a second"),
        ({"time": [0, np.nan, 0.02], "LA": 1}, "row 3: the frame has no time"),
        ({"LA": [1, 2], "LP": 1}, "no time column"),
        ({"time": [0, 0.01]}, "no variables"),
    ],
)
def test_a_faulty_tract_table_is_refused_with_its_cause(read, columns, cause):
    with pytest.raises(PlanumError, match=cause):
        read(pd.DataFrame(columns), reader=read_track)


def test_openface_s_own_decimal_commas_are_read(tmp_path):
    text = CLEAN.to_csv(index=False).replace(",", ", ").replace(".", ",")
    (path := tmp_path / "face.csv").write_text(text)
    assert_is_the_clean_face(read_face(path))


def test_libreface_gives_its_intensities_and_its_times(read):
    columns = {
        "frame_idx": range(60),
        "frame_time_in_ms": np.arange(60) / 0.03,
        "au_4": 1,
        "au_7": 0,
    }
    frame = pd.DataFrame({**columns, "au_4_intensity": UNITS[0], "au_12_intensity": UNITS[1]})
    assert_is_the_clean_face(read(frame))


FEAT = pd.DataFrame({"FaceScore": 0.99, "AU04": UNITS[0], "AU12": UNITS[1], "frame": range(60)})


def test_py_feat_s_weaker_second_detections_are_dropped(read):
    both = pd.concat([FEAT[::4].assign(FaceScore=0.6, AU04=0.1), FEAT]).sort_values("frame")
    assert_is_the_clean_face(track := read(both, rate_hz=30))
    assert "a second, less certain face was ignored in 15 of its rows" in track.notes


@pytest.mark.parametrize("saving", [{}, {"sep": ";", "decimal": ","}])
def test_one_of_py_feat_s_identities_must_be_chosen(read, saving):
    other = FEAT.assign(Identity="Person_0", AU04=0.1, FaceScore=0.8)
    both = pd.concat([other, FEAT.assign(Identity="Person_1")])
    assert_is_the_clean_face(read(both, saving, rate_hz=30, face_id="person_1"))
    with pytest.raises(PlanumError, match=r"several faces: Person_0 \(60 frames\), Person_1"):
        read(both, saving, rate_hz=30)
    split = FEAT.assign(Identity=np.repeat(["Person_0", "Person_1"], 30))
    assert_is_the_clean_face(read(split, saving, rate_hz=30))


def write_video(path, ticks):
    """Blank pictures, each at its count of thirtieths of a second."""
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", 30, width=16, height=16)
        for tick in ticks:
            image = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            image.pts = int(tick)
            container.mux(stream.encode(image))
        container.mux(stream.encode(None))


def test_frames_take_their_times_from_a_video_of_variable_rate(read, tmp_path):
    write_video(video := tmp_path / "a.mp4", ticks := np.r_[0:30, 30:90:2])
    stamped = CLEAN.assign(timestamp=np.arange(60) / 20)
    for frame in (stamped, FEAT):
        np.testing.assert_allclose(read(frame, video=video).times_s, ticks / 30)
    other = read(stamped[:40], video=video)
    assert other.times_s[-1] == 39 / 20 and "not the video's 60" in other.notes[0]
