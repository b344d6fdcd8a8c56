"""The compiled code against reference.py, at every instruction-set level."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVR, OneClassSVM

import rtbe
from rtbe._runtime import _cpu
from rtbe.scorers import _kernel
from rtbe.strategies.conditional import _completion, mixture, regression
from rtbe.strategies.conditional._completion import Mixture
from tests.core.samples import KERNELS, blobs, classifier, settings_for, with_holes

from . import reference


def fitted_of(model):
    return model._predictor.recipe.fitted


@pytest.mark.parametrize("level", range(len(_cpu.AVAILABLE)), ids=_cpu.AVAILABLE)
@pytest.mark.parametrize(("n_features", "n_rows"), [(1, 7), (5, 3), (9, 50), (17, 25), (40, 100), (70, 130)])
def test_every_level_conditions_and_draws_as_the_reference(monkeypatch, level, n_features, n_rows):
    monkeypatch.setattr(_completion, "LEVEL", level)
    X, y = blobs(3, n_features, n_rows + 6)
    X[:, 0] = X[:, 0].round()
    fitted, priors = mixture.fit(X[6:], y[6:], 3), np.array([0.51, 0.32, 0.17])
    compiled = Mixture(fitted, n_features, priors)
    rows = with_holes(3 * X[:6], 0.4)
    rows[0], rows[2] = np.nan, np.where(np.isnan(rows[1]), np.nan, X[2])
    for row, draws in zip(rows, compiled.draws(rows, 7), strict=True):
        means, covariances = compiled.by_class(row)
        expected = reference.condition(fitted, row)
        assert_allclose(means, [p.completion for p in expected], atol=1e-9)
        assert_allclose(covariances, [p.factor_covariance for p in expected], atol=1e-10)
        assert_allclose(draws, reference.draws(fitted, priors, row, 7), atol=1e-9)


@pytest.mark.parametrize("level", range(len(_cpu.AVAILABLE)), ids=_cpu.AVAILABLE)
@pytest.mark.parametrize("n_features", [75, 400], ids=["holds its precision", "too wide for that"])
def test_each_way_to_work_out_a_mask_agrees_with_the_reference(monkeypatch, level, n_features):
    monkeypatch.setattr(_completion, "LEVEL", level)
    X, y = blobs(2, n_features, 81)
    fitted = mixture.fit(X[1:], y[1:], 2)
    compiled, order = (
        Mixture(fitted, n_features, [0.5, 0.5]),
        np.random.default_rng(0).permutation(n_features),
    )
    for n_holes in 1, 8, 9, 32, 33, n_features - 1:
        row = np.where(order < n_holes, np.nan, X[0])
        means, covariances = compiled.by_class(row)
        expected = reference.condition(fitted, row)
        assert_allclose(means, [p.completion for p in expected], atol=1e-9)
        assert_allclose(covariances, [p.factor_covariance for p in expected], atol=1e-10)


@pytest.mark.parametrize("dropped", [0, 1])
def test_categories_are_drawn_as_the_reference_draws_them(dropped):
    X, y = blobs(2, 5, 90)
    X = np.c_[X[:, :2], 3 * np.eye(3)[X[:, 2:].argmax(axis=1)][:, dropped:] - 1, X[:, 0] > 1]
    blocks = np.r_[0, 1, [2] * (3 - dropped), 3]
    fitted, priors = mixture.fit(X, y, 2, blocks=blocks), np.array([0.3, 0.7])
    assert fitted["kinds"][2] == (mixture.AT_MOST_ONE_HOT if dropped else mixture.ONE_HOT)
    rows = np.where(blocks > 0, np.nan, X[:5])
    expected = [reference.draws(fitted, priors, row, 32) for row in rows]
    assert_allclose(Mixture(fitted, len(blocks), priors).draws(rows, 32), expected, atol=1e-9)


def assert_classifies_as_the_reference(model, svm, rows, **settings):
    for row in rows:
        scores, probabilities = reference.classify(svm, fitted_of(model), row, **settings)
        sign = -1 if len(probabilities) == 2 else 1
        assert_allclose(np.ravel(model.decision_function([row])), sign * scores, atol=1e-8)
        assert_allclose(model.predict_proba([row])[0], probabilities, atol=1e-8)


@settings(max_examples=16)
@given(st.sampled_from(KERNELS), st.integers(2, 5), st.integers(2, 40), st.integers(0, 1000), st.booleans())
def test_classifiers_match_the_reference(kernel, n_classes, n_features, seed, votes):
    svm, X, _ = classifier(
        n_classes, n_features, 40, seed, kernel, decision_function_shape="ovo", class_weight={0: 1 + seed % 2}
    )
    priors = np.arange(1, n_classes + 1) / sum(range(1, n_classes + 1))
    model = rtbe.adapt(svm, strategy="conditional" if votes else "average", priors=priors)
    rows = with_holes(X[:3] + 0.3, 0.5, seed)
    rows[:, 0], rows[:, 1] = np.nan, X[:3, 1]
    assert_classifies_as_the_reference(model, svm, rows, votes=votes)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_callback_matches_the_reference(n_classes):
    svm, X, y = classifier(n_classes, decision_function_shape="ovo")
    model = rtbe.adapt(make_pipeline(FunctionTransformer(np.positive), svm).fit(X, y), data=(X, y))
    rows = np.where(np.arange(6) % 2, X[:4] + 0.3, np.nan)
    assert_classifies_as_the_reference(model, svm, rows, n_draws=16)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_regression_is_the_mean_over_draws(monkeypatch, kernel):
    monkeypatch.setattr(regression, "TOLERATED_LOSS", -1)
    X, _ = blobs(n_rows=60)
    svm = SVR(**settings_for(kernel, 6)).fit(X, X[:, 0] * X[:, 1])
    model, rows = rtbe.adapt(svm, strategy="conditional"), with_holes(X[:5], 0.5)
    values = np.array([svm.predict(reference.draws(fitted_of(model), [1], row, 32)) for row in rows])
    assert_allclose(
        model.predict(rows, return_std=True), [values.mean(axis=1), values.std(axis=1)], atol=1e-8
    )


@pytest.mark.parametrize("level", range(len(_cpu.AVAILABLE)), ids=_cpu.AVAILABLE)
@pytest.mark.parametrize(
    ("n_rows", "offset", "dtype"), [(40, 0, "float64"), (700, 30, "float64"), (300, 0, "float32")]
)
def test_an_rbf_regression_may_use_its_gradient(monkeypatch, level, n_rows, offset, dtype):
    monkeypatch.setattr(regression, "TOLERATED_LOSS", np.inf)
    monkeypatch.setattr(_kernel, "LEVEL", level)
    X = blobs(n_rows=n_rows)[0] + offset
    svm = SVR(gamma=0.1).fit(X, np.sin(X[:, 0]) * (X[:, 1] - offset))
    model, rows = rtbe.adapt(svm, dtype=dtype), with_holes(X[:12], 0.5)
    rows[:, 0], rows[-1] = np.nan, np.nan
    values, stds = np.transpose([reference.regress(svm, fitted_of(model), row) for row in rows])
    tolerance = 1e-7 if dtype == "float64" else 1e-3
    assert_allclose(model.predict(rows, return_std=True), [values, stds], atol=tolerance)
    assert_allclose(model.predict(rows), values, atol=tolerance)
    assert_allclose(list(model.answer_one(rows[0]).values()), [values[0], stds[0]], atol=tolerance)
    assert_allclose(model.predict(rows[:1], return_std=True), [values[:1], stds[:1]], atol=tolerance)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_one_class_model_scores_the_mean_completion_less_a_drop(kernel):
    X, _ = blobs(n_rows=60)
    svm = OneClassSVM(**settings_for(kernel, 6)).fit(X)
    model, rows = rtbe.adapt(svm, strategy="conditional"), with_holes(X[:5], 0.5)
    (found,) = zip(*[reference.condition(fitted_of(model), row) for row in rows], strict=True)
    shares = [p.score_variance / p.whole_score_variance for p in found]
    steps, own = np.split(fitted_of(model)["drops"], [9])
    drops = np.interp(shares, np.linspace(0, 1, 9), steps) + np.isnan(rows) @ own
    expected = svm.decision_function([p.completion for p in found]) - drops
    assert_allclose(model.decision_function(rows), expected, atol=1e-8)


def test_equation_7_leaves_each_support_vectors_own_component_out():
    svm, _, _ = classifier(2, n_rows=50, decision_function_shape="ovo")
    model, present = rtbe.adapt(svm, strategy="conditional", loss="squared"), np.arange(6) < 3
    fitted, targets = fitted_of(model), np.repeat([1, -1], svm.n_support_)

    def loss(left_out):
        rows = zip(np.where(present, svm.support_vectors_, np.nan), left_out, strict=True)
        scores = [reference.classify(svm, fitted, row, own)[0][0] for row, own in rows]
        return np.mean((scores - targets) ** 2)

    assert model.for_mask(present).loss == pytest.approx(loss(fitted["owners"]))
    assert model.for_mask(present).loss != pytest.approx(loss([-1] * len(targets)))
