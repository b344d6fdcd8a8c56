"""Batches that stay sparse, against the same rows dense and against the source."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rtbe
from tests.rounding import ESTIMATED


def tickets(n_rows=200, n_words=900):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=n_rows)
    notes = [" ".join(f"w{i}" for i in (rng.zipf(1.1, 30) + 5 * label) % n_words) for label in y]
    return pd.DataFrame({"age": 40 + rng.normal(size=n_rows) + y, "note": notes}), y


@pytest.mark.parametrize(
    "steps", [[LogisticRegression()], [Ridge()], [TruncatedSVD(5), LogisticRegression()]], ids=str
)
def test_documents_beside_numbers(steps):
    X, y = tickets()
    age = make_pipeline(SimpleImputer(), StandardScaler())
    source = make_pipeline(make_column_transformer((age, ["age"]), (TfidfVectorizer(), "note")), *steps)
    model = rtbe.adapt(source.fit(X, y))
    X.loc[5, "note"] = ""
    assert_allclose(model.predict(X), source.predict(X), atol=1e-9)
    X.loc[::3, "note"], X.loc[::4, "age"] = None, np.nan
    alone = [list(model.answer_one(row).values()) for row in X.to_dict("records")]
    assert_allclose(np.transpose(model.answer(X)), alone, atol=ESTIMATED)
    X.loc[7, "age"] = np.inf
    with pytest.raises(ValueError, match="Row 7, column 'age' is infinity"):
        model.predict(X)
    assert_allclose(np.transpose(model.answer(X[:7])), alone[:7], atol=ESTIMATED)


@pytest.fixture(scope="module")
def matrix_model():
    X = sparse.random_array((120, 520), density=0.05, format="csr", rng=0)
    y = np.arange(120) % 2
    source = make_pipeline(StandardScaler(with_mean=False), LogisticRegression()).fit(X, y)
    return rtbe.adapt(source), source, X


@pytest.mark.parametrize("form", ["csr", "coo", "csc"])
def test_a_matrix_with_repeats_and_holes(matrix_model, form):
    model, source, X = matrix_model
    assert_allclose(model.predict_proba(X.asformat(form)), source.predict_proba(X), atol=1e-9)
    values = np.where(np.arange(X.nnz) % 100, X.data, np.nan)
    twice = sparse.csr_array((values.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)
    labels, risks = model.answer(twice.asformat(form))
    assert_array_equal(labels, model.predict(twice.toarray()))
    assert_allclose(risks, model.risk(twice.toarray()), atol=ESTIMATED)


def test_documents_never_become_dense_rows():
    X, y = tickets(400, 50_000)
    model = rtbe.adapt(make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(X.note, y))
    notes = X.note[:50].tolist()
    model.predict(notes)
    tracemalloc.start()
    model.predict(notes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(notes) * len(model._each[0].inputs.columns) / 4
