"""The compiled loops against the NumPy reference, at every instruction-set level."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import chi2_kernel
from sklearn.svm import SVC, SVR

import rtbe
from rtbe._runtime import _cpu
from rtbe.sources.reading import read_source

from .reference import Reference
from .samples import KERNELS, blobs, classifier, settings_for


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("kernel", KERNELS)
@settings(max_examples=15)
@given(
    n_classes=st.sampled_from([2, 3, 4, 7]),
    n_features=st.sampled_from([1, 2, 7, 33, 63, 64, 65, 130]),
    n_train=st.sampled_from([7, 17, 66, 150, 420]),
    n_rows=st.sampled_from([1, 3, 4, 5, 9, 13, 25, 49, 96, 97, 200]),
    seed=st.integers(0, 999),
)
def test_scores_and_biases_on_awkward_shapes(kernel, dtype, n_classes, n_features, n_train, n_rows, seed):
    svm, _, _ = classifier(
        n_classes, n_features, n_train, seed, kernel, C=0.05, decision_function_shape="ovo"
    )
    reference, rng = Reference(svm), np.random.default_rng(seed)
    X, present = rng.normal(size=(n_rows, n_features)), rng.random(n_features) < 0.7
    # The squared loss makes the bias a smooth function of every support vector's score.
    model = rtbe.adapt(svm, strategy="rtbe", loss="squared", dtype=dtype)
    tolerance = 1e-11 if dtype == "float64" else 3e-5

    biases = reference.adapted_biases(present, "squared")
    assert_allclose(model.for_mask(present).bias, reference.sign * biases, atol=tolerance)
    scores = model.decision_function(np.where(present, X, np.nan)).reshape(n_rows, -1)
    assert_allclose(scores, reference.sign * (reference.sums(X, present) + biases), atol=tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-11), ("float32", 2e-3)])
@pytest.mark.parametrize("kernel", ["chi_square", "intersection"])
@pytest.mark.parametrize("width", [1, 9, 70])
def test_the_kernels_for_histograms(kernel, width, dtype, tolerance):
    rng = np.random.default_rng(width)
    X, present = np.maximum(rng.normal(size=(150, width)), 0), np.arange(width) % 3 < 2
    svr = SVR(gamma=0.05).fit(X[:75], rng.normal(size=75))
    model = rtbe.adapt(replace(read_source(svr, None, None), kernel=kernel), strategy="project", dtype=dtype)
    rows, vectors = X[:, present], svr.support_vectors_[:, present]
    if kernel == "chi_square":
        values = chi2_kernel(rows.copy(), vectors.copy(), gamma=0.05)
    else:
        values = 0.05 * np.minimum(rows[:, np.newaxis], vectors).sum(axis=2)
    expected = values @ svr.dual_coef_[0] + svr.intercept_
    assert_allclose(model.predict(np.where(present, X, np.nan)), expected, atol=tolerance)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_float32_storage_of_exact_values_loses_nothing(kernel):
    X, y = blobs(2, 300, 400)
    X = X.astype(np.float32).astype(float)
    svm = SVC(**settings_for(kernel, 300), C=0.01).fit(X, y)
    assert svm.support_vectors_.nbytes > rtbe.scorers._kernel.NARROW_PAST_BYTES
    model, rows = rtbe.adapt(svm, strategy="rtbe"), X[:30] + 1e-9
    assert_allclose(model.decision_function(rows), svm.decision_function(rows), atol=1e-13)
    assert_allclose(model.decision_function(rows[:1]), svm.decision_function(rows[:1]), atol=1e-13)


@pytest.mark.parametrize(("dtype", "rtol"), [("float64", 2e-13), ("float32", 2e-5)])
def test_exp_over_its_whole_range(dtype, rtol):
    svr = SVR(gamma=1.0, epsilon=0).fit([[0.0], [1e-3]], [0.0, 1.0])
    svr.dual_coef_[:], svr.intercept_[:] = [1, 0], 0
    svr._dual_coef_, svr._intercept_ = svr.dual_coef_, svr.intercept_
    x = np.sqrt(np.linspace(0, 680 if dtype == "float64" else 65, 5001))[:, np.newaxis]
    model = rtbe.adapt(svr, strategy="rtbe", dtype=dtype)
    assert_allclose(model.predict(x), np.exp(-(x[:, 0] ** 2)), rtol=rtol)
    assert model.predict([[40.0], [1e200]]).tolist() == [0, 0]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("spread", [0, 1e4], ids=["one offset", "two far clusters"])
def test_large_offsets_keep_their_digits(dtype, spread):
    X, y = blobs(2)
    X += 1e6
    X[::3] += spread
    svm = SVC(gamma=0.1).fit(X, y)
    tolerance = 1e-8 if dtype == "float64" else 5e-3 if spread else 1e-5
    model = rtbe.adapt(svm, strategy="rtbe", dtype=dtype, loss="squared")
    assert_allclose(model.decision_function(X), svm.decision_function(X), atol=tolerance)
    present = np.arange(6) > 1
    assert_allclose(
        model.for_mask(present).bias, -Reference(svm).adapted_biases(present, "squared"), atol=tolerance
    )


@pytest.mark.parametrize("width", [1, 3, 8, 63, 64, 65, 129])
def test_a_hole_or_an_infinity_is_found_in_every_position(width):
    svm, X, _ = classifier(2, width, 20, kernel="linear")
    model, rows = rtbe.adapt(svm, strategy="zero"), np.tile(X[0], (width, 1))
    holes = np.eye(width, dtype=bool)
    expected = svm.decision_function(np.where(holes, 0, rows))
    assert_allclose(model.decision_function(np.where(holes, np.nan, rows)), expected, atol=1e-12)
    for column, row in enumerate(np.where(holes, -np.inf, rows)):
        with pytest.raises(ValueError, match=f"column {column} is infinity"):
            model.predict_one(row)


def run_at(level, *arguments):
    environment = {**os.environ, "RTBE_SIMD": level}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("level", [level for level in _cpu.AVAILABLE if level != _cpu.NAME])
def test_every_other_level(level):
    result = run_at(level, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", __file__, "-k", "not level")
    assert result.returncode == 0, result.stdout


def test_the_level_can_be_forced_and_an_unknown_one_is_an_error():
    assert (
        run_at("portable", "-c", "from rtbe._runtime._cpu import NAME; print(NAME)").stdout.strip()
        == "portable"
    )
    assert "RTBE_SIMD is 'avx9000'" in run_at("avx9000", "-c", "import rtbe").stderr
