import shutil

import pandas as pd
import pytest

from planum.core.errors import PlanumError, Problems
from planum.io.manifest import read_manifest

STUDY = """\
subject,label,visit,BPRS total,audio
007,SZ,1,50.5,wav/a.wav
008,SZ,2,30,wav/b.wav
009,HC,1,,wav/c.wav
010,HC,2,18,wav/é.wav
"""


@pytest.fixture
def read(tmp_path):
    (tmp_path / "wav").mkdir()
    for name in ("a.wav", "b.wav", "c.wav", "é.wav", "t.rttm"):
        (tmp_path / "wav" / name).write_bytes(name.encode() + bytes(20_000))

    def read(text=STUDY, target="label", **settings):
        (tmp_path / "study.csv").write_text(text, encoding="utf-8")
        problems = Problems()
        found = read_manifest(tmp_path / "study.csv", target=target, problems=problems, **settings)
        problems.raise_any()
        return found

    return read


def test_a_manifest_gives_text_names_absolute_paths_and_numeric_covariates(read, tmp_path):
    manifest = read()
    assert manifest.table.loc[2].to_dict() == {
        "subject": "007",
        "label": "SZ",
        "visit": "1",
        "bprs_total": 50.5,
        "audio": str(tmp_path / "wav" / "a.wav"),
        "id": "a",
    }
    assert manifest.place(14) == "study.csv, row 14"


@pytest.mark.parametrize(
    "twin",
    [
        STUDY.replace("/", "\\"),
        STUDY.replace("wav/", "./WAV/"),
        STUDY.replace(",", ";").replace("50.5", "50,5"),
        STUDY.replace("subject", "Participant ID"),
        STUDY.replace("008,SZ", "008, s z "),
        STUDY.replace(",1,", ",1.0,").replace(",,", ",n/a,"),
        STUDY.replace("é", "e\u0301"),
    ],
)
def test_a_resaved_manifest_reads_like_its_clean_twin(read, twin):
    pd.testing.assert_frame_equal(read(twin).table, read().table)


def test_columns_can_be_mapped_over_ones_of_our_names(read):
    text = STUDY.replace("subject,label,visit", "Patient No,Dx,subject")
    table = read(text, columns={"subject": "Patient No", "label": "DX"}, query="dx != 'x'").table
    assert table["subject"].tolist() == ["007", "008", "009", "010"]
    assert table["label"].tolist() == ["SZ", "SZ", "HC", "HC"]
    assert "dx" not in table


def test_rows_without_a_target_are_left_out_and_the_query_sees_the_labels(read):
    manifest = read(target="BPRS_total", regression=True, query="label == 'HC' or visit == 1")
    assert manifest.table["label"].tolist() == [50.5, 18]
    assert manifest.table["original_label"].tolist() == ["SZ", "HC"]
    assert manifest.left_out.to_numpy().tolist() == [["c", "009", "it has no bprs_total"]]


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("BPRS_total >= 45 or label == 'HC'", "acé"),
        ("`BPRS total` > 20 & `BPRS total` < 40 | Label == 'hc'", "bcé"),
        ("subject != '007'", "bcé"),
        ("subject not in [7, 8]", "cé"),
        ("bprs_total != '' and subject != '7'", "bé"),
        ("visit == 1 and visit == '1'", "ac"),
        ("subject.str.startswith('00') and bprs_total.notna()", "ab"),
        ("visit.isin([2]) and ~(label == 'a&b')", "bé"),
        ("-1 < bprs_total / 2 <= 15", "bé"),
    ],
)
def test_a_query_takes_the_users_own_spelling(read, query, ids):
    assert "".join(read(target=None, query=query).table["id"]) == ids


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"query": "age > 3"}, "has no age column. It has: subject, label"),
        ({"query": "label = 'HC'"}, "cannot be evaluated"),
        ({"query": "label > 3"}, "row 2: label is 'SZ', where a number"),
        ({"query": "visit"}, "true or false for each row"),
        ({"query": "visit.to_csv()"}, "only call these methods"),
        ({"query": "visit == 3"}, "selects none"),
        ({"query": "label == 'HC'"}, "label is HC in every row that data.query selects"),
        ({"target": "panss"}, "has no panss column"),
        ({"regression": True}, "row 2: label is 'SZ', where a number"),
        ({"columns": {"audio": "sound"}}, "has no sound column"),
    ],
)
def test_a_wrong_setting_is_explained(read, settings, cause):
    with pytest.raises(PlanumError, match=cause):
        read(**settings)


def test_one_pass_lists_every_problem(read):
    rows = ["a,P1,x,wav/a.wav", "a,p1,x,wav/b.wav", "b,,x,wav/gone.wav", r"c,P2,x,D:\wav\c.wav"]
    with pytest.raises(PlanumError, match="6 problems") as raised:
        read("\n".join(["id,subject,label,audio", *rows]))
    for cause in (
        "row 3: id a is also that of row 2",
        "row 3: subject p1 looks like P1 in row 2",
        "row 4: the subject is empty",
        "row 4: audio file wav/gone.wav does not exist",
        "row 5: audio file D:/wav/c.wav does not exist",
        "Two or more classes",
    ):
        assert cause in str(raised.value)


def test_one_recording_under_two_subjects_is_refused_even_as_a_copy(read, tmp_path):
    with pytest.raises(PlanumError, match=r"row 4: .* a\.wav of subject 009 is also in row 2"):
        read(STUDY.replace("wav/c.wav", "wav/../wav/a.wav"))
    shutil.copy(tmp_path / "wav" / "a.wav", tmp_path / "wav" / "c.wav")
    with pytest.raises(PlanumError, match=r"row 4: .* is a copy of a\.wav in row 2"):
        read()


@pytest.mark.parametrize(("column", "turns"), [("speaker", "wav/t.rttm"), ("channel", "")])
def test_two_people_may_share_a_recording_if_told_apart(read, column, turns):
    text = f"subject,audio,turns,{column}\nA,wav/a.wav,{turns},1\nB,wav/a.wav,{turns},2\n"
    assert read(text, target=None).table["id"].tolist() == ["A_a", "B_a"]
    with pytest.raises(PlanumError, match="List each recording once"):
        read(text.replace(",2\n", ",1\n"), target=None)


def test_analyze_pairs_are_compared_by_their_voxels(read, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.hdr").write_text("the same header")
        (tmp_path / f"{name}.img").write_text(name)
    assert len(read("subject,image\nA,a.hdr\nB,b.hdr\n", target=None).table) == 2


def test_runs_need_no_label_and_may_share_events(read):
    table = read("subject,bold,events\nA,wav/a.wav,wav/t.rttm\nB,wav,wav/t.rttm\n", None).table
    assert table[["id", "label"]].to_numpy().tolist() == [["a", ""], ["wav", ""]]


@pytest.mark.parametrize(
    ("study", "target", "rows", "subjects"),
    [("trial", "label", 59, 31), ("emodb", "label", 535, 10), ("haxby", None, 12, 1)],
)
def test_real_manifests_have_no_problems(data, study, target, rows, subjects):
    problems = Problems()
    table = read_manifest(data / study / "manifest.csv", target=target, problems=problems).table
    assert (len(table), table["subject"].nunique(), problems.messages) == (rows, subjects, [])
