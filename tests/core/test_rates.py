"""A false-positive rate held under every mask."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, OneClassSVM

import rtbe

from .samples import with_holes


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


def shifted(n_rows, shift, seed):
    y = np.arange(n_rows) % 2
    return np.random.default_rng(seed).normal(size=(n_rows, len(shift))) + y[:, np.newaxis] * shift, y


def mean_rate(source, samples, rows, alarm=1, **options):
    models = (rtbe.adapt(source, data=data, false_positive_rate=0.1, **options) for data in samples)
    return np.mean([np.mean(model.predict(rows) == alarm) for model in models])


@pytest.mark.parametrize("source", [SVC(), LogisticRegression()], ids=str)
def test_the_rate_holds_on_few_rows_of_many_features(source):
    shift = 0.3 * np.random.default_rng(0).normal(size=80)
    source.fit(*shifted(100, shift, 1))
    rows = np.where(np.arange(80) < 40, np.nan, shifted(400, shift, 2)[0][::2])
    assert mean_rate(source, (shifted(80, shift, seed) for seed in range(3, 19)), rows) < 0.14


@pytest.mark.parametrize(("n_features", "strategy"), [(3, "auto"), (3, "rtbe"), (24, "auto")])
def test_the_rate_holds_on_data_with_holes(n_features, strategy):
    shift = np.linspace(3, 1, n_features) / n_features**0.5
    samples = [(with_holes(X, 0.5, i), y) for i in range(4) for X, y in [shifted(1400, shift, 3 + i)]]
    source, rows = SVC().fit(*shifted(200, shift, 1)), shifted(2000, shift, 2)[0][::2]
    assert 0.05 < mean_rate(source, samples, rows, strategy=strategy) < 0.13


@pytest.mark.parametrize("strategy", ["auto", "rtbe"])
def test_the_rate_holds_where_a_hole_sets_an_indicator(strategy):
    X, y = scores(600, 0)
    X[(y == 1) & (X[:, 1] > 2), 2] = np.nan
    source = make_pipeline(SimpleImputer(add_indicator=True), SVC()).fit(X, y)
    fresh, truth = scores(4000, 2)
    rows, samples = np.where([1, 1, 0], fresh[truth == 0], np.nan), [scores(1000, s) for s in range(3, 8)]
    assert mean_rate(source, samples, rows, strategy=strategy) == pytest.approx(0.1, abs=0.025)


@pytest.mark.parametrize("strategy", ["auto", "rtbe"])
def test_a_one_class_models_alarm_rate_from_unlabelled_rows(strategy):
    source, fresh = OneClassSVM(nu=0.3).fit(scores(200, 0)[0]), scores(3000, 2)[0]
    for present in [1, 1, 1], [0, 1, 1], [1, 0, 0]:
        rows, data = np.where(present, fresh, np.nan), [(scores(3000, 1)[0], None)]
        assert mean_rate(source, data, rows, -1, strategy=strategy) == pytest.approx(0.1, abs=0.03)
