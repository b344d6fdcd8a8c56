"""Equations 7 to 9, the baselines, and the views of one mask."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.bias._bias import scan
from rtbe.risk._mask_risk import mask_risk

from .reference import Reference, best_bias, kernel
from .samples import KERNELS, blobs, classifier, settings_for, with_holes

PRESENT = np.array([True, False, True, False, False, True])
LOSSES = ["zero_one", "absolute", "squared"]


@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=200)
@given(
    members=st.lists(
        st.tuples(st.integers(-6, 6), st.sampled_from([-1, 1]), st.sampled_from([1, 1, 2, 0.5])),
        min_size=1,
        max_size=40,
    ),
    original=st.floats(-4, 4),
)
def test_scan_equals_brute_force_with_ties(loss, members, original):
    scores, targets, weights = np.array(members, float).T
    scores /= 2
    expected = best_bias(scores, targets, weights, original, loss)
    assert scan(scores, targets, weights, original, loss, 1e-10) == pytest.approx(expected, abs=1e-12)


def test_scores_equal_within_rounding_are_not_split():
    scores, targets = np.array([0, 1, 1 + 1e-15, 3]), np.array([-1, -1, 1, 1.0])
    assert scan(scores, targets, np.ones(4), -1.2, "zero_one", 1e-12) == pytest.approx(-2)


@pytest.mark.parametrize("use_data", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize("kernel", KERNELS)
def test_classifier_matches_the_reference(kernel, n_classes, loss, use_data):
    svm, X, y = classifier(n_classes, kernel=kernel, class_weight={0: 2.5})
    data = (X[:70] + 0.1, y[:70]) if use_data else None
    reference = Reference(svm, data)
    model = rtbe.adapt(svm, strategy="rtbe", loss=loss, data=data)
    view, biases = model.for_mask(PRESENT), reference.adapted_biases(PRESENT, loss)
    scores = reference.sums(reference.rows, PRESENT) + biases
    assert_allclose(view.bias, reference.sign * biases, atol=1e-10)
    assert view.loss == pytest.approx(reference.loss(scores, loss)[0])
    assert view.mask_risk == pytest.approx(reference.risk(scores, loss))
    labels = reference.vote(reference.sums(X, PRESENT) + biases)
    rows = np.where(PRESENT, X, np.nan)
    assert_array_equal(view.predict(X[:, PRESENT]), labels)
    assert_array_equal(model.predict(rows), labels)
    assert_array_equal([model.predict_one(row) for row in rows], labels)
    assert_array_equal(model.mask_risk(rows), view.mask_risk)


@pytest.mark.parametrize("loss", LOSSES[1:])
@pytest.mark.parametrize(("kind", "use_data"), [(SVR, False), (SVR, True), (OneClassSVM, False)])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_models_without_labels_match_the_reference(kernel, kind, use_data, loss):
    X, _ = blobs()
    y = X @ np.arange(6.0)[::-1]
    svm, data = kind(**settings_for(kernel, 6)).fit(X, y), (X, y) if use_data else None
    reference, present = Reference(svm, data), np.arange(6) != 4
    view = rtbe.adapt(svm, strategy="rtbe", loss=loss, data=data).for_mask(present)
    biases = reference.adapted_biases(present, loss)
    assert_allclose(view.bias, biases, atol=1e-10)
    assert_allclose(
        view.decision_function(X[:, present]), reference.sums(X, present)[:, 0] + biases, atol=1e-10
    )
    assert view.mask_risk == pytest.approx(
        reference.risk(reference.sums(reference.rows, present) + biases, loss)
    )


@pytest.mark.parametrize("strategy", ["rtbe", "mean"])
def test_std_is_the_typical_change_on_the_support_vectors(strategy):
    X, _ = blobs()
    svr = SVR().fit(X, X.sum(axis=1))
    model, vectors = rtbe.adapt(svr, strategy=strategy), svr.support_vectors_
    values, std = model.predict(np.where(PRESENT, vectors, np.nan), return_std=True)
    assert_allclose(std, np.sqrt(np.mean((values - svr.predict(vectors)) ** 2)))
    assert not model.predict(X, return_std=True)[1].any()


@pytest.mark.parametrize("strategy", ["project", "zero", "mean", "retrain"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_baselines_and_their_risks(strategy, n_classes):
    svm, X, _ = classifier(n_classes, C=3, tol=1e-9, decision_function_shape="ovo")
    reference = Reference(svm)

    def expected(rows):
        if strategy == "project":
            return reference.sums(rows, PRESENT) + reference.biases
        if strategy != "retrain":
            fill = 0 if strategy == "zero" else svm.support_vectors_.mean(axis=0)
            return reference.sums(np.where(PRESENT, rows, fill)) + reference.biases
        members = [reference.members(output)[:2] for output in range(len(reference.pairs))]
        fits = [clone(svm).fit(reference.rows[mine][:, PRESENT], targets) for mine, targets in members]
        return np.column_stack([fit.decision_function(rows[:, PRESENT]) for fit in fits])

    model, rows = rtbe.adapt(svm, strategy=strategy), np.where(PRESENT, X, np.nan)
    scores = reference.sign * model.decision_function(rows).reshape(len(X), -1)
    assert_allclose(scores, expected(X), atol=0.02 if strategy == "retrain" else 1e-10)
    assert model.mask_risk(rows[:1]) == pytest.approx(reference.risk(expected(reference.rows), "zero_one"))


def test_fills_are_in_the_scaled_space_and_the_mean_prefers_data_then_the_scaler():
    X, y = blobs()
    X = 3 * X + 10
    source = make_pipeline(StandardScaler(), MinMaxScaler(), SVC()).fit(X, y)
    rows, data = np.where(PRESENT, X, np.nan), with_holes(X[:40])
    for options, fill in [
        ({"strategy": "zero"}, X.min(axis=0)),
        ({"strategy": "mean"}, X.mean(axis=0)),
        ({"strategy": "mean", "data": (data, y[:40])}, np.nanmean(data, axis=0)),
    ]:
        scores = rtbe.adapt(source, **options).decision_function(rows)
        assert_allclose(scores, source.decision_function(np.where(PRESENT, X, fill)), atol=1e-10)


@pytest.mark.parametrize("strategy", rtbe.options.STRATEGIES)
@pytest.mark.parametrize("kernel", KERNELS)
def test_nothing_missing_and_nothing_present(strategy, kernel):
    svm, X, _ = classifier(kernel=kernel)
    model, empty = rtbe.adapt(svm, strategy=strategy), np.full((5, 6), np.nan)
    assert_allclose(model.decision_function(X), svm.decision_function(X), atol=1e-10)
    assert not model.mask_risk(X).any()
    assert model.mask_risk(empty).tolist() == [1] * 5
    assert model.predict(empty).tolist() == [model.predict_one(empty[0])] * 5
    assert np.isfinite(model.risk(empty)).all()


@pytest.mark.parametrize("kind", [SVC, SVR])
def test_losing_a_constant_column_changes_nothing(kind):
    X, y = blobs(2)
    X[:, 1] = 7
    svm = kind().fit(X, y)
    view = rtbe.adapt(svm, strategy="rtbe").for_mask(np.arange(6) != 1)
    assert_allclose(view.bias, svm.intercept_, atol=1e-12)
    assert view.mask_risk == 0


def test_probabilities_are_those_of_the_expected_complete_score():
    svm, X, _ = classifier(2)
    reference, model = Reference(svm), rtbe.adapt(svm, strategy="rtbe")
    gain = np.polyfit(reference.sums(reference.rows, PRESENT)[:, 0], reference.sums(reference.rows)[:, 0], 1)[
        0
    ]
    complete, masked = (
        np.diff(np.log(model.predict_proba(rows)))[:, 0] / model.decision_function(rows)
        for rows in (X, np.where(PRESENT, X, np.nan))
    )
    assert_allclose(masked, gain * complete)
    assert model.decide([None] * 6)[1] == 0.5


def test_priors_weigh_the_loss():
    svm, X, _ = classifier(2)
    rows = np.where(np.arange(6) < 2, X, np.nan)
    shares = [
        rtbe.adapt(svm, strategy="rtbe", priors=[p, 1 - p]).predict(rows).mean() for p in (0.95, 0.5, 0.05)
    ]
    assert shares[0] < shares[1] < shares[2]


def test_a_regression_risk_does_not_depend_on_units():
    X, _ = blobs()
    models = [SVR(C=unit, epsilon=unit / 10, tol=1e-8).fit(X, unit * X.sum(axis=1)) for unit in (1, 1000)]
    small, large = (rtbe.adapt(m, strategy="rtbe").for_mask(np.arange(6) > 0).mask_risk for m in models)
    assert 0 < small < 1
    assert small == pytest.approx(large, rel=1e-4)


def test_risk_of_a_model_no_better_than_a_constant():
    assert (mask_risk(1.2, 1.2, 1), mask_risk(1.3, 1.2, 1), mask_risk(5, 0.5, 1)) == (0, 1, 1)


@pytest.mark.parametrize("present", [PRESENT, np.ones(6, bool), np.zeros(6, bool)])
@pytest.mark.parametrize("kind", [SVC, SVR])
@pytest.mark.parametrize("selector", [None, SelectKBest(k=4)])
def test_transform_by_rows_of_the_identity_or_any_mix_of_them_is_a_mask(present, kind, selector):
    X, y = blobs()
    X = X * [1e-3, 1, 1e4, 1, 1, 5] + 3
    model = rtbe.adapt(make_pipeline(StandardScaler(), selector, kind()).fit(X, y), strategy="rtbe")
    masked, k = model.for_mask(present), present.sum()
    mixing = np.random.default_rng(0).normal(size=(k + 2, k))
    for M in np.eye(6)[present], mixing @ (np.eye(6) / X.std(axis=0))[present]:
        view = model.for_transform(M)
        assert_allclose(view.bias, masked.bias, atol=1e-6)
        assert (view.loss, view.mask_risk) == pytest.approx((masked.loss, masked.mask_risk), abs=1e-6)
        assert_allclose(view.decision_function(X @ M.T), masked.decision_function(X[:, present]), atol=1e-6)


def test_transform_projects_the_support_vectors():
    svm, X, _ = classifier(2)
    M = np.random.default_rng(0).normal(size=(3, 6))
    projection = np.linalg.pinv(M) @ M
    view = rtbe.adapt(svm, strategy="rtbe").for_transform(M)
    expected = kernel(svm, X @ projection, svm.support_vectors_ @ projection) @ svm.dual_coef_[0] + view.bias
    assert_allclose(view.decision_function(X @ M.T), expected, atol=1e-10)
    with pytest.raises(ValueError, match="Row 0, column 1 is nan"):
        view.predict([[1, np.nan, 2]])


def test_views_refuse_what_they_cannot_do():
    svm, X, y = classifier()
    model, other = rtbe.adapt(svm, strategy="rtbe"), rtbe.adapt(svm, strategy="mean")
    clipping = rtbe.adapt(make_pipeline(MinMaxScaler(clip=True), SVC()).fit(X, y), strategy="rtbe")
    for call, message in [
        (lambda: other.for_mask(PRESENT).bias, 'strategy="rtbe"'),
        (lambda: other.for_transform(np.eye(6)), 'strategy="rtbe"'),
        (lambda: clipping.for_transform(np.eye(6)), "clip"),
        (lambda: model.for_transform(np.eye(5)), "6 columns"),
        (lambda: model.for_mask([0, 1, 2, 3, 4, 5]), "booleans"),
        (lambda: model.for_mask(PRESENT).predict(X), "6 features.* 3 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
