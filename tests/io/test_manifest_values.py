"""Marks and codes for missing, stray words, alike headers, and codes that two people share."""

import numpy as np
import pandas as pd
import pytest

from planum.core.errors import PlanumError, Problems
from planum.io.files import locate
from planum.io.manifest import read_manifest

AGES = [31, 45, 28, 52, 39, 24, 47, 36]


@pytest.fixture
def read(tmp_path):
    def read(columns, target="label", **settings):
        table = {"subject": list("ABCDEFGH"), "label": ["SZ", "HC"] * 4, **columns}
        pd.DataFrame(table).to_csv(tmp_path / "study.csv", index=False)
        problems = Problems()
        found = read_manifest(tmp_path / "study.csv", target=target, problems=problems, **settings)
        problems.raise_any()
        return found

    return read


@pytest.mark.parametrize("mark", [".", ".b", "?", "#NULL!", "NA", "-", "missing", "#REF!", "??"])
def test_another_program_s_mark_is_no_class_and_no_age(read, mark):
    manifest = read({"label": [*["SZ", "HC"] * 3, mark, mark], "age": [mark, *AGES[1:]]})
    assert set(manifest.table["label"]) == {"SZ", "HC"}
    np.testing.assert_array_equal(manifest.table["age"], [np.nan, *AGES[1:6]])
    assert "2 of 8 rows have no label and are left out (G, H)" in manifest.notes[0]


def test_a_class_called_na_is_not_dropped_in_silence(read):
    affect = {"label": ["PA", "neutral", "NA", "NA"] * 2}
    with pytest.raises(PlanumError, match="If it is a class, rename it"):
        read(affect)
    assert len(read(affect, query="label != ''").table) == 4
    (note,) = read({"label": [*["SZ", "HC"] * 3, "SZ", "NA"]}).notes
    assert "'NA' counts as missing: if it is a class, rename it" in note
    with pytest.raises(PlanumError, match="'NA' counts as missing"):
        read({"label": ["SZ", "NA"] * 4})
    with pytest.raises(PlanumError, match="label is empty in every row"):
        read({"label": ["NA"] * 8})


@pytest.mark.parametrize("classes", [("+", "-"), ("None", "mild"), ("-1", "1"), ("0", "9")])
def test_classes_that_look_like_marks_are_kept(read, classes):
    assert set(read({"label": classes * 4}).table["label"]) == set(classes)


@pytest.mark.parametrize("word", ["thirty", "45y", ">89", "#VALUE!", "999", "-9"])
def test_a_stray_word_or_code_leaves_a_covariate_numeric_and_is_named(read, word):
    manifest = read({"age": [*AGES[:7], word]})
    np.testing.assert_array_equal(manifest.table["age"], [*AGES[:7], np.nan])
    assert f"age {word!r} in row 9" in manifest.notes[0]


@pytest.mark.parametrize("sites", ["1 2 3a 1 2 3a 1 2", "1 2 3 4 1 2 3 4b", "a b 1 c a b 1 c"])
def test_codes_of_sites_stay_names(read, sites):
    assert read({"site": sites.split()}).table["site"].tolist() == sites.split()


@pytest.mark.parametrize("code", [-99, 999, -9, 888, "-999.0"])
def test_a_code_for_missing_is_no_rating(read, code):
    with pytest.raises(PlanumError, match=f"row 9: bprs is {float(code):g}, far from"):
        read({"bprs": [*AGES[:7], code]}, "bprs", regression=True)


def test_marks_that_recur_leave_a_covariate_numeric(read):
    years = read({"school": [12, 12, 16, 16, "n.k.", "n.k.", "dk", 12]}).table["school"]
    np.testing.assert_array_equal(years, [12, 12, 16, 16, np.nan, np.nan, np.nan, 12])


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ({"age": [f"{age}y" for age in AGES]}, "age is read as names"),
        ({"region": ["EU", "NA"] * 4}, "missing: region 'NA'"),
        ({"phq": [0, 3, 12, 20, 7, -1, 5, 2]}, "phq is -1 in some rows"),
        ({"phq": [1, 2, 3, 4, 2, 9, 1, 3]}, "phq is 9 in some rows"),
    ],
)
def test_what_may_have_been_meant_otherwise_is_noted(read, columns, said):
    rated = "phq" in columns
    (note,) = read(columns, "phq" if rated else "label", regression=rated).notes
    assert said in note


def test_text_that_was_taken_as_western_is_shown(tmp_path):
    (path := tmp_path / "study.csv").write_bytes("subject,label\n1,é\n2,B\n".encode("cp1252"))
    (note,) = read_manifest(path, target="label", problems=Problems()).notes
    assert "Windows-1252 (as in 'é')" in note


def test_a_code_for_missing_is_no_class(read):
    with pytest.raises(PlanumError, match="label is -99"):
        read({"label": [0, 1, 0, 1, 0, 1, 0, -99]})


def test_a_true_rating_may_look_like_a_code(read):
    assert read({"x": [45, 60, 99, 72, 77, 88, 51, 66]}, "x", regression=True).notes == ()
    assert read({"x": [-9, -1, 4, 0, -3, 2, 7, -5]}, "x", regression=True).notes == ()
    assert len(read({"x": [*AGES[:7], 999]}, "x", regression=True, query="x <= 999").table) == 8


@pytest.mark.parametrize(
    "headers", [("PANSS+", "PANSS-"), ("PANSS (-)", "PANSS (+)"), ("T", "t"), ("dose", "dose %")]
)
def test_of_two_alike_headers_the_one_named_is_used(read, headers):
    columns = dict(zip(headers, (AGES, AGES[::-1]), strict=True))
    for header, values in columns.items():
        assert read(columns, header, regression=True).table["label"].tolist() == values
        chosen = read(columns, None, query=f"`{header}` == 31").table["subject"]
        assert chosen.tolist() == ["ABCDEFGH"[values.index(31)]]


def test_no_covariate_keeps_a_name_that_two_headers_share(read):
    manifest = read({"Age": AGES, "age": AGES[::-1], "PANSS-": AGES})
    assert "age" not in manifest.table and "two headers read as age" in manifest.notes[0]
    assert manifest.table["panss_minus"].tolist() == AGES


def test_one_code_for_a_patient_and_a_control_is_refused(read):
    with pytest.raises(PlanumError, match="subject A is SZ in row 2 and HC in row 9"):
        read({"subject": list("ABCDEFGA")})
    with pytest.raises(PlanumError, match="subject A is SZ"):
        read({"subject": list("AABBCCDD"), "sex": list("FMFFMMFF")})
    assert read({"subject": list("AABBCCDD")}).notes == ()
    (note,) = read({"subject": list("ABCDEFGA"), "visit": [1] * 7 + [2]}).notes
    assert "one person who changed class" in note


def test_a_link_into_an_annex_stays_beside_its_sidecar(tmp_path):
    for folder in ("code", "func", "annex"):
        (tmp_path / folder).mkdir()
    (tmp_path / "annex/KEY.nii").write_text("voxels")
    (tmp_path / "func/bold.nii").symlink_to("../annex/KEY.nii")
    assert locate("../func/bold.nii", tmp_path / "code") == tmp_path.resolve() / "func/bold.nii"
    (tmp_path / "annex/KEY.nii").unlink()
    with pytest.raises(PlanumError, match="datalad get"):
        locate("../func/bold.nii", tmp_path / "code")
