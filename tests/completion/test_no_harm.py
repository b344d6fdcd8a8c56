"""Each part of the default method, on a case that goes wrong without it."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, normalize
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.model import predictor_of
from tests.core.samples import unequal, with_holes

from .fits import fit, parts_of


def scaled(svm):
    return make_pipeline(StandardScaler(), svm)


def test_without_the_telling_columns_the_common_class_is_given():
    (X, y), (fresh, truth) = unequal(1500, 0), unequal(1000, 1)
    fresh[:, :2] = np.nan
    labels, risk = rtbe.adapt(scaled(SVC(C=10)).fit(X, y)).answer(fresh)
    assert np.mean(labels == truth) > np.mean(truth == 0) - 0.02
    assert np.mean(labels != truth) - 0.05 < risk.mean() < 0.25


def test_a_flag_has_one_variance_in_every_class():
    X, y = unequal(600, 0)
    X[y == 1, 5] = 0
    fitted = fit(X, y, 3)
    variances = np.square(fitted["factors"]).sum(axis=2) + fitted["residuals"]
    assert_allclose(variances[:, 5], variances[0, 5])
    assert np.ptp(variances[:, 0]) > 0.01 * variances[0, 0]


def test_balanced_classes_get_balanced_labels_and_a_risk_that_counts_every_error():
    rng = np.random.default_rng(0)
    y = (rng.random(4000) < 0.15) * 1
    X = rng.normal(size=(4000, 4)) + 0.7 * y[:, np.newaxis]
    model = rtbe.adapt(SVC(class_weight="balanced").fit(X[:1000], y[:1000]))
    assert_allclose(parts_of(model).shares[1], y[:1000].mean())
    for rows in X[1000:], with_holes(X[1000:], 0.4):
        labels, risk = model.answer(rows)
        wrong = labels != y[1000:]
        assert np.mean(labels[y[1000:] == 1]) > 0.55
        assert abs(risk[labels == 1].mean() - wrong[labels == 1].mean()) < 0.12


def test_an_overfitted_model_has_a_high_risk():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3400, 8))
    y = X[:, 0] + rng.normal(size=3400) > 0
    svm = SVC(C=1000).fit(X[:400], y[:400])
    labels, risk = rtbe.adapt(svm).answer(X[400:])
    assert svm.score(X[:400], y[:400]) > 0.99 and np.mean(labels != y[400:]) > 0.3
    assert abs(risk.mean() - np.mean(labels != y[400:])) < 0.06


@pytest.mark.parametrize("strategy", ["conditional", "average"])
def test_a_sharp_model_knows_how_far_the_holes_can_move_its_score(strategy):
    X = np.random.default_rng(0).normal(size=(4000, 10))
    y = X.sum(axis=1) > 0
    svm, rows = scaled(SVC(kernel="linear", C=10)).fit(X[:1000], y[:1000]), with_holes(X[1000:], 0.3)
    labels, risk = rtbe.adapt(svm, strategy=strategy).answer(rows)
    wrong, n_holes = labels != y[1000:], np.isnan(rows).sum(axis=1)
    exact = norm.cdf(-abs(np.nansum(rows, axis=1)) / np.sqrt(n_holes + 1e-9))
    assert np.mean(abs(risk - exact)) < 0.08 and wrong[risk < 0.02].mean() < 0.02
    assert wrong.mean() < exact.mean() + 0.02


def test_completions_do_not_cancel_the_score_as_support_vectors_would():
    X = np.random.default_rng(0).normal(size=(1500, 6))
    parts = parts_of(rtbe.adapt(SVC(kernel="linear").fit(X, X.sum(axis=1) > 0)))
    guesses = parts.completer.draws(np.where(np.arange(6) < 5, X, np.nan), 32)[:, :, 5].mean(axis=1)
    assert abs(np.polyfit(X[:, :5].sum(axis=1), guesses, 1)[0]) < 0.15  # among them it is near -1


def test_the_mixtures_vote_does_no_harm_on_word_counts():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=800)
    topics = np.exp(0.5 * rng.normal(size=(4, 600))) / np.arange(5, 605)
    X = normalize([rng.multinomial(60, topics[k] / topics[k].sum()) for k in y])
    svm, rows = SVC(kernel="linear", C=10).fit(X[:500], y[:500]), with_holes(X[500:], 0.3)
    model = rtbe.adapt(svm)
    own = svm.score(np.where(np.isnan(rows), X[:500].mean(axis=0), rows), y[500:])
    assert np.mean(model.predict(rows) == y[500:]) > own - 0.02


def test_the_mixture_earns_a_vote_where_a_line_cannot_part_the_classes_and_loses_it_as_holes_go():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    X = rng.normal(size=(2000, 40)) * (1 + y[:, np.newaxis]) + 0.2 * y[:, np.newaxis]
    svm, fresh = SVC(kernel="linear", C=0.1).fit(X[:600], y[:600]), X[600:]
    voting, average = (
        rtbe.adapt(svm, strategy=s, data=(X[:600], y[:600])) for s in ("conditional", "average")
    )
    half = np.where(np.arange(40) < 20, np.nan, fresh)
    assert np.mean(voting.predict(half) == y[600:]) > np.mean(average.predict(half) == y[600:]) + 0.1
    light = np.where(np.arange(40) == np.argsort(abs(svm.coef_[0]))[10], np.nan, fresh)
    assert np.mean(voting.predict(light) == svm.predict(fresh)) > 0.96


def test_flags_counts_and_categories_are_drawn_as_what_they_are():
    rng = np.random.default_rng(0)
    X = np.c_[
        rng.normal(size=1500), rng.random(1500) < 0.05, rng.poisson(0.4, 1500), rng.zipf(1.6, 1500) % 40
    ]
    steps = make_column_transformer((OneHotEncoder(sparse_output=False), [3]), remainder="passthrough")
    svm = make_pipeline(steps, SVC()).fit(X, X[:, 0] > 0)
    predictor = predictor_of(rtbe.adapt(svm, data=(X, X[:, 0] > 0)))
    rows = predictor.encoder.features(np.where([True, False, False, False], X[:200], np.nan))
    drawn = predictor.parts.completer.draws(rows, 32).reshape(6400, -1)
    block, flags, counts = drawn[:, :-3], drawn[:, -2], drawn[:, -1]
    assert set(block.ravel()) == set(flags) == {0, 1} and set(counts) <= set(X[:, 2])
    assert_array_equal(block.sum(axis=1), 1)
    assert_allclose(block.mean(axis=0), steps.transform(X)[:, :-3].mean(axis=0), atol=0.08)
    # All rows share the 32 draws, so the standard error of a rare flag's mean is 0.04.
    assert abs(flags.mean() - 0.05) < 0.08 and abs(counts.mean() - 0.4) < 0.15


def twins(n_rows, seed):
    """The second column repeats the first."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 1)) * [1, 1, 0] + rng.normal(size=(n_rows, 3)) * [0.2, 0.2, 1]
    return X, (X[:, 0] + X[:, 2] > 0) * 1


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("source", [SVC(), SVR(), RandomForestClassifier(10, random_state=0)], ids=repr)
def test_holes_in_data_keep_their_spread_and_correlations(source, labelled):
    X, y = twins(600, 0)
    holed = np.where((np.arange(600) % 2 == 0)[:, np.newaxis] & [True, False, False], np.nan, X)
    model = rtbe.adapt(source.fit(X, y), data=(holed, y if labelled else None), learned_missing=False)
    rows = parts_of(model).sample.rows
    assert rows[::2, 0].std() > 0.85 and np.corrcoef(rows[::2, 0], X[::2, 1])[0, 1] > 0.85
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(holed), model.predict(holed))


def test_an_imputers_fills_among_the_support_vectors_are_not_measurements():
    X, y = twins(800, 0)
    holed = np.where((np.arange(800) % 2 == 0)[:, np.newaxis] & [True, False, False], np.nan, X)
    svm = make_pipeline(SimpleImputer(), StandardScaler(), SVC()).fit(holed, y)
    predictor = predictor_of(rtbe.adapt(svm, learned_missing=False))
    rows = predictor.encoder.features(np.where([False, True, True], X, np.nan))
    guesses = predictor.parts.completer.draws(rows, 16)[:, :, 0].mean(axis=1) * svm[1].scale_[0]
    assert np.polyfit(X[:, 1], guesses, 1)[0] > 0.55


def test_the_estimator_is_not_trained_on_means():
    X, y = twins(600, 0)
    holed = np.where((np.arange(600) % 2 == 0)[:, np.newaxis] & [True, False, False], np.nan, X)
    svm = rtbe.RTBEClassifier(SVC(C=0.01)).fit(holed, y).estimator_
    drawn = svm.support_vectors_[svm.support_ % 2 == 0]
    assert np.corrcoef(drawn[:, 0], drawn[:, 1])[0, 1] > 0.85


@pytest.mark.parametrize("way", ["scaler", "bare", "data"])
def test_a_one_class_model_keeps_its_alarm_rate(way):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 3)) @ rng.normal(size=(3, 8)) + rng.normal(size=(5000, 8))
    svm = (scaled if way == "scaler" else lambda svm: svm)(OneClassSVM(nu=0.05)).fit(X[:2000])
    model, rate = (
        rtbe.adapt(svm, data=(X[:2000], None) if way == "data" else None),
        np.mean(svm.predict(X[2000:]) < 0),
    )
    for fraction in 0.3, 0.5, 0.7:
        assert rate / 2 < np.mean(model.predict(with_holes(X[2000:], fraction)) < 0) < 2 * rate


def regression_pipeline(X, y):
    return make_pipeline(SimpleImputer(), StandardScaler(), SVR(C=10)).fit(X, (y - y.mean()) / y.std())


def test_independent_skewed_columns_cost_a_regression_under_three_points():
    """Its support vectors are the rows with the largest values, and its imputer is the best there is."""
    X = np.random.default_rng(0).lognormal(size=(1400, 6))
    source = regression_pipeline(X[:1000], X[:1000].sum(axis=1))
    rows, complete = with_holes(X[1000:], 0.5), source.predict(X[1000:])
    values, stds = rtbe.adapt(source).predict(rows, return_std=True)
    lost = np.mean((values - complete) ** 2) - np.mean((source.predict(rows) - complete) ** 2)
    assert lost < 0.03 * complete.var()
    assert np.mean(abs(values - complete) <= 2 * stds) > 0.9


def test_a_regression_keeps_its_draws_where_the_gradient_would_mislead():
    X = np.random.default_rng(0).normal(size=(1000, 6))
    source = regression_pipeline(X, X[:, 0] ** 2)
    values, stds = rtbe.adapt(source).predict(np.where(np.arange(6) > 0, X[:200], np.nan), return_std=True)
    # The mean completion is at the bottom of the bowl, which is -0.7 and level. The true std is 1.
    assert abs(values.mean()) < 0.25 and 0.7 < np.median(stds) < 1.3
