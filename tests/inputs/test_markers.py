"""What means missing, in rows of every type and by every way in."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

import rtbe
from rtbe import dataset, evaluation

RNG = np.random.default_rng(0)
X = RNG.integers(1, 9, (40, 3)).astype(float)
Y = (X.sum(axis=1) > 13).astype(int)
GONE = RNG.random(X.shape) < 0.3
HOLES = np.where(GONE, np.nan, X)
SVM = SVC().fit(X, Y)
MARKERS = [-9999, -9999.9, 99999999, 1e-38, 1e-60, -3.4e38, -3.4028235e38, 3.402823466e38, -1.797e308]
BATCHES = [
    lambda rows: rows,
    list,
    lambda rows: [list(row) for row in rows],
    np.ma.array,
    pd.DataFrame,
    lambda rows: pd.DataFrame(rows).astype({2: float}),
    lambda rows: [pd.Series(row) for row in rows],
]
SINGLES = [lambda row: row, lambda row: row[np.newaxis], tuple, pd.Series, lambda row: pd.DataFrame([row])]


def marked(value, dtype):
    """Rows with `value` in the first column of every other one."""
    rows = X[:6].astype(dtype)
    with np.errstate(over="ignore", under="ignore"):
        rows[::2, 0] = np.array(value).astype(dtype)
    return rows


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("marker", MARKERS)
def test_a_marker_matches_in_the_rows_own_type(marker, dtype):
    model, rows = rtbe.adapt(SVM, strategy="mean", missing_values=marker), marked(marker, dtype)
    before, expected = rows.copy(), model.decision_function(marked(np.nan, float))
    wider = [pl.DataFrame, scipy.sparse.csr_array] if dtype != np.float16 else []
    for form in BATCHES + wider:
        assert_allclose(model.decision_function(form(rows)), expected)
    for form in SINGLES:
        assert model.next_features(form(rows[0])) == [0]
    assert evaluation.observed_masks(model, rows[:1], n_masks=1).tolist() == [[False, True, True]]
    assert_array_equal(rows, before)


@pytest.mark.parametrize("marker", [-9999.9, 99999999, -3.4e38, -3.4028235e38])
def test_float64_rows_that_were_float32_still_match(marker):
    model = rtbe.adapt(SVM, missing_values=marker)
    rows = marked(marker, np.float32).astype(float)
    for form in rows, rows.tolist(), pd.DataFrame(rows):
        assert_allclose(model.risk(form), model.risk(marked(np.nan, float)))
    assert model.next_features(rows[0]) == model.next_features(rows[0].tolist()) == [0]


@pytest.mark.parametrize(
    ("marker", "value", "dtype"),
    [(99999999, 10**8, np.int64), (-9999, -10000, np.float32), (1e-60, 0, float), (0.5, 0, np.int8)],
)
def test_what_another_type_would_round_to_is_a_value(marker, value, dtype):
    model, rows = rtbe.adapt(SVM, missing_values=marker), marked(value, dtype)
    for form in BATCHES:
        assert_allclose(model.decision_function(form(rows)), SVM.decision_function(rows))
    for form in SINGLES:
        assert model.next_features(form(rows[0])) == []


def test_infinity_in_float64_is_no_huge_marker():
    with pytest.raises(ValueError, match="infinity"):
        rtbe.adapt(SVM, missing_values=-1.797e308).predict(marked(-np.inf, float))


@pytest.mark.parametrize(
    "markers",
    [
        [-1, "?", -9.9, np.inf, None],
        ("?", -9.9, -1, np.inf),
        {0: np.array([-1, np.inf]), 1: {"?", -9.9}, 2: -1},
    ],
)
def test_a_list_of_markers(markers, tmp_path):
    spellings = np.array([[-1, "?", -1], [np.inf, -9.9, -1]] * 20, object)
    rows = np.where(GONE, spellings, X)
    rtbe.adapt(SVM, missing_values=markers, data=(rows, Y)).save(tmp_path / "model.rtbe")
    expected = rtbe.adapt(SVM, data=(HOLES, Y)).decision_function(HOLES)
    assert_allclose(rtbe.load(tmp_path / "model.rtbe").decision_function(rows), expected)

    expected = rtbe.RTBEClassifier().fit(HOLES, Y).decision_function(HOLES)
    for form in rows, rows.tolist(), pd.DataFrame(rows):
        fitted = rtbe.RTBEClassifier(missing_values=markers).fit(form, Y)
        assert_allclose(fitted.decision_function(form), expected)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame, scipy.sparse.csr_array])
def test_the_estimator_finds_float32_markers_in_its_training_rows(form):
    rows = form(np.where(GONE, -3.4e38, X).astype(np.float32))
    fitted = rtbe.RTBEClassifier(missing_values=-3.4e38).fit(rows, Y)
    assert_allclose(fitted.risk(rows), rtbe.RTBEClassifier().fit(HOLES, Y).risk(HOLES))


def test_dataset_reads_the_rows_that_a_model_does():
    frame = pd.DataFrame(HOLES, columns=list("abc"))
    expected = dataset.describe(HOLES, Y).connectivity
    shuffled = [row[::-1] if i else row for i, row in frame.iterrows()]
    for rows in frame.astype("Int64"), shuffled, np.where(GONE, pd.NA, X), np.ma.array(X, mask=GONE):
        assert_allclose(dataset.describe(rows, Y).connectivity, expected)


def test_booleans_with_holes_survive_dasks_conversion_to_text():
    dd = pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame({"flag": X[:, 0] > 4, "x": X[:, 1]})
    model, rows = rtbe.adapt(SVC().fit(frame, Y)), frame.mask(GONE[:, :2])
    converted = dd.from_pandas(rows, npartitions=2).compute(scheduler="sync")
    assert "True" in converted["flag"].dropna().tolist()
    assert_array_equal(model.decision_function(converted), model.decision_function(rows))
