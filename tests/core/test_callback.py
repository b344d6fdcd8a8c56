"""Models that are called: in blocks, in their own types, and under the same strategies as an SVM."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import rtbe

from .pickled import NearestMean
from .samples import blobs, with_holes


class Watched(NearestMean):
    """It remembers what it is called with, and can be made to fail."""

    tables, failure = [], None

    def fit(self, X, y):
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(X.columns, object)
        return super().fit(self.numbers(X), y)

    def predict_proba(self, X):
        if Watched.failure:
            raise Watched.failure
        Watched.tables.append(X)
        return super().predict_proba(self.numbers(X))

    @staticmethod
    def numbers(X):
        return np.asarray(X.toarray() if hasattr(X, "toarray") else X, float)


def watch(X, y, **options):
    model = rtbe.adapt(Watched().fit(X, y), data=(X, y), **options)
    Watched.tables.clear()
    return model


@pytest.mark.parametrize("strategy", ["auto", "mean"])
def test_rows_with_their_own_masks_go_in_blocks(strategy):
    X, y = blobs(3, 20, 1500)
    model, rows = watch(X, y, strategy=strategy), np.vstack([with_holes(X), X])[::-1]
    labels = model.predict(rows)
    assert len(Watched.tables) <= 20
    assert_array_equal(labels[::97], [model.predict_one(row) for row in rows[::97]])


def test_a_rate_does_not_disturb_rows_that_wait_for_their_block():
    X, y = blobs(2, 4, 300)
    model, rows = watch(X, y, false_positive_rate=0.1, cache_bytes=0), with_holes(X[:40])
    assert_allclose(model.decision_function(rows), [model.decision_function([row])[0] for row in rows])


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("failure", [KeyboardInterrupt(), ZeroDivisionError("mine")], ids=repr)
def test_what_the_model_raises_reaches_the_caller(monkeypatch, failure, n_jobs):
    X, y = blobs()
    model, rows = watch(X, y, n_jobs=n_jobs), np.tile(with_holes(X), (80, 1))
    expected = model.risk(rows[:120])
    with monkeypatch.context() as patch:
        patch.setattr(Watched, "failure", failure)
        for call, argument in (model.predict, rows), (model.decide, rows[0]), (model.mask_risk, rows):
            with pytest.raises(type(failure)) as raised:
                call(argument)
            assert raised.value is failure
    assert_array_equal(model.risk(rows[:120]), expected)


def counts():
    X, y = blobs(2, 3, 200)
    return (20 * X).round().astype(np.int32), y


CONTAINERS = {
    "int32": lambda X: X,
    "float32": lambda X: (X / 7).astype(np.float32),
    "sparse matrix": scipy.sparse.csr_matrix,
    "sparse array": scipy.sparse.csr_array,
    "pandas": lambda X: pd.DataFrame(X, columns=list("abc")).astype(
        {"a": "category", "b": "Int16", "c": bool}
    ),
    "polars": lambda X: pl.DataFrame(X, list("abc")).cast({"b": pl.Float32, "c": pl.Boolean}),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_completions_arrive_in_the_container_and_types_of_fitting(name):
    X, y = counts()
    table = CONTAINERS[name](X)
    watch(table, y).predict(with_holes(Watched.numbers(table)))
    assert Watched.tables
    for seen in Watched.tables:
        assert type(seen) is type(table)
        assert (
            list(seen.dtypes) == list(table.dtypes) if hasattr(table, "dtypes") else seen.dtype == table.dtype
        )


def test_a_value_that_the_type_cannot_hold_is_not_rounded_and_changes_no_other_row():
    X, y = counts()
    model, rows = watch(X, y), np.array([[1, 2, 3], [1.5, 2, 3], [4, 5, 6], [2**40, 0, 0]])
    shares = model.predict_proba(rows)
    assert {(seen.dtype.name, len(seen)) for seen in Watched.tables} == {("int32", 2), ("float64", 2)}
    assert_array_equal(shares, Watched().fit(X, y).predict_proba(rows))


def test_new_text_is_refused_where_a_step_might_rewrite_it():
    X, y = pd.DataFrame({"colour": ["red", "blue"] * 20}), [0, 1] * 20
    lower = FunctionTransformer(lambda frame: frame.map(str.lower))
    model = rtbe.adapt(
        make_pipeline(lower, OneHotEncoder(handle_unknown="ignore"), SVC()).fit(X, y), data=(X, y)
    )
    with pytest.raises(ValueError, match="unknown category 'RED'"):
        model.predict_one({"colour": "RED"})


def test_a_hole_stays_a_hole_for_an_indicator():
    X, y = blobs(2)
    X[(y == 1) & (X[:, 1] > -1), 0] = -1
    source = make_pipeline(SimpleImputer(missing_values=-1, add_indicator=True), NearestMean()).fit(X, y)
    model = rtbe.adapt(source, data=(X, y), strategy="mean")
    assert_allclose(model.predict_proba(np.where(X == -1, np.nan, X)), source.predict_proba(X))


def test_zero_is_in_the_scaled_space():
    X, y = blobs()
    source, rows = make_pipeline(StandardScaler(), NearestMean()).fit(X + 50, y), with_holes(X + 50)
    expected = source[-1].predict_proba(np.nan_to_num(source[0].transform(rows)))
    assert_allclose(rtbe.adapt(source, data=(X + 50, y), strategy="zero").predict_proba(rows), expected)


@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_a_hidden_svm_answers_as_a_native_one(shape):
    X, y = blobs(4, 8, 900)
    svm, data, rows = SVC(decision_function_shape=shape), (X[:400], y[:400]), with_holes(X[400:], 0.5)
    hidden = make_pipeline(FunctionTransformer(np.positive), svm).fit(*data)
    native, called = (rtbe.adapt(source, data=data, strategy="mean") for source in (svm, hidden))
    assert_allclose(called.decision_function(rows), native.decision_function(rows), atol=1e-9)
    native, called = (rtbe.adapt(source, data=data).predict(rows) == y[400:] for source in (svm, hidden))
    assert called.mean() == pytest.approx(native.mean(), abs=0.02)
    assert svm.decision_function_shape == shape
