"""A false-positive rate held under every mask."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import SVC

import rtbe


def scores(n_rows, seed):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < 0.15).astype(int)
    return rng.normal(size=(n_rows, 3)) + y[:, np.newaxis] * [3, 2, 1], y


@pytest.mark.parametrize(
    ("source", "strategy", "positive"),
    [
        (SVC(), "rtbe", 1),
        (SVC(), "auto", 1),
        (SVC(), "mean", 1),
        (FixedThresholdClassifier(SVC(), pos_label=0), "rtbe", 0),
        (LogisticRegression(), "auto", 1),
        (RandomForestClassifier(20, min_samples_leaf=5, random_state=0), "auto", 1),
    ],
)
def test_the_rate_holds_on_fresh_rows(source, strategy, positive):
    source.fit(*scores(600, 0))
    model = rtbe.adapt(source, strategy=strategy, data=scores(4000, 1), false_positive_rate=0.05)
    X, y = scores(6000, 2)
    for present in [1, 1, 1], [0, 1, 1], [0, 0, 1], [1, 0, 0]:
        rows = np.where(present, X, np.nan)
        labels = model.predict(rows)
        assert np.mean(labels[y != positive] == positive) == pytest.approx(
            0.05, abs=0.02 if positive else 0.03
        )
        assert_array_equal(labels, model.decision_function(rows) > 0)
        assert [model.predict_one(row) for row in rows[:10]] == labels[:10].tolist()
    assert model.predict_one([None] * 3) != positive


def test_the_threshold_is_an_order_statistic_and_shows_in_the_bias():
    X, y = scores(1000, 0)
    svm = SVC().fit(X, y)
    model = rtbe.adapt(svm, strategy="rtbe", data=(X, y), false_positive_rate=0.01)
    passing = int(0.01 * ((y == 0).sum() + 1)) - 1
    threshold = np.sort(svm.decision_function(X[y == 0]))[-1 - passing]
    assert model.predict(X[y == 0]).sum() == passing
    assert_allclose(model.for_mask(np.ones(3, bool)).bias, svm.intercept_ - threshold, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"false_positive_rate": 0.001, "data": scores(500, 0)}, "at least 1,000 negative rows"),
        ({"false_positive_rate": 0.1}, "pass data="),
        ({"false_positive_rate": 5.0, "data": scores(500, 0)}, "between 0 and 1"),
    ],
)
def test_rates_that_cannot_be_held(options, message):
    with pytest.raises(ValueError, match=message):
        rtbe.adapt(SVC().fit(*scores(200, 0)), **options)
