"""Models with several outputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import rtbe

from ..core.samples import blobs, with_holes

X, y = blobs(n_rows=300)
ROWS = with_holes(X)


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
    model = rtbe.adapt(OneVsRestClassifier(SVC(tol=1e-9)).fit(X, np.c_[y == 0, y != 0, y == 1] * 1))
    scores = model.decision_function(ROWS)
    assert_allclose(scores[:, 0], -scores[:, 1], atol=1e-6)
    assert model.predict_proba(ROWS).shape == (300, 3) and model.classes_.tolist() == [0, 1, 2]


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
    for name in "stream", "explain", "for_mask", "export_c":
        with pytest.raises(AttributeError, match=f"several outputs, and {name} is for one.*`outputs`"):
            getattr(model, name)
    assert model.outputs[1].stream().predict(ROWS).shape == (300,)
    with pytest.raises(ValueError, match="several outputs"):
        rtbe.evaluation.sweep(model, X, X[:, :2])
    with pytest.raises(ValueError, match="a column for each of the model's 2 outputs"):
        rtbe.adapt(source, data=(X, y))
