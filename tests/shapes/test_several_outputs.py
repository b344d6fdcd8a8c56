"""Models with several outputs."""

import json
import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

import rtbe

from ..core.samples import blobs, with_holes

X, y = blobs(n_rows=300)
ROWS = with_holes(X)
VALUES = np.c_[X[:, 0] + X[:, 1], X[:, 2] ** 2, X[:, 1] + X[:, 0] * 1.1]
LABELS = np.c_[np.array(["a", "b", "c"])[y], np.where(X[:, 0] > 0, "up", "down")]


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


SOURCES = {
    "linear": (scaled(Ridge()), VALUES),
    "linear, behind a map": (scaled(PCA(3), Ridge()), VALUES),
    "linear, learned holes": (
        make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), Ridge()),
        VALUES,
    ),
    "called": (scaled(KNeighborsRegressor()), VALUES),
    "kernels": (scaled(MultiOutputRegressor(SVR())), VALUES),
    "other features": (MultiOutputRegressor(make_pipeline(SelectKBest(f_regression, k=2), SVR())), VALUES),
    "classifiers": (scaled(MultiOutputClassifier(SVC())), LABELS),
    "classifiers, calibrated": (scaled(MultiOutputClassifier(LogisticRegression())), LABELS),
    "classifiers, learned holes": (
        make_pipeline(SimpleImputer(add_indicator=True), MultiOutputClassifier(SVC())),
        LABELS,
    ),
    "classifiers, called": (MultiOutputClassifier(KNeighborsClassifier()), LABELS),
}


def test_the_outputs_see_the_same_completions():
    """Three SVRs with their own support vectors, of which the third is the sum of the others."""
    Y = np.c_[X[:, 0] + 0.3 * np.sin(9 * X[:, 1]), X[:, 2] ** 2, X[:, 3]]
    source = MultiOutputRegressor(SVR(kernel="linear", epsilon=0.5)).fit(X, Y)
    weights = np.vstack([svr.coef_ for svr in source.estimators_])
    assert len({tuple(svr.support_) for svr in source.estimators_}) == 3
    rows = X.copy()
    rows[:, 0] = np.nan
    # So each output's change tells what it took the hole for.
    guesses = (rtbe.adapt(source).predict(rows) - source.predict(np.nan_to_num(rows))) / weights[:, 0]
    assert_allclose(guesses, guesses[:, [0, 0, 0]], atol=1e-8)
    assert guesses.std() > 0.1


def test_opposite_labels_stay_opposite():
    Y = np.c_[y == 0, y != 0, y == 1] * 1
    model = rtbe.adapt(OneVsRestClassifier(SVC(tol=1e-9)).fit(X, Y))
    labels = model.predict(ROWS)
    assert_array_equal(labels[:, 0], 1 - labels[:, 1])
    assert model.predict_proba(ROWS).shape == (300, 3) and model.classes_.tolist() == [0, 1, 2]
    # Here the scores too, since their scale is known, and not estimated for each label.
    scores = rtbe.adapt(scaled(OneVsRestClassifier(LogisticRegression())).fit(X, Y)).decision_function(ROWS)
    assert_allclose(scores[:, 0], -scores[:, 1], atol=1e-6)


@pytest.mark.parametrize("strategy", ["auto", "mean"])
@pytest.mark.parametrize("name", SOURCES)
def test_together_the_outputs_answer_as_each_does_alone(name, strategy):
    estimator, Y = SOURCES[name]
    source = clone(estimator).fit(with_holes(X) if "learned" in name else X, Y)
    model = rtbe.adapt(source, data=(ROWS, Y), strategy=strategy)
    model = model.calibrate(X, Y) if "calibrated" in name else model
    rows = np.vstack([ROWS, X[:40], np.full((3, X.shape[1]), np.nan)] * 4)  # more than one window
    same = assert_array_equal if Y is LABELS else partial(assert_allclose, atol=1e-9)
    same(model.predict(X), source.predict(X))
    for opened in model, pickle.loads(pickle.dumps(model)):
        answers, trust = opened.answer(rows)
        same(opened.predict(rows), answers)
        same(opened.predict_one(rows[5]), answers[5])
        assert_allclose(list(json.loads(json.dumps(opened.answer_one(rows[5]))).values())[1], trust[5])
        for i, output in enumerate(model.outputs):
            same(answers[:, i], output.predict(rows))
            assert_allclose(trust[:, i], output.answer(rows)[1], atol=1e-9)
    for i, output in enumerate(model.outputs if Y is LABELS else ()):
        assert_allclose(model.predict_proba(rows)[i], output.predict_proba(rows), atol=1e-9)
        if "called" not in name:
            assert_allclose(model.decision_function(rows)[i], output.decision_function(rows), atol=1e-9)


@pytest.mark.parametrize("regressor", [MultiOutputRegressor(SVR()), KNeighborsRegressor(), Ridge()], ids=repr)
def test_values_are_near_those_of_the_complete_row(regressor):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(900, 2)) @ rng.normal(size=(2, 8)) + 0.2 * rng.normal(size=(900, 8))
    train, test = rows[:400], rows[400:]
    source = scaled(regressor).fit(train, Y := train @ rng.normal(size=(8, 3)))
    holed, truth = np.where(rng.random(test.shape) < 0.4, np.nan, test), source.predict(test)
    values, stds = rtbe.adapt(source, data=(train, Y)).answer(holed)
    filled = source.predict(np.where(np.isnan(holed), train.mean(axis=0), holed))
    assert (np.square(values - truth).mean(axis=0) < 0.5 * np.square(filled - truth).mean(axis=0)).all()
    assert ((abs(values - truth) <= 2 * stds + 1e-9).mean(axis=0) > 0.85).all()


def test_many_targets_take_little_more_room_than_one(tmp_path):
    rows, taken = np.random.default_rng(0).normal(size=(300, 20)), {}
    for count in 1, 100:
        source = scaled(Ridge()).fit(rows, rows @ np.random.default_rng(1).normal(size=(20, count)))
        rtbe.adapt(source).save(path := tmp_path / "model")
        tracemalloc.start()
        (model := rtbe.load(path)).answer(with_holes(rows))
        taken[count] = np.array([path.stat().st_size, tracemalloc.get_traced_memory()[0]])
        tracemalloc.stop()
    assert len(model.outputs) == 100 and (taken[100] < [2.5, 1.25] * taken[1]).all()


def test_a_regressor_of_several_targets_is_called_once_for_all(monkeypatch):
    model = rtbe.adapt(scaled(KNeighborsRegressor()).fit(X, VALUES), data=(X, VALUES))
    calls, predict = [], KNeighborsRegressor.predict
    monkeypatch.setattr(KNeighborsRegressor, "predict", lambda *given: calls.append(1) or predict(*given))
    for opened in model, pickle.loads(pickle.dumps(model)):
        calls.clear()
        assert opened.answer(np.where(np.eye(5, X.shape[1]), np.nan, X[:5]))[1].shape == (5, 3)
        assert len(calls) == 1


def test_labels_of_documents(tmp_path):
    texts = ["red apple", "green apple pie", "red car", "fast green car", "apple pie", "fast car"] * 5
    Y = np.array([[word in text for word in ("apple", "red", "fast")] for text in texts]) * 1
    source = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC())).fit(texts, Y)
    rtbe.adapt(source).save(tmp_path / "model")
    labels, risks = rtbe.load(tmp_path / "model").answer([*texts[:6], None])
    assert_array_equal(labels[:6], Y[:6])
    assert (risks[6] > risks[:6].max(axis=0)).all()


def test_a_bad_row_is_named():
    for estimator, Y in SOURCES["linear"], SOURCES["classifiers"]:
        rows = ROWS.copy()
        rows[7, 1] = np.inf
        with pytest.raises(ValueError, match=r"(?i)row 7"):
            rtbe.adapt(clone(estimator).fit(X, Y)).answer(rows)


def test_classifiers():
    Y = np.c_[np.array(["a", "b", "c"])[y], np.where(X[:, 0] > 0, "up", "down")]
    source = make_pipeline(StandardScaler(), MultiOutputClassifier(LogisticRegression())).fit(X, Y)
    model = rtbe.adapt(source, data=(ROWS, Y))
    assert_array_equal(model.predict(X), source.predict(X))
    for ours, theirs in zip(model.predict_proba(X), source.predict_proba(X), strict=True):
        assert_allclose(ours, theirs)
    labels, risks = model.answer(ROWS)
    assert_array_equal(model.predict_one(ROWS[4]), labels[4])
    assert_allclose(model.decide(ROWS[4])[1], risks[4])
    assert model.answer_one(ROWS[4])["label"] == labels[4].tolist()
    assert model.mask_risk(ROWS).shape == model.risk(ROWS).shape == (300, 2)
    sets = rtbe.adapt(source).calibrate(X, Y).predict_set(ROWS)
    for own, classes, truth in zip(sets, model.classes_, Y.T, strict=True):
        assert own[classes == truth[:, np.newaxis]].mean() > 0.85


def test_regressors(tmp_path):
    Y = X[:, :2] + X[:, 2:4]
    model = rtbe.adapt(make_pipeline(StandardScaler(), LinearRegression()).fit(X, Y)).calibrate(X)
    model.save(tmp_path / "model")
    low, high = rtbe.load(tmp_path / "model").predict_interval(ROWS).transpose(2, 0, 1)
    assert np.mean((low - 1e-9 <= Y) & (high >= Y - 1e-9)) > 0.85
    values, stds = model.predict(ROWS, return_std=True)
    assert_allclose(stds[~np.isnan(ROWS[:, [0, 2]]).any(axis=1), 0], 0, atol=1e-9)
    forest = RandomForestRegressor(5, random_state=0).fit(X, Y)
    assert_allclose(rtbe.adapt(forest, data=(X, None)).predict(X), forest.predict(X))
    assert values.shape == Y.shape


def test_what_is_for_one_output():
    source = MultiOutputRegressor(SVR()).fit(X, X[:, :2])
    model = rtbe.adapt(source)
    for name, arguments in {
        "stream": (),
        "explain": [X[0]],
        "for_mask": [X[0] > 0],
        "export_c": ["a.h"],
    }.items():
        with pytest.raises(ValueError, match=f"several outputs, and {name} is for one.*`outputs`"):
            getattr(model, name)(*arguments)
    assert isinstance(model, rtbe.AdaptedModel) and not hasattr(model.outputs[0], "outputs")
    assert model.outputs[1].stream().predict(ROWS).shape == (300,)
    with pytest.raises(ValueError, match="several outputs"):
        rtbe.evaluation.sweep(model, X, X[:, :2])
    with pytest.raises(ValueError, match="a column for each of the model's 2 outputs"):
        rtbe.adapt(source, data=(X, y))
