"""Markers and numeric categories, in every format of rows."""

import io
from decimal import Decimal
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import rtbe

from .test_reading import assert_answers

ROW = [70, 120, 3000, 1.5]


@pytest.mark.parametrize("mark", [",", ";", "\t", " "])
@pytest.mark.parametrize("first", [["none"] * 4, ["none", "-", "N/A", "-9"]])
@pytest.mark.parametrize("n_more", [0, 1])
def test_a_first_row_of_markers_is_a_row(shell, clinic, mark, first, n_more):
    text = "".join(mark.join(map(str, row)) + "\n" for row in [first, *[ROW] * n_more])
    flags = ["--missing-values", "none", "--missing-values", "-", "--missing-values", "3=-9"]
    expected = [[None] * 4, *[ROW] * n_more]
    assert_answers(shell.table("predict", "plain.rtbe", "-", *flags, input=text), clinic.plain, expected)


def test_a_first_row_of_holes_beside_an_id_is_a_row(shell):
    table = shell.table("predict", "plain.rtbe", "-", "--keep", 0, input="a,NA,NA,?,NA\nb,70,120,3000,1.5\n")
    assert table["0"].tolist() == ["a", "b"]


def test_a_column_of_booleans(shell, clinic):
    table = shell.table("predict", "plain.rtbe", "-", input="True,,,false\n,120,3000,TRUE\nFalse,120,3000,\n")
    assert_answers(table, clinic.plain, [[1, None, None, 0], [None, 120, 3000, 1], [0, 120, 3000, None]])


def test_a_first_row_of_an_undeclared_marker_is_not_dropped(shell):
    error = shell.error("predict", "plain.rtbe", "-", input="none,none,none,none\n70,120,3000,1.5\n")
    assert "line 1" in error and "--missing-values" in error


def test_describe_keeps_a_first_row_of_markers(shell):
    text = "x,x,a\n" + "".join(f"{i},{i % 3},{'ab'[i % 2]}\n" for i in range(9))
    words = ["describe", "-", "--target", -1, "--csv", "--missing-values", "x"]
    assert shell(*words, input=text) == shell(*words, "--no-header", input=text)


@pytest.fixture
def doses(shell):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.choice([0.3, 0.5, 0.7], 60), "heat": rng.normal(size=60)})
    steps = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["dose"]), remainder=StandardScaler()
    )
    model = rtbe.adapt(make_pipeline(steps, SVC()).fit(X, X["dose"] == 0.3), missing_values=-999.9)
    model.save("doses.rtbe")
    return model


@pytest.mark.parametrize("kind", [pa.decimal128(5, 1), pa.decimal128(30, 20), pa.decimal256(50, 9)])
def test_a_decimal_is_read_as_its_text(shell, doses, kind):
    text = "dose,heat\n0.3,0.5\n0.7,-999.9\n-999.9,0.1\n,0\n"
    cells = pd.read_csv(
        io.StringIO(text), converters=dict.fromkeys((0, 1), lambda x: Decimal(x) if x else None)
    )
    pq.write_table(pa.table({name: pa.array(column, kind) for name, column in cells.items()}), "rows.parquet")
    assert shell("predict", "doses.rtbe", "rows.parquet") == shell("predict", "doses.rtbe", "-", input=text)
    assert not shell.last.stderr


def test_an_unknown_numeric_category_warns_once(shell, doses):
    Path("rows.csv").write_text("dose,heat\n0.3,0\n0.4,0\n0.6,0\n")
    assert_answers(shell.table("predict", "doses.rtbe", "rows.csv"), doses, pd.read_csv("rows.csv"))
    assert shell.last.stderr.count("Warning") == 1
    assert "line 3, column 'dose' holds 0.4, not one of 0.3" in shell.last.stderr


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("marker", [-9999.9, -3.4e38, -1.797e308])
def test_a_marker_matches_in_a_files_own_type(shell, clinic, dtype, marker):
    with np.errstate(over="ignore"):
        rows = np.array([[70, marker, 3000, 1.5]]).astype(dtype)
    np.save("rows.npy", rows)
    pq.write_table(pa.table(list(rows.T), list("abcd")), "rows.parquet")
    for name in "rows.npy", "rows.parquet":
        table = shell.table("predict", "plain.rtbe", name, "--missing-values", marker)
        assert_answers(table, clinic.plain, [[70, None, 3000, 1.5]])


def test_booleans_in_the_data_of_a_model_that_is_called(shell, clinic):
    X = clinic.train[["delta"]].assign(old=clinic.train["age"] > 50)
    source = KNeighborsClassifier().fit(X, clinic.y)
    joblib.dump(source, "called.joblib")
    X.assign(y=clinic.y).to_csv("train.csv", index=False)
    words = ["called.joblib", "train.csv", "--allow-pickle", "--data", "train.csv", "--target", "y"]
    assert_answers(shell.table("predict", *words), rtbe.adapt(source, data=(X, clinic.y)), X)
