import numpy as np
import pytest
from scipy.stats import hypergeom
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC, OneClassSVM

import rtbe
from rtbe.monitoring import evidence

from .conftest import MARKUP, found, traffic


@pytest.mark.parametrize(
    ("kind", "column", "change", "words"),
    [
        ("missing", "income", lambda v: v.mask(v.index % 10 == 0), "is missing in 1"),
        ("missing", "income", lambda v: v.mask(v.index % 10 == 0, -999), "is missing in 1"),
        ("missing", "income", lambda v: v * np.nan, "100.0%"),
        ("drift", "age", lambda v: v + 5, "its mean went from 49"),
        ("drift", "income", lambda v: v / 100, "its mean"),
        ("drift", "income", lambda v: (v * 3).mask(v.index == 7, 1e12), "typical value"),
        ("drift", "age", lambda v: 50 + 2 * (v - 50), "spread"),
        ("drift", "ward", lambda v: v.replace({"north": "east", "east": "north"}), "the share of"),
        ("stuck", "income", lambda v: v * 0 + 4900, "100.0%"),
        ("stuck", MARKUP, lambda v: v * 0 + 2, "100.0%"),
        ("stuck", "ward", lambda v: v.where(v.isna(), "north"), "100.0%"),
        ("new_category", "ward", lambda v: v.mask(v.index % 50 == 0, "North"), "does not know in 2."),
    ],
)
def test_a_change_names_its_column_alone_and_ends_with_it(monitor, kind, column, change, words):
    X, _ = traffic(1000, 2)
    monitor.answer(X.assign(**{column: change(X[column])}))
    (alert,) = (alert for alert in monitor.status()["alerts"] if alert["column"])
    assert (alert["kind"], alert["column"]) == (kind, column) and words in alert["text"]
    monitor.answer(X)
    assert found(monitor) == []


def test_unchanged_traffic_is_mostly_quiet(model):
    (X, y), n_alerted = traffic(40_000, 3), 0
    for start in range(0, len(X), 400):
        monitor = model.monitor(200)
        monitor.answer(X[start : start + 400])
        monitor.add_labels(X[start : start + 200], y[start : start + 200])
        n_alerted += bool(found(monitor))
    assert n_alerted <= 5


def test_a_change_too_small_to_matter_is_quiet_however_sure(model):
    monitor = model.monitor(20_000, baseline=traffic(20_000, 1)[0])
    X, _ = traffic(20_000, 2)
    monitor.answer(X.assign(age=X["age"] + 1))
    assert found(monitor) == []


def test_losing_the_column_that_matters_raises_the_expected_error(monitor):
    monitor.answer(traffic(1000, 2)[0].assign(age=np.nan))
    assert found(monitor) == [("expected_error", None), ("missing", "age")]


def test_labels_show_an_untrue_risk(model, monitor):
    X, y = traffic(1000, 2)
    monitor.add_labels(X, y)
    assert monitor.status()["observed_error"] == pytest.approx(1 - model.score(X, y)) and not found(monitor)
    monitor.add_labels(X, np.where(np.arange(1000) % 3, y, "ill"))
    assert found(monitor) == [("observed_error", None)]


def test_a_regressor_is_held_to_its_first_labels():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(200, 2)), rng.normal(size=200)
    source = Ridge().fit(X, y := X.sum(axis=1) + noise)
    monitor = rtbe.adapt(source, data=(X, y)).monitor(200, baseline=X)
    monitor.add_labels(X, y)
    assert monitor.status()["observed_error"] == pytest.approx(abs(source.predict(X) - y).mean())
    monitor.add_labels(X, y + noise)
    monitor.answer(X * [1, np.nan])
    assert found(monitor) == [("observed_error", None), ("expected_error", None), ("missing", 1)]


def test_a_one_class_model_has_no_expected_error():
    X = np.random.default_rng(0).normal(size=(60, 2))
    source = OneClassSVM().fit(X)
    monitor = rtbe.adapt(source).monitor()
    monitor.answer(X)
    monitor.answer_one(X[0])
    monitor.add_labels(X + 0.1, np.ones(60))
    status = monitor.status()
    assert status["expected_error"] is None and status["rows"] == 61
    assert status["observed_error"] == pytest.approx((source.predict(X + 0.1) < 0).mean())


def test_a_document_is_one_column():
    documents = ["good fine", "bad poor", "fine day", "poor day"]
    source = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(documents, [1, 0, 1, 0])
    monitor = rtbe.adapt(source).monitor()
    monitor.answer(["good", None, "day"])
    monitor.answer_one("bad")
    assert monitor.status()["missing"] == {0: pytest.approx(0.25)}


@pytest.mark.parametrize(
    ("ones", "n", "old_ones", "m"), [(8, 100, 0, 100), (60, 1000, 20, 1000), (5, 5, 1, 900), (90, 90, 40, 50)]
)
def test_the_tail_is_scipys(ones, n, old_ones, m):
    law = hypergeom(n + m, ones + old_ones, n)
    assert evidence._upper_tail(ones, n, old_ones, m) == pytest.approx(law.sf(ones) + law.pmf(ones) / 2)
