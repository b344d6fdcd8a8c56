"""The compiled code against reference.py, at every instruction-set level."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.svm import SVR, OneClassSVM

import rtbe
from rtbe._runtime import _cpu
from rtbe.strategies.conditional import _completion, mixture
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


@settings(max_examples=16)
@given(st.sampled_from(KERNELS), st.integers(2, 5), st.integers(2, 40), st.integers(0, 1000))
def test_classifiers_match_the_reference(kernel, n_classes, n_features, seed):
    svm, X, _ = classifier(n_classes, n_features, 40, seed, kernel, decision_function_shape="ovo")
    priors = np.arange(1, n_classes + 1) / sum(range(1, n_classes + 1))
    model = rtbe.adapt(svm, strategy="conditional", priors=priors)
    rows = with_holes(X[:3] + 0.3, 0.5, seed)
    rows[:, 0], rows[:, 1] = np.nan, X[:3, 1]
    for row in rows:
        scores, probabilities = reference.classify(svm, fitted_of(model), priors, row)
        assert_allclose(
            np.ravel(model.decision_function([row])), scores * (-1 if n_classes == 2 else 1), atol=1e-8
        )
        assert_allclose(model.predict_proba([row])[0], probabilities, atol=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_regression_is_the_mean_over_draws(kernel):
    X, _ = blobs(n_rows=60)
    svm = SVR(**settings_for(kernel, 6)).fit(X, X[:, 0] * X[:, 1])
    model, rows = rtbe.adapt(svm, strategy="conditional"), with_holes(X[:5], 0.5)
    values = np.array([svm.predict(reference.draws(fitted_of(model), [1], row, 32)) for row in rows])
    assert_allclose(
        model.predict(rows, return_std=True), [values.mean(axis=1), values.std(axis=1)], atol=1e-8
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_one_class_model_scores_the_mean_completion(kernel):
    X, _ = blobs(n_rows=60)
    svm = OneClassSVM(**settings_for(kernel, 6)).fit(X)
    model, rows = rtbe.adapt(svm, strategy="conditional"), with_holes(X[:5], 0.5)
    completions = [reference.condition(fitted_of(model), row)[0].completion for row in rows]
    assert_allclose(model.decision_function(rows), svm.decision_function(completions), atol=1e-8)


def test_equation_7_leaves_each_support_vectors_own_component_out():
    svm, _, _ = classifier(2, n_rows=50, decision_function_shape="ovo")
    model, present = rtbe.adapt(svm, strategy="conditional", loss="squared"), np.arange(6) < 3
    fitted, targets = fitted_of(model), np.repeat([1, -1], svm.n_support_)

    def loss(left_out):
        rows = zip(np.where(present, svm.support_vectors_, np.nan), left_out, strict=True)
        scores = [reference.classify(svm, fitted, [0.5, 0.5], row, own)[0][0] for row, own in rows]
        return np.mean((scores - targets) ** 2)

    assert model.for_mask(present).loss == pytest.approx(loss(fitted["owners"]))
    assert model.for_mask(present).loss != pytest.approx(loss([-1] * len(targets)))
