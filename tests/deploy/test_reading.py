"""The forms that ROWS comes in."""

import csv
import io
import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import rtbe
from rtbe.cli import blocks, cells, typed
from tests.rounding import ESTIMATED


def assert_answers(table, model, rows):
    assert table["label"].tolist() == model.predict(rows).tolist()
    np.testing.assert_allclose(table["risk"], model.risk(rows), atol=ESTIMATED)


def text(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def grouped(frame, marks):
    spelled = frame["income"].map(lambda value: f"{value:,.2f}".translate(marks), na_action="ignore")
    return frame.assign(income=spelled)


FORMS = {
    "clean": text,
    "tabs": lambda f: text(f, sep="\t"),
    "semicolons": lambda f: text(f, sep=";"),
    "decimal commas": lambda f: text(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: text(f, decimal=","),
    "all quoted": lambda f: text(f, quoting=csv.QUOTE_ALL),
    "mark and CRLF": lambda f: "\ufeff" + text(f).replace("\n", "\r\n"),
    "CR": lambda f: text(f).replace("\n", "\r"),
    "no last newline": lambda f: text(f).rstrip("\n"),
    "blank lines": lambda f: "\n" + text(f).replace("\n", "\n\n  \n"),
    "title": lambda f: "Ward report, 3 May 2024\n\nsep=,\n" + text(f),
    "padded": lambda f: text(f, na_rep="?").replace(",", " , "),
    "trailing delimiters": lambda f: text(f).replace("\n", ",,\n"),
    "NA": lambda f: text(f, na_rep="NA"),
    "uneven trailing delimiters": lambda f: "".join(
        line + ("", ",", ', ,""')[i % 3 - 2] + "\n" for i, line in enumerate(text(f).splitlines())
    ),
    "n/a": lambda f: text(f.fillna({"ward": ""}), na_rep="n/a"),
    "NaN": lambda f: text(f, na_rep="NaN"),
    "typographic": lambda f: (
        unicodedata.normalize("NFD", text(f)).replace(" ", "\xa0").replace("-", "\u2212")
    ),
    "thousands": lambda f: text(grouped(f, {})),
    "thousands as points": lambda f: text(grouped(f, {44: 46, 46: 44}), sep=";", decimal=","),
    "thousands as spaces": lambda f: text(grouped(f, {44: 160, 46: 44}), sep=";", decimal=","),
}


@pytest.fixture(params=[1 << 16, 50], ids=["one block", "many blocks"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(blocks, "FIRST_BYTES", request.param)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4 * request.param)


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_files_answers(shell, clinic, form, any_block_size):
    for name, model, rows, data in (
        ("named.rtbe", clinic.named, clinic.rows, FORMS[form](clinic.rows)),
        ("plain.rtbe", clinic.plain, clinic.numbers.to_numpy(), FORMS[form](clinic.numbers)),
    ):
        assert_answers(shell.table("predict", name, "-", input=data.encode()), model, rows)


def test_a_file_is_read_in_whole_blocks(tmp_path):
    (tmp_path / "rows").write_bytes(b"1,2\n" * ((blocks.FIRST_BYTES + blocks.BLOCK_BYTES) // 4 + 1))
    with open(tmp_path / "rows", "rb") as file:
        sizes = [len(block.text) for block in blocks.read_blocks(file, "rows", "utf-8")]
    assert sizes == [blocks.FIRST_BYTES, blocks.BLOCK_BYTES, 4]


def test_line_ends_do_not_change_a_digit(shell, clinic):
    forms = ("clean", "CR", "mark and CRLF", "no last newline")
    rows = clinic.train[:30]  # one mask, so that the kernel takes the rows together
    assert len({shell("predict", "named.rtbe", "-", input=FORMS[form](rows)) for form in forms}) == 1


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": " ", "na_rep": "nan"}])
@pytest.mark.parametrize("title", ["", "Readings\n"])
def test_no_header(shell, clinic, options, title, any_block_size):
    table = shell.table(
        "predict", "plain.rtbe", "-", input=title + text(clinic.numbers, header=False, **options)
    )
    assert_answers(table, clinic.plain, clinic.numbers.to_numpy())


def test_columns_are_matched_by_name_and_others_pass_through(shell, clinic, any_block_size):
    notes = ['5" disk', "two\nlines, " * 20, "007"] * 10
    frame = clinic.rows.iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()} ")
    data = "Title,,,,,,\n" + text(frame.assign(note=notes, Label="x")) + ",,,,,,\n"
    out = shell("predict", "named.rtbe", "-", input=data.replace('"5"" disk"', '5" disk'))
    table = pd.read_csv(io.StringIO(out), dtype={"note": str})
    assert list(table) == ["note", "input_Label", "label", "risk"]
    assert table["note"].tolist() == notes
    assert_answers(table, clinic.named, clinic.rows)


def test_a_row_with_nothing_present_is_answered(shell, clinic):
    for first in (",,,\n", "NA,?,,NaN\n"):
        table = shell.table("predict", "plain.rtbe", "-", "--mask-risk", input=first + "1,2,3,4\n,,,\n")
        assert table["mask_risk"].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("data", "n_rows"),
    [
        ("50\t120\t3000\t1\t\n\t\t\t\n", 2),  # holes, with one delimiter fewer
        ("Report, 3 May\n50; 120; 3000; 1\n", 1),
        ('50.,120.,3000.,1.\n,,,," "\n', 2),
        ("50,0 120,0 3000,0 1\n", 1),
        ("50,0;120,0;3000,0;1,0\n", 1),
        ("a,\0;b;c;d\n50,0;120,0;3000,0;1,0\n", 1),
    ],
)
def test_few_lines_show_their_delimiter(shell, clinic, data, n_rows):
    rows = [[50, 120, 3000, 1], [None] * 4][:n_rows]
    assert_answers(shell.table("predict", "plain.rtbe", "-", input=data), clinic.plain, rows)


def test_a_header_alone_gives_a_header(shell, clinic):
    assert shell("predict", "named.rtbe", "-", input=text(clinic.rows[:0].assign(id=1))) == "id,label,risk\n"


def test_a_model_without_names_needs_to_be_told_the_other_columns(shell, clinic):
    data = clinic.numbers.assign(id=range(30)).to_csv()
    assert "--keep" in shell.error("predict", "plain.rtbe", "-", input=data)
    table = shell.table("predict", "plain.rtbe", "-", "--keep", "ID", input=data)
    assert table["id"].tolist() == list(range(30))
    assert_answers(table, clinic.plain, clinic.numbers.to_numpy())


def test_pandas_numbered_header(shell, clinic):
    data = text(pd.DataFrame(clinic.X))
    assert "--header or --no-header" in shell.error("predict", "plain.rtbe", "-", input=data)
    assert len(shell.table("predict", "plain.rtbe", "-", "--header", input=data)) == 120
    assert len(shell.table("predict", "plain.rtbe", "-", "--no-header", input=data)) == 121
    wide = np.tile(clinic.X, 2)
    rtbe.adapt(SVC().fit(wide, clinic.y)).save("wide.rtbe")
    assert len(shell.table("predict", "wide.rtbe", "-", input=text(pd.DataFrame(wide)))) == 120


def test_a_first_row_of_categories_is_no_header(shell):
    rows = np.array([["a", "x"], ["b", "y"], ["a", "y"]], object)
    model = rtbe.adapt(make_pipeline(OneHotEncoder(), SVC()).fit(rows, [0, 1, 1]))
    model.save("words.rtbe")
    for data in ("a,\nb,y\n", "first,second\na,\nb,y\n"):
        assert_answers(
            shell.table("predict", "words.rtbe", "-", input=data), model, [["a", None], ["b", "y"]]
        )


def test_a_time_of_day_is_not_libsvm_data(shell):
    data = "12:30\t50\t120\t3000\t1\n"
    assert shell("predict", "plain.rtbe", "-", "--keep", "0", input=data).startswith("0,label,risk\n12:30,")


def test_one_column(shell, clinic):
    model = rtbe.adapt(SVC().fit(clinic.X[:, 3:], clinic.y))
    model.save("one.rtbe")
    for data in ('delta\n0.5\n \n""\n-1.5\n', "0.5\nNA\n-1.5\n"):
        assert_answers(shell.table("predict", "one.rtbe", "-", input=data), model, [[0.5], [None], [-1.5]])


HEAD = (
    'Title\n\nid,age,blood pressure,income,delta,ward\n"a\nb",1,2.5,3,4,north\n\n' + "c,1,2,3,4,north\n" * 30
)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("d,1,high,3,4,north", "line 37, column 'blood pressure' holds 'high', which is not a number"),
        ("d,1,2,#DIV/0!,4,north", "line 37, column 'income' holds '#DIV/0!'"),
        ("d,1_0,2,3,4,north", "line 37, column 'age' holds '1_0'"),
        ("d,true,2,3,4,north", "line 37, column 'age' holds 'true'"),
        ("d,1,2,3,inf,north", "line 37, column 'delta' is infinity"),
        (
            'd,1,2,"3,000",4,north',
            "line 37, column 'income' holds '3,000', but the file's decimal mark is '.'",
        ),
        ("d,1,2,3", "line 37 has 4 cells, but the table has 6 columns"),
        ("d,1,2,5,3,4,north", "line 37 has 7 cells"),
        ('d,1,2,3,4,north,"a,"', "line 37 has 7 cells"),
        ('"d,1,2,3,4,north\ne,1,2,3,4,north', "line 37 opens a quotation mark"),
        ("d,1,2,3,4,s\udcfcd", "line 37 is not utf-8 text. Name its encoding"),
    ],
)
def test_a_bad_line_is_named_and_the_old_output_stays(shell, line, message, any_block_size):
    Path("bad.csv").write_bytes((HEAD + line + "\n").encode(errors="surrogateescape"))
    Path("out.csv").write_text("old")
    before = set(Path().iterdir())
    assert f"bad.csv, {message}" in shell.error("predict", "named.rtbe", "bad.csv", "-o", "out.csv")
    assert Path("out.csv").read_text() == "old"
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        ("named", "", "no rows and no header"),
        ("named", "age,blood presure,income,delta,ward\n", "no column 'blood pressure'"),
        ("named", "age,AGE ,blood pressure,income,delta,ward,age\n", "More than one column is called 'age'"),
        ("plain", "1,2,3\n", "There are 3 columns"),
        ("plain", "1,two,3,4\n5,6,7,8\n", r"line 1, column 1 \(counted from 0\) holds 'two'"),
        ("plain", "1,2\n5,6,7,8\n", "line 1: There are 2 columns"),
        ("plain", "a,b,c,d\n1,2,-inf,4\n", "line 2, column 'c' is infinity"),
        ("plain", "1;2;3.000;4\n", "could mark decimals or thousands"),
        ("plain", '1,2,"3,000",4\n', "could mark decimals or thousands"),
        ("plain", "PK\3\4", "is a spreadsheet"),
        ("plain", "PAR1\x15 and no more", "not a Parquet file"),
    ],
)
def test_refusals(shell, model, data, message):
    assert re.search(message, shell.error("predict", f"{model}.rtbe", "-", input=data))
    assert not shell.last.stdout


def test_flags_settle_what_is_ambiguous(shell, clinic):
    def answers(data, *flags):
        return shell.table("predict", "plain.rtbe", "-", *flags, input=data)

    assert_answers(answers("50;120;3.000;1\n", "--thousands", "."), clinic.plain, [[50, 120, 3000, 1]])
    assert_answers(answers("50;120;3.000;1\n", "--decimal", "."), clinic.plain, [[50, 120, 3, 1]])
    assert "holds '1.5'" in shell.error("predict", "plain.rtbe", "-", "--thousands", ".", input="1.5;2;3;4\n")
    data = "9:9:9:9\né:b:c:d\n50:none:3000:-99\n".encode("utf-16")
    flags = ["--encoding", "utf-16", "--delimiter", ":", "--skip", "1", "--missing-values", "none"]
    assert_answers(answers(data, *flags, "--missing-values", "3=-99"), clinic.plain, [[50, None, 3000, None]])


def test_categories_take_their_text(shell, clinic):
    frame = pd.DataFrame(
        {"region": ["NA", "EU", "01", "1"] * 5, "smokes": [True, False, False, True, True] * 4}
    )
    model = rtbe.adapt(make_pipeline(OneHotEncoder(), SVC()).fit(frame, list("abcd") * 5))
    model.save("regions.rtbe")
    assert_answers(shell.table("predict", "regions.rtbe", "-", input=text(frame)), model, frame)
    error = shell.error("predict", "regions.rtbe", "-", input="region,smokes\nEU,1\n\nMars,0\n")
    assert "line 4, column 'region' holds the unknown category 'Mars'" in error

    rows = clinic.rows.assign(ward="North")
    assert_answers(shell.table("predict", "named.rtbe", "-", input=text(rows)), clinic.named, rows)
    assert shell.last.stderr.count("Warning: standard input, line 2, column 'ward' holds 'North'") == 1


def test_text_stays_text_in_a_spreadsheet(shell, clinic):
    rtbe.adapt(SVC().fit(clinic.X, np.where(clinic.y == "ill", "=1+1", "@x"))).save("odd.rtbe")
    notes = ["=A1", "+x", "-2+3", "@b", " =c", "\t1", "-1.5", "+1", "a;=b", "a-b"]
    data = text(clinic.numbers[:10].assign(**{"=note": notes}))
    out = shell("predict", "odd.rtbe", "-", "--keep", "=note", input=data)
    lines = list(csv.reader(io.StringIO(out)))
    assert [line[0] for line in lines] == ["'=note", *(f"'{note}" for note in notes[:6]), *notes[6:]]
    assert {line[1] for line in lines[1:]} <= {"'=1+1", "'@x"}
    assert '"a;=b"' in out


@settings(max_examples=25)
@given(notes=st.lists(st.text('ab",;\n é', min_size=1).filter(str.strip), min_size=3, max_size=3))
def test_any_passed_text_comes_back(shell, clinic, notes):
    out = shell("predict", "named.rtbe", "-", input=text(clinic.rows[:3].assign(note=notes)))
    assert [line[0] for line in csv.reader(io.StringIO(out))] == ["note", *notes]


def test_parquet(shell, clinic, monkeypatch):
    monkeypatch.setattr(typed, "CHUNK_CELLS", 64)
    frame = clinic.rows.astype({"age": "Int64", "ward": "category", "delta": "string"})
    frame = frame.assign(tags=[[1, 2]] * 30, day=pd.Timestamp("2024-05-03").date())
    frame.to_parquet("rows.parquet")
    table = shell.table("predict", "named.rtbe", "rows.parquet")
    assert_answers(table, clinic.named, clinic.rows)
    assert table.loc[29, ["tags", "day"]].tolist() == ["[1, 2]", "2024-05-03"]
    assert table.equals(shell.table("predict", "named.rtbe", "-", input=Path("rows.parquet").read_bytes()))

    frame.loc[20, "delta"] = "low"
    frame.to_parquet("rows.parquet")
    assert "row 20 (counted from 0), column 'delta' holds 'low'" in shell.error(
        "predict", "named.rtbe", "rows.parquet"
    )
    frame.assign(age=frame["day"]).to_parquet("rows.parquet")
    assert "column 'age' has the type date32" in shell.error("predict", "named.rtbe", "rows.parquet")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_pandas_index_is_no_feature(shell, clinic, suffix):
    rows = clinic.numbers.iloc[[20, 7, 25]]
    for frame in [rows, rows.rename_axis("id")] if suffix == "parquet" else [rows]:
        getattr(frame, f"to_{suffix}")("all")
        getattr(frame.iloc[:, :3], f"to_{suffix}")("lacking")
        assert_answers(shell.table("predict", "plain.rtbe", "all"), clinic.plain, rows.to_numpy())
        assert "There are 3 columns" in shell.error("predict", "plain.rtbe", "lacking")


@settings(max_examples=60)
@given(
    numbers=st.lists(st.decimals(-(10**7), 10**7, places=2), min_size=1, max_size=5),
    marks=st.sampled_from([",.", ".,", "\xa0,", "\u202f."]),
    is_grouped=st.booleans(),
)
def test_any_number_is_read_under_any_marks(numbers, marks, is_grouped):
    words = [f"{n:{',' * is_grouped}.2f}".translate(str.maketrans(",.", marks)) for n in numbers]
    found, is_unread = cells.Notation(None, None).read(pa.array(words))
    assert found.tolist() == list(map(float, numbers)) and not is_unread.any()


def test_npy(shell, clinic, monkeypatch):
    monkeypatch.setattr(typed, "CHUNK_CELLS", 64)
    X = clinic.numbers.to_numpy()
    for array in (np.ascontiguousarray(X), np.asfortranarray(X), X.astype(">f4"), clinic.X.astype(">i2")):
        np.save("rows.npy", array)
        assert_answers(shell.table("predict", "plain.rtbe", "rows.npy"), clinic.plain, array)
    Path("cut.npy").write_bytes(Path("rows.npy").read_bytes()[:-8])
    assert "truncated" in shell.error("predict", "plain.rtbe", "cut.npy")
    for array, message in ((X.astype(object), "not a .npy file of numbers"), (X[0], "shape (4,)")):
        np.save("rows.npy", array)
        assert message in shell.error("predict", "plain.rtbe", "rows.npy")


def test_libsvm_data(shell, clinic):
    X = np.where(np.isnan(clinic.numbers), 0, clinic.numbers)
    for zero_based in (True, False):
        dump_svmlight_file(X, np.arange(30), "rows.txt", zero_based=zero_based, comment="a note")
        table = shell.table("predict", "plain.rtbe", "rows.txt")
        assert_answers(table, clinic.plain, X)
        assert table["target"].tolist() == list(range(30))

    data = "1\n-1 2:120 3:nan # no income\n"
    assert "--zero-based" in shell.error("predict", "plain.rtbe", "-", input=data)
    table = shell.table("predict", "plain.rtbe", "-", "--one-based", input=data)
    assert_answers(table, clinic.plain, [[0, 0, 0, 0], [0, 120, None, 0]])
    for line, message in (
        ("1 5:1", "line 3 has the index 5"),
        ("1 1:x", "line 3, index 1 holds 'x'"),
        ("1 1:1 1:2", "line 3 has the index 1 twice"),
        ("1 1:1 2", "line 3 has '2'"),
    ):
        assert message in shell.error("predict", "plain.rtbe", "-", "--one-based", input=data + line)


def test_an_absent_column_is_a_hole_if_the_model_says_so(shell, clinic):
    clinic.rows.drop(columns=["age", "ward"]).to_csv("some.csv", index=False)
    assert "--absent missing" in shell.error("predict", "named.rtbe", "some.csv")
    shell("adapt", "named.rtbe", "--absent", "missing", "-o", "lenient.rtbe")
    table = shell.table("predict", "lenient.rtbe", "some.csv", "--n-jobs", 1)
    assert_answers(table, clinic.named, clinic.rows.assign(age=None, ward=None))
    assert "There is no column" in shell.error("predict", "lenient.rtbe", "-", input="a,b\n1,2\n")
