"""Columns of documents."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC, LinearSVC

import rtbe
from rtbe.inputs.schema import Column, Feature, Inputs
from rtbe.sources.graph import Graph
from rtbe.sources.steps import follow
from tests.rounding import ESTIMATED

from ..core.test_sklearn_sources import assert_same_answers

OPTIONS = st.fixed_dictionaries(
    {
        "analyzer": st.sampled_from(["word", "char", "char_wb"]),
        "ngram_range": st.sampled_from([(1, 1), (1, 3), (2, 2), (4, 5)]),
        "strip_accents": st.sampled_from([None, "ascii", "unicode"]),
        "lowercase": st.booleans(),
        "binary": st.booleans(),
    }
)
VECTORISERS = [
    CountVectorizer(token_pattern=r"(\w)\w*"),
    TfidfVectorizer(sublinear_tf=True, norm="l1", smooth_idf=False, stop_words=["ab"]),
    HashingVectorizer(n_features=7),
    HashingVectorizer(n_features=64, alternate_sign=False, norm=None),
]


@pytest.mark.filterwarnings("ignore:The parameter")
@settings(max_examples=80)
@given(st.sampled_from(VECTORISERS), OPTIONS, st.lists(st.text("abB éß日ﬁ.\t\n", max_size=25), max_size=5))
def test_terms_are_scikit_learns(step, options, documents):
    documents = [*documents, "aa bb ab ba éé aa bb Ba"]
    graph = Graph([Column()], n_given=1)
    follow(step.set_params(**options).fit(documents), [Feature(0)], graph)
    ours = graph.vectorisers[0].dense(documents)
    assert_allclose(ours, step.transform(documents).toarray(), atol=1e-12)


def tickets(seed=0):
    rng = np.random.default_rng(seed)
    y, words = np.arange(160) % 2, np.array([["thanks", "fine", "good"], ["broken", "refund", "late"]])
    notes = [" ".join([*rng.choice(words[k], 2), *rng.choice(words.ravel(), 2)]) for k in y]
    return pd.DataFrame({"wait": rng.normal(2 * y), "price": rng.normal(size=160), "note": notes}), y


def beside_numbers(numbers, text, last):
    return make_pipeline(make_column_transformer((numbers, ["wait", "price"]), (text, "note")), last)


@pytest.mark.parametrize(
    "source",
    [
        beside_numbers(StandardScaler(), TfidfVectorizer(), SVC()),
        beside_numbers(StandardScaler(), TfidfVectorizer(), LinearSVC()),
        beside_numbers(PCA(2), make_union(TfidfVectorizer(), CountVectorizer(analyzer="char")), SVC(C=10)),
        CalibratedClassifierCV(beside_numbers(StandardScaler(), TfidfVectorizer(), SVC()), cv=2),
    ],
)
def test_a_missing_document_masks_its_block(source):
    (X, y), (fresh, truth) = tickets(), tickets(1)
    model = assert_same_answers(source.fit(X, y), fresh, missing_values={"note": "n/a"})
    assert model.n_features_in_ == 3 and list(model.feature_names_in_) == list(X.columns)
    silent = fresh.assign(note=None)
    assert_allclose(model.risk(fresh.assign(note="n/a")), model.risk(silent))
    assert np.mean(model.predict(silent) == truth) > 0.75
    assert model.risk(silent).mean() > model.risk(fresh).mean()
    # An empty document is one that has no terms.
    assert_allclose(model.predict(fresh.assign(note="")), source.predict(fresh.assign(note="")))
    for rows in fresh, silent:
        for row in rows.iloc[3].to_dict(), rows.iloc[3].tolist(), rows.iloc[3]:
            assert model.decide(row) == (
                model.predict(rows)[3],
                pytest.approx(model.risk(rows)[3], abs=ESTIMATED),
            )
    with pytest.raises(ValueError, match=r"Row 2, column 'note' should hold text, not 7"):
        model.predict(fresh.assign(note=["a", "b", 7, *fresh.note[3:]]))


def test_plain_documents_in_any_container():
    X, y = tickets()
    source = make_pipeline(TfidfVectorizer(), SVC()).fit(X.note, y)
    model, expected = rtbe.adapt(source, missing_values=0), source.predict(X.note)
    for documents in X.note, list(X.note), tuple(X.note), X.note.to_numpy(str), X[["note"]]:
        assert_array_equal(model.predict(documents), expected)
    assert model.predict([]).shape == (0,)
    assert model.predict_one("late, broken") == 1 and model.predict_one("good") == 0
    assert model.mask_risk(["good", None]).tolist() == [0, 1]
    assert model.answer_one(None)["risk"] == pytest.approx(0.5, abs=0.15)


def test_the_command_reads_documents(tmp_path):
    pytest.importorskip("pyarrow")
    X, y = tickets()
    model = rtbe.adapt(beside_numbers(StandardScaler(), TfidfVectorizer(), SVC()).fit(X, y))
    model.save(tmp_path / "model")
    X.loc[::3, "note"] = None
    X.to_csv(tmp_path / "rows.csv", index=False)
    paths = [tmp_path / name for name in ("model", "rows.csv", "out.csv")]
    subprocess.check_call([sys.executable, "-m", "rtbe", "predict", *paths[:2], "-o", paths[2]])
    assert_allclose(pd.read_csv(tmp_path / "out.csv").risk, model.risk(X), atol=1e-4)


@pytest.mark.parametrize("hashed", [{}, {"norm": "l1", "binary": True}])
@pytest.mark.parametrize("weighed", [{}, {"norm": "l1", "use_idf": False}, {"norm": None}])
def test_hashed_terms_that_are_weighed_again(hashed, weighed):
    (X, y), fresh = tickets(), tickets(1)[0].note
    steps = HashingVectorizer(n_features=32, **hashed), TfidfTransformer(**weighed), LinearSVC()
    source = make_pipeline(*steps).fit(X.note, y)
    model = rtbe.adapt(source, data=(X.note, None) if weighed else None)
    assert_allclose(model.decision_function(fresh), source.decision_function(fresh), atol=1e-12)


def test_only_features_count_against_the_limit(monkeypatch):
    monkeypatch.setattr(Inputs, "most_columns", 100)
    X, y = tickets()
    source = make_pipeline(HashingVectorizer(n_features=64), Normalizer("l1"), LinearSVC()).fit(X.note, y)
    model = rtbe.adapt(source, data=(X.note, None))
    assert "called" not in repr(model)
    assert_allclose(model.decision_function(X.note), source.decision_function(X.note), atol=1e-12)
    with pytest.raises(ValueError, match="2,097,153 features, past the limit"):
        rtbe.adapt(make_pipeline(HashingVectorizer(n_features=2**21), LinearSVC()).fit(X.note, y))
