"""Rows in every form that users have them, and bad ones."""

from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import rtbe
from tests.rounding import ESTIMATED

from .samples import KERNELS, blobs, classifier, with_holes

NAMES = list("abcdef")
X, Y = blobs()
X = np.round(4 * X)  # so that every type holds it exactly
HOLES = with_holes(X)
FRAME = pd.DataFrame(HOLES, columns=NAMES)


@pytest.fixture(scope="module")
def source():
    return make_pipeline(StandardScaler(), SVC()).fit(pd.DataFrame(X, columns=NAMES), Y)


@pytest.fixture(scope="module", params=["rtbe", "auto"])
def model(source, request):
    return rtbe.adapt(source, strategy=request.param)


def with_none(rows, none=None):
    return [[none if value != value else value for value in row] for row in rows.tolist()]


BATCHES = {
    "lists": HOLES.tolist(),
    "None": with_none(HOLES),
    "pd.NA": np.array(with_none(HOLES, pd.NA), object),
    "list of arrays": list(HOLES),
    "list of Series, reordered, with an id": [row for _, row in FRAME[NAMES[::-1]].assign(id="x").iterrows()],
    "list of dicts": FRAME[NAMES[::-1]].to_dict("records"),
    "list of named tuples": list(FRAME[NAMES[::-1]].itertuples()),
    "list of mixed forms": [HOLES[0].tolist(), *(row[::-1] for _, row in FRAME[1:].iterrows())],
    "float32": HOLES.astype(np.float32),
    "big-endian": HOLES.astype(">f8"),
    "Fortran": np.asfortranarray(HOLES),
    "strided": np.repeat(HOLES, 2, axis=1)[:, ::2],
    "reversed": HOLES[::-1, ::-1].copy()[::-1, ::-1],
    "masked": np.ma.array(X.astype(int), mask=np.isnan(HOLES)),
    "list of masked": list(np.ma.array(X, mask=np.isnan(HOLES))),
    "csr": scipy.sparse.csr_matrix(HOLES),
    "coo": scipy.sparse.coo_array(HOLES),
    "pandas": FRAME,
    "pandas, reordered, with an id": FRAME[NAMES[::-1]].assign(id="x"),
    "pandas, nullable": FRAME.astype("Int64"),
    "pandas, arrow": FRAME.astype("float64[pyarrow]"),
    "pandas, objects": FRAME.astype(object),
    "pandas, unnamed": pd.DataFrame(HOLES),
    "polars": pl.from_pandas(FRAME[NAMES[::-1]].assign(id="x")),
    "polars, integers": pl.from_pandas(FRAME.astype("Int64")),
}


@pytest.mark.parametrize("form", BATCHES)
def test_batches(model, form):
    assert_array_equal(model.decision_function(BATCHES[form]), model.decision_function(HOLES))


def test_single_rows(model):
    i = np.isnan(HOLES).sum(axis=1).argmax()
    row, cells = HOLES[i], with_none(HOLES)[i]
    expected = model.predict(HOLES)[i], pytest.approx(model.risk(HOLES)[i])
    for form in [
        row,
        row[np.newaxis],
        row.astype(np.float32),
        row.astype(">f8"),
        np.asfortranarray(HOLES)[i],
        cells,
        tuple(cells),
        dict(zip(NAMES, cells, strict=True)) | {"id": "x"},
        np.ma.array(X[i], mask=np.isnan(row)),
        FRAME.iloc[i][::-1],
        FRAME.iloc[[i], ::-1],
        pl.from_pandas(FRAME)[int(i)],
        namedtuple("Row", NAMES[::-1])(*cells[::-1]),
        scipy.sparse.csr_matrix(row),
    ]:
        assert model.decide(form) == expected


def test_an_arrow_table_is_refused_with_advice(model):
    with pytest.raises(TypeError, match="to_pandas"):
        model.predict(pl.from_pandas(FRAME).to_arrow())


def test_read_only_memory_map(model, tmp_path):
    np.save(tmp_path / "rows.npy", HOLES)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert_array_equal(model.predict(mapped), model.predict(HOLES))
    assert model.predict_one(mapped[3]) == model.predict_one(HOLES[3])


@pytest.mark.parametrize("rows", [np.empty((0, 6)), [], FRAME[:0]])
def test_zero_rows(model, rows):
    assert model.predict(rows).shape == model.mask_risk(rows).shape == model.risk(rows).shape == (0,)
    assert model.decision_function(rows).shape == model.predict_proba(rows).shape == (0, 3)


@pytest.mark.parametrize("strategy", ["rtbe", "auto", "mean"])
def test_an_answer_depends_on_its_row_alone(source, strategy, capsys):
    rng = np.random.default_rng(0)
    rows = with_holes(rng.normal(size=(3000, 6)) * 4)
    rows[:, 2] = np.nan
    expected = rtbe.adapt(source, strategy=strategy).predict_proba(rows)
    order, tolerance = rng.permutation(len(rows)), ESTIMATED if strategy == "auto" else 1e-9
    for options in {"n_jobs": 3}, {"cache_bytes": 0}, {"cache_bytes": 700, "n_jobs": -1}:
        model = rtbe.adapt(source, strategy=strategy, **options)
        assert_allclose(model.predict_proba(rows[order], progress=True), expected[order], atol=tolerance)
        assert_allclose([model.predict_proba([row])[0] for row in rows[:50]], expected[:50], atol=tolerance)
    assert "3000/3000" in capsys.readouterr().err


def test_markers_are_compared_before_scaling(source, model):
    expected = model.decision_function(HOLES)
    for markers, rows in [
        (-9999, np.nan_to_num(HOLES, nan=-9999)),
        (-999.9, np.nan_to_num(HOLES, nan=-999.9).astype(np.float32)),
        (np.inf, np.nan_to_num(HOLES, nan=np.inf)),
        ("?", with_none(HOLES, "?")),
        ({"a": 0.5, 2: 77}, FRAME.fillna({"a": 0.5, "c": 77})),
    ]:
        marked = rtbe.adapt(source, strategy=model.strategy, missing_values=markers)
        assert_allclose(marked.decision_function(rows), expected, atol=1e-12)


def test_bad_rows_name_their_cause(model):
    far = np.tile(X, (100, 1))
    far[11_000, 4] = np.inf
    for call, rows, message in [
        (model.predict, far, "Row 11000, column 'e' is infinity"),
        (model.mask_risk, far, "Row 11000, column 'e' is infinity"),
        (model.predict, X[:, :5], "5 features.*6 features"),
        (model.predict_one, X[0, :5], "5 features.*6 features"),
        (model.predict_one, [1] * 7, "7 features.*6 features"),
        (model.predict, X[0], "predict_one"),
        (model.predict_one, X, "one row"),
        (model.predict, [[1] * 6, [1] * 5], "Row 1"),
        (model.predict, FRAME.rename(columns={"c": "C"}), "no column 'c'.*NaN"),
        (model.predict_one, {"a": 1}, "no column 'b', 'c'.*NaN"),
        (model.predict, pd.concat([FRAME, FRAME[["b"]]], axis=1), "more than one column called 'b'"),
        (model.predict, [[1, 2, "high", 4, 5, 6]], "Row 0, column 'c' should hold a number.*'high'"),
        (model.predict, X + 1j, "Complex"),
        (model.predict, FRAME.assign(a=pd.Timestamp(0)), "Dates"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(rows)


@pytest.mark.parametrize("strategy", ["rtbe", "auto"])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("n_rows", [1, 30])
def test_huge_values_give_a_true_answer_or_an_error(kernel, dtype, n_rows, strategy):
    svm, rows, _ = classifier(kernel=kernel, decision_function_shape="ovo")
    model = rtbe.adapt(svm, dtype=dtype, strategy=strategy)
    for huge in 1e30, 1e200, 1.7e308:
        rows[0, :2] = huge, -huge
        try:
            scores = model.decision_function(rows[:n_rows])
        except ValueError as error:
            assert kernel != "rbf" and "Row 0" in str(error) and "overflows" in str(error)
        else:
            assert_allclose(scores, svm.decision_function(rows[:n_rows]), rtol=1e-4, atol=1e-4)
    assert_allclose(model.decision_function(rows[1:2]), svm.decision_function(rows[1:2]), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "best"}, "strategy must be one of"),
        ({"loss": "hinge"}, "loss must be one of"),
        ({"dtype": "int8"}, "dtype must be one of"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"cache_bytes": -1}, "cache_bytes"),
        ({"missing_values": {"z": 0}}, "'z'"),
        ({"missing_values": [[0, 1]]}, "one number"),
        ({"groups": {"g": ["a", "z"]}}, "group 'g' names the column 'z'"),
        ({"groups": {"g": []}}, "no columns"),
        ({"priors": [0.5, 0.5]}, "3 positive shares"),
        ({"priors": [1, 0, 1]}, "3 positive shares"),
        ({"priors": {0: 1, 1: 1, 9: 1}}, "not the classes"),
        ({"false_positive_rate": 0.1}, "two classes"),
        ({"data": X}, "pair"),
        ({"data": (X, Y[1:])}, "120 rows"),
        ({"data": (X, Y + 1)}, "labels 3"),
        ({"data": (X, Y * 0)}, "no row of the class 1, 2"),
        ({"data": (X[:0], Y[:0])}, "no rows"),
    ],
)
def test_bad_options(source, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rtbe.adapt(source, **options)


def test_methods_of_the_wrong_kind_of_model(model):
    regressor = rtbe.adapt(SVR().fit(X, Y))
    for call in regressor.risk, regressor.predict_proba, regressor.decide:
        with pytest.raises(TypeError, match="for classifiers"):
            call(X[:1])
    with pytest.raises(TypeError, match="for regression"):
        model.predict(X, return_std=True)
