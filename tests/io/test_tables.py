import datetime
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planum.core.errors import PlanumError
from planum.io.cells import numbers, seconds
from planum.io.number_tables import read_numbers
from planum.io.tables import read_table, write_table

CLEAN = "subject,start_s,note\n007,1.5,José\n008,61.25,\n"
TWINS = {
    "clean": CLEAN.encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "mac accents": CLEAN.replace("é", "e\u0301").encode(),
    "headers": CLEAN.replace("subject,start_s", " SUBJECT , Start (s)").encode(),
    "title": f"Subject, start and notes; draft\n\n{CLEAN}".encode(),
    "separator hint": f"sep=;\n{CLEAN.replace(',', ';')}".encode(),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n").encode(),
    "empty columns": CLEAN.replace("\n", ",,\n").encode(),
    "short row": CLEAN.replace("25,", "25").encode(),
    "n/a": CLEAN.replace("25,", "25,n/a").encode(),
    "clock": CLEAN.replace("1.5", "00:00:01.5").replace("61.25", "1:01.25").encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_is_the_clean_table(path, required=("subject",)):
    table = read_table(path, required)
    assert list(table) == ["subject", "start_s", "note"]
    assert table["subject"].tolist() == ["007", "008"]
    assert table["note"].tolist() == ["José", ""]
    assert seconds(table, "start_s", path).tolist() == [1.5, 61.25]


@pytest.mark.parametrize("twin", TWINS)
def test_a_resaved_table_reads_like_its_clean_twin(saved, twin):
    assert_is_the_clean_table(saved(TWINS[twin]))
    assert_is_the_clean_table(saved(gzip.compress(TWINS[twin]), "table.csv.gz"), required=())


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    sheet.append(["Pilot study"])
    sheet.append(["Subject", "Start s", "Note"])
    sheet.append([7, datetime.time(0, 0, 1, 500_000), "José"])
    sheet.append(["008", datetime.timedelta(seconds=61.25), None])
    sheet["A3"].number_format = "000"
    book.save(tmp_path / "table.xlsx")
    assert_is_the_clean_table(tmp_path / "table.xlsx")

    book.copy_worksheet(sheet)
    book.save(tmp_path / "table.xlsx")
    with pytest.raises(PlanumError, match="sheets Data, Data Copy each look like the table"):
        read_table(tmp_path / "table.xlsx", ["subject"])


def test_rows_are_numbered_as_in_a_spreadsheet(saved):
    path = saved('Title\n\na,b\n"two\nlines",1\n\nx,oops\n')
    table = read_table(path, ["a"])
    assert table.index.tolist() == [4, 6]
    with pytest.raises(PlanumError, match=r"table\.csv, row 6: b is 'oops'"):
        numbers(table, "b", path)


def test_our_name_wins_over_an_alias_and_unused_columns_may_repeat(saved):
    table = read_table(
        saved("Onset,Start,EndTime,x,X\n1,2,3,4,5\n"),
        ["start"],
        {"start": "onset", "stop": ["to", "end_time"]},
    )
    assert table.loc[2].to_dict() == {"onset": "1", "start": "2", "stop": "3", "x": "4", "x_5": "5"}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n1,440;x\n13,312;y\n", [1.44, 13.312]),
        ("a;b\n1.440;x\n13.312;y\n", [1.44, 13.312]),
        ("a;b\n1.440;x\n2,5;y\n", [1440, 2.5]),
        ("a;b\n1.440;0,5\n2;1\n", [1440, 2]),
        ('a,b\n"1,440",x\n2.5,y\n', [1440, 2.5]),
        ("a\tb\n1\u202f440,5\tx\n\u22121e-3\ty\n", [1440.5, -0.001]),
    ],
)
def test_the_rest_of_a_table_settles_what_a_mark_means(saved, content, expected):
    path = saved(content)
    assert numbers(read_table(path), "a", path).tolist() == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('a,b\n"1,440",x\n', r"row 2: a is '1,440', which may be 1\.44 or 1440"),
        ("a,b\n1,x\n1,5,y\n", "row 3: it has 3 cells, and the header has 2"),
        ('a,b\n1,"x\n2,y\n3,z\n', "row 2: a quotation mark is left open"),
        ('a,b,c\n1,x,"y\n2,z\n', "row 2: a quotation mark is left open"),
        ("a,a\n1,2\n", "row 1: two columns are called a"),
        ("c,d\n1,2\n", "no a column. It has: c, d"),
        ("a,b\n00:61:00,x\n", "row 2: a is '00:61:00'"),
        ("a,b\ninf,x\n", "row 2: a is 'inf'"),
        ("", "is empty"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_row_and_cause(saved, content, cause):
    path = saved(content)
    with pytest.raises(PlanumError, match=cause):
        seconds(read_table(path, ["a"]), "a", path)


@given(st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 2), min_size=1, max_size=8))
def test_the_fast_and_the_slow_way_read_the_numbers_that_were_written(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    plain = "a, skipped, b\n\n" + "".join(f"{a!r}, x, {b!r}\n" for a, b in rows)
    for text in (plain, plain.replace(",", ";").replace(".", ",")):
        path.write_text(text)
        frame = read_numbers(path, lambda name: name != "skipped")
        assert frame.index.tolist() == list(range(3, len(rows) + 3))
        assert np.array_equal(frame, rows)


def test_written_text_never_becomes_a_formula_and_numbers_are_untouched(tmp_path):
    frame = pd.DataFrame({"subject": ["=1+1", "@x", "-1"], "=score": [-0.5, np.nan, 1e-9]})
    write_table(frame.astype({"subject": "category"}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "subject,'=score\n'=1+1,-0.5\n'@x,\n-1,1e-09\n"
    assert frame["subject"][0] == "=1+1"


@given(st.lists(st.text("=+-@'\",;é李a1", min_size=1, max_size=6), min_size=1, max_size=6))
def test_our_own_output_reads_back(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "out.csv"
    write_table(pd.DataFrame({"subject": names, "score": -1 / 3}), path)
    table = read_table(path, ["subject", "score"])
    assert table["subject"].tolist() == names
    assert (numbers(table, "score", path) == -1 / 3).all()


@pytest.mark.parametrize("seed", range(12))
def test_one_table_reads_alike_in_every_form(tmp_path, seed):
    rng = np.random.default_rng(seed)
    words = ["José", "a, b", 'say "no"', "x;y", "calm\nate, slept, read, ran", "1,2\n3,4,5", "007"]
    frame = pd.DataFrame({"subject": [f"P{n}" for n in range(9)], "note": rng.choice(words, 9)})
    frame["age"] = np.where(rng.random(9) < 0.3, np.nan, rng.uniform(-90, 90, 9).round(2))
    mark = str(rng.choice(["", "NA", ".", ".a", "#NULL!", "NaN", "?", "\\N"]))
    frame.to_excel(tmp_path / "a.xlsx", index=False, na_rep=mark, startrow=seed % 3)
    for number, (sep, decimal, encoding) in enumerate(
        [(",", ".", "utf-8"), (";", ",", "cp1252"), ("\t", ".", "utf-16"), ("|", ",", "utf-8-sig")]
    ):
        path = tmp_path / f"{number}.csv{'.gz' * (seed % 2)}"
        saving = {"sep": sep, "decimal": decimal, "encoding": encoding, "quoting": seed % 3 % 2}
        frame.to_csv(path, index=False, na_rep=mark, **saving)
    for path in tmp_path.iterdir():
        table = read_table(path, ["subject"])
        assert table[["subject", "note"]].to_numpy().tolist() == frame.iloc[:, :2].values.tolist()
        np.testing.assert_array_equal(numbers(table, "age", path), frame["age"])


def test_ditto_marks_do_not_swallow_a_row(saved):
    with pytest.raises(PlanumError, match="row 2: a quotation mark is left open"):
        read_table(saved('a,b\n1,"\n2,"\n3,x\n'), ["a"])


@pytest.mark.parametrize("header", ["trial_type\tTrialType", "Trial_Type\ttrial_type"])
def test_the_exact_header_wins_over_its_twin(saved, header):
    table = read_table(saved(f"{header}\n0\t1\n"), ["trial_type"])
    assert table["trial_type"][2] == str(header.split("\t").index("trial_type"))


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *((word, "gbk") for word in ("患者", "男", "A组", "hc组", "MDD型", "组1", "男A", "患者a")),
        *(("患者", "shift_jis"), ("女", "shift_jis"), ("남", "euc_kr"), ("да", "cp1251")),
    ],
)
def test_another_script_s_old_encoding_is_refused_and_not_garbled(saved, word, encoding):
    with pytest.raises(PlanumError, match=r"line 3: .* GBK.*UTF-8"):
        read_table(saved(f"subject,label\n1,x\n2,{word}\n".encode(encoding)))


@pytest.mark.parametrize(
    "words", ["Avaliação", "AVALIAÇÃO", "Größe à 5 °C", "Ääni süß", "“créée…”", "« oui » «été»"]
)
def test_western_words_in_windows_1252_are_read(saved, words):
    assert read_table(saved(f"a,b\n{words},x\n".encode("cp1252")))["a"][2] == words


def test_minutes_and_seconds_typed_into_excel_read_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    for cell in ("start", datetime.time(0, 5), datetime.time(1, 30)):
        book.active.append([cell])
        book.active.cell(book.active.max_row, 1).number_format = "h:mm"
    book.save(path := tmp_path / "a.xlsx")
    assert seconds(read_table(path), "start", path).tolist() == [5, 90]
