"""Rows with holes are worked out in fewer bits. That must stay within 1e-3 of float64, or not be done."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe._runtime import _cpu
from rtbe.completion import _mixture, tables
from rtbe.completion._mixture import Mixture
from rtbe.model import predictor_of
from rtbe.predictor import Predictor
from rtbe.scorers import _kernel
from tests.core.samples import blobs, with_holes

from . import twin
from .fits import parts_of

at_every_level = pytest.mark.parametrize("level", range(len(_cpu.AVAILABLE)), ids=_cpu.AVAILABLE)


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    svm = SVC(C=10, decision_function_shape="ovo").fit(X[:600] / 16, y[:600])
    return svm, rtbe.adapt(svm), X[600:700] / 16


def rounds(model):
    """Whether its completer does, and whether its scorer does."""
    rule = predictor_of(model).engine.strategy
    return parts_of(model).completer.dtype == np.float32, rule.estimator is not rule.scorer


@pytest.mark.parametrize("missing", [0.05, 0.3, 0.45, 0.9])
def test_a_real_model_rounds_and_stays_with_the_twin(digits, missing):
    svm, model, X = digits
    rows = with_holes(X, missing)
    rows[:, 20] = np.nan
    assert rounds(model) == (True, True)
    expected = np.array([twin.classify(svm, parts_of(model).fitted, row)[1] for row in rows[:5]])
    assert_allclose(model.risk(rows)[:5], 1 - expected.max(axis=1), atol=1e-4)
    assert_allclose([model.decide(row)[1] for row in rows], model.risk(rows), atol=1e-4)
    assert_allclose(model.decision_function(X), svm.decision_function(X), atol=1e-11)


@at_every_level
def test_a_completer_for_means_agrees_with_the_exact_one(monkeypatch, digits, level):
    monkeypatch.setattr(_mixture, "LEVEL", level)
    parts, X = parts_of(digits[1]), digits[2]
    rows = np.where(np.random.default_rng(0).random(X.shape) < np.c_[np.linspace(0, 1, len(X))], np.nan, X)
    exact, quick = (Mixture(parts.fitted, 64, parts.priors, is_for_means) for is_for_means in (False, True))
    assert_allclose(quick.means(rows), exact.means(rows), atol=1e-4)
    assert_allclose(quick.log_likelihoods(rows, [20]), exact.log_likelihoods(rows, [20]), atol=1e-3)
    assert_allclose(quick.distances(rows, False), exact.distances(rows, False), atol=1e-3)
    # Its draws are others, of the same spread.
    spreads = [own.draws(rows, 32).std(axis=1).mean() for own in (quick, exact)]
    assert spreads[0] == pytest.approx(spreads[1], rel=0.05)


@at_every_level
@pytest.mark.parametrize("most_information", [0, tables.MAX_SINGLE_INFORMATION], ids=["float64", "float32"])
@pytest.mark.parametrize("has_centres", [True, False])
def test_a_row_in_each_lane_is_answered_as_alone(monkeypatch, digits, level, most_information, has_centres):
    monkeypatch.setattr(_mixture, "LEVEL", level)
    monkeypatch.setattr(tables, "MAX_SINGLE_INFORMATION", most_information)
    recipe = predictor_of(digits[1]).recipe
    if not has_centres:
        ones, rank = np.ones(10), recipe.fitted["centres"].shape[1]
        one_each = {"centres": np.zeros((10, rank)), "counts": ones.astype(np.intp), "masses": ones}
        recipe = replace(recipe, fitted=recipe.fitted | one_each | {"steepness": ones})
    model = rtbe.AdaptedModel(Predictor(recipe))
    assert rounds(model)[0] == bool(most_information)
    for n_holes in 1, 22, 40, 63:
        rows = np.where(np.random.default_rng(0).permutation(64) < n_holes, np.nan, digits[2][:23])
        alone = np.concatenate([model.predict_proba([row]) for row in rows])
        assert_allclose(model.predict_proba(rows), alone, atol=1e-4)


@at_every_level
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_support_vectors_in_16_bits(monkeypatch, level, kernel):
    monkeypatch.setattr(_kernel, "LEVEL", level)
    monkeypatch.setattr(_kernel, "NARROW_PAST_BYTES", 0)
    X, y = blobs(3, n_rows=300)
    X[:, 0], X[:, 1] = 0, X[:, 1] / 1000
    svm = SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y)
    scorer = predictor_of(rtbe.adapt(svm, strategy="rtbe")).source.make_scorer("int16")
    for rows in X[:1], X[:100]:
        assert 1e-6 < abs(scorer.scores(rows) - svm.decision_function(rows)).max() < 3e-3


def test_many_support_vectors_at_their_bound_are_summed_closely_enough():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 8))
    svm = SVC(C=10).fit(X, X[:, 0] + 2 * rng.normal(size=len(X)) > 0)
    scorer = predictor_of(rtbe.adapt(svm, strategy="project")).source.make_scorer("float32")
    for scores in scorer.scores(X[:50]), np.concatenate([scorer.scores([row]) for row in X[:50]]):
        assert_allclose(-scores[:, 0], svm.decision_function(X[:50]), atol=3e-4)


def test_weights_that_cancel_keep_float64():
    X = np.random.default_rng(0).normal(size=(150, 3))
    svm = SVR(C=1e6, gamma=1e-3).fit(X, np.sin(X).sum(axis=1))
    model, rows = rtbe.adapt(svm), np.where([True, False, False], np.nan, X[:20])
    assert not rounds(model)[1]
    expected = [twin.regress(svm, parts_of(model).fitted, row)[0] for row in rows]
    assert_allclose(model.predict(rows), expected, atol=1e-4)


def test_a_value_that_only_float64_holds_is_answered():
    X, y = blobs(2)
    model = rtbe.adapt(SVC(kernel="poly").fit(X, y))
    assert rounds(model)[1]
    rows = np.where(np.arange(X.shape[1]) == 0, np.nan, 1e20 * X[:20])
    assert_array_equal(model.predict(rows), [model.predict_one(row) for row in rows])
    assert abs(model.decision_function(rows)).min() > 0


def test_a_common_row_on_a_detectors_boundary_keeps_its_label():
    X = blobs(1, n_rows=100)[0]
    X[::3] = X[0]
    svm = OneClassSVM(nu=0.8, tol=1e-9).fit(X)
    model, rows = rtbe.adapt(svm), np.where(np.eye(6, dtype=bool), np.nan, X[0])
    assert rounds(model)[1] and abs(svm.decision_function(X[:1])) < 1e-5
    assert_allclose(model.decision_function(rows), svm.decision_function(X[:1])[0], atol=1e-12)


def test_guarantees_hold_for_rows_that_tie_and_come_alone():
    """With two flags present there are only four rows, so a tie that rounding breaks is a quarter of all."""
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(1600, 6)).astype(float)
    y = (X[:, :3].sum(axis=1) + rng.normal(size=len(X))).clip(0, 2).round().astype(int)
    model = rtbe.adapt(SVC().fit(X[:300], y[:300])).calibrate(X[300:], y[300:])
    present = np.arange(6) < 2
    rows = np.where(present, X[300:400], np.nan)
    for coverage in 0.6, 0.7, 0.8, 0.9:
        alone = np.concatenate([model.predict_set([row], coverage) for row in rows[:16]])
        assert_array_equal(alone, model.predict_set(rows, coverage)[:16])
    for error_rate in 0.4, 0.45, 0.5:
        limit = model.risk_limit(error_rate, present=present)
        assert_array_equal([model.decide(row)[1] <= limit for row in rows], model.risk(rows) <= limit)
