import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import OneHotEncoder

from rtbe.dataset import describe
from rtbe.dataset._rows import Features
from rtbe.inputs.mixed import read_mixed

Y = np.arange(120) % 2


@pytest.fixture
def frame(rng):
    ward = np.where(Y, rng.choice(["east", "west"], 120), rng.choice(["north", "south"], 120))
    frame = pd.DataFrame({"age": rng.normal(50, 9, 120), "ward": ward, "sex": rng.choice(["f", "m"], 120)})
    return frame.mask(rng.random(frame.shape) < 0.1)


def cells(frame):
    return frame.astype(object).where(frame.notna(), None)


def test_for_k_mmi_categories_are_one_hot_and_a_hole_gets_their_shares(frame):
    known = frame["ward"].notna().to_numpy()
    one_hot = OneHotEncoder(sparse_output=False).fit_transform(frame[["ward"]][known])
    expected = np.tile(one_hot.mean(axis=0), (120, 1))
    expected[known] = one_hot
    found = Features(read_mixed(frame[["ward"]], "X"))[np.arange(120)]
    assert_allclose(found @ found.T, expected @ expected.T)


def test_a_column_of_text_can_make_a_class_easy(frame):
    result = describe(frame, Y)
    assert result[1].predicted_ap > 0.8 > 0.3 > describe(frame.drop(columns="ward"), Y)[1].predicted_ap
    assert "Columns read as categories: 'ward', 'sex'." in result.notes


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype({"ward": "category"}),
        lambda X: X.assign(
            ward=X["ward"].map({"east": 7, "west": 1, "north": 2, "south": 9}).astype("category")
        ),
        lambda X: X.assign(age=X["age"].map(repr, na_action="ignore")),
        lambda X: X.set_axis(["a", "a", 3], axis=1),
        lambda X: X.to_numpy(),
        lambda X: np.array(X.to_numpy().tolist()),
        lambda X: cells(X).to_numpy().tolist(),
        lambda X: cells(X).to_dict("records"),
        pl.from_pandas,
        lambda X: pl.from_pandas(X).cast({"ward": pl.Categorical}),
        pa.Table.from_pandas,
    ],
)
def test_the_container_changes_nothing(frame, form):
    assert_allclose(describe(form(frame), Y).connectivity, describe(frame, Y).connectivity, atol=1e-8)


def test_the_order_of_rows_changes_nothing_among_many_categories(frame, rng):
    frame = pd.DataFrame({"town": [f"t{i // 2}" for i in range(240)], "age": rng.normal(size=240)})
    y, order = np.arange(240) < 100, rng.permutation(240)
    assert read_mixed(frame, "X").text[0].n_categories == 100
    shuffled = describe(frame.iloc[order], y[order])
    assert_allclose(shuffled.connectivity, describe(frame, y).connectivity[order], atol=1e-8)


def test_markers_are_holes(frame):
    expected = describe(frame, Y).connectivity
    marked = frame.fillna({"age": -1, "ward": "?", "sex": "?"})
    for X, markers in (marked, [-1, "?"]), (cells(frame).fillna("?"), "?"):
        assert_allclose(describe(X, Y, missing_values=markers).connectivity, expected)
    by_name = describe(frame.fillna({"age": -1}), Y, missing_values={"age": -1})
    assert_allclose(by_name.connectivity, expected)
    ages = marked[["age"]].to_numpy()
    assert_allclose(
        describe(ages, Y, missing_values=-1).connectivity, describe(frame[["age"]], Y).connectivity
    )
    assert (ages == -1).any()


def test_names_and_empty_columns_are_left_out(frame):
    more = frame.assign(name=[f"patient {i}" for i in range(120)], empty=pd.Categorical([None] * 120))
    result = describe(more, Y)
    assert_allclose(result.connectivity, describe(frame, Y).connectivity)
    assert "Columns left out, since no text occurs twice in them: 'name', 'empty'." in result.notes
    assert describe(more[["name"]], Y)[1].moments.local == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: cells(X).fillna("?"), r"'age' holds numbers, and also '\?'.*missing_values"),
        (lambda X: X.assign(age=np.inf), "'age'.*infinity"),
        (lambda X: X.assign(day=pd.Timestamp(0)), "Dates are not supported: column 'day'"),
        (lambda X: X.assign(tags=[["a"]] * 120), "'tags'.*should hold a number"),
        (lambda X: X[[]], "no columns"),
        (lambda X: [["a", 1], ["b"]] * 60, "Row 1 does not have the 2 features"),
        (lambda X: X["ward"].tolist(), "2D array"),
    ],
)
def test_bad_tables_are_refused(frame, change, message):
    with pytest.raises(ValueError, match=message):
        describe(change(frame), Y)
