"""The compiled code against twin.py, at every instruction-set level."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe._runtime import _cpu
from rtbe.completion import _mixture, method, warp
from rtbe.completion._completer import Donors
from rtbe.completion._mixture import Mixture
from rtbe.inputs.schema import Column, Feature, Inputs
from tests.core.samples import KERNELS, blobs, classifier, settings_for, with_holes
from tests.rounding import ESTIMATED

from . import twin
from .fits import fit, parts_of

at_every_level = pytest.mark.parametrize("level", range(len(_cpu.AVAILABLE)), ids=_cpu.AVAILABLE)


def assert_completes_as_the_twin(fitted, priors, rows, count=7):
    compiled = Mixture(fitted, rows.shape[1], priors)
    (likelihoods,) = compiled.log_likelihoods(rows, [fitted["sharpness"]])
    for row, mean, draws, own in zip(
        rows, compiled.means(rows), compiled.draws(rows, count), likelihoods, strict=True
    ):
        expected = twin.condition(fitted, priors, row)
        assert_allclose(softmax(own), softmax(expected.log_likelihoods), atol=1e-9)
        assert_allclose(mean, twin.mean(fitted, expected, row), atol=1e-9)
        assert_allclose(draws, twin.draws(fitted, expected, row, count), atol=1e-9)


@at_every_level
@pytest.mark.parametrize(("n_features", "n_rows"), [(1, 7), (5, 3), (9, 50), (17, 25), (40, 100), (70, 130)])
def test_every_level_conditions_and_draws(monkeypatch, level, n_features, n_rows):
    monkeypatch.setattr(_mixture, "LEVEL", level)
    X, y = blobs(3, n_features, n_rows + 6)
    X[:, 0] = X[:, 0].round()
    rows = with_holes(3 * X[:6], 0.4)
    rows[0], rows[2] = np.nan, np.where(np.isnan(rows[1]), np.nan, X[2])
    assert_completes_as_the_twin(fit(X[6:], y[6:], 3), np.array([0.51, 0.32, 0.17]), rows)


@at_every_level
@pytest.mark.parametrize("n_features", [75, 400], ids=["holds its precision", "too wide for that"])
def test_each_way_to_work_out_a_mask(monkeypatch, level, n_features):
    monkeypatch.setattr(_mixture, "LEVEL", level)
    X, y = blobs(2, n_features, 81)
    order = np.random.default_rng(0).permutation(n_features)
    rows = np.where(order < np.c_[[1, 8, 9, 32, 33, n_features - 1]], np.nan, X[0])
    assert_completes_as_the_twin(fit(X[1:], y[1:], 2), np.array([0.45, 0.55]), rows, 2)


@pytest.mark.parametrize("dropped", [0, 1])
def test_categories(dropped):
    X, y = blobs(2, 5, 90)
    X = np.c_[X[:, :2], 3 * np.eye(3)[X[:, 2:].argmax(axis=1)][:, dropped:] - 1, X[:, 0] > 1]
    block = [Feature(2, "table", table=((float(code), 1.0),)) for code in range(dropped, 3)]
    columns = Column(), Column(), Column(categories=(0.0, 1.0, 2.0)), Column()
    fitted = fit(X, y, 2, Inputs(columns, (Feature(0), Feature(1), *block, Feature(3))))
    assert fitted["kinds"][2] == (warp.AT_MOST_ONE_HOT if dropped else warp.ONE_HOT)
    rows = np.where(np.arange(X.shape[1]) > 0, np.nan, X[:5])
    assert_completes_as_the_twin(fitted, np.array([0.3, 0.7]), rows, 32)


def test_donors_give_their_own_values():
    X = blobs(n_rows=9)[0]
    donors, rows = X[:4], with_holes(X[4:], 0.5)
    expected = np.array([np.where(np.isnan(row), donors, row) for row in rows])
    assert_allclose(Donors(donors).draws(rows, 4), expected)
    assert_allclose(Donors(donors).means(rows), expected.mean(axis=1))
    nearest = np.nansum((rows[:, np.newaxis] - donors) ** 2, axis=2).min(axis=1)
    assert_allclose(Donors(donors).distances(rows, False), nearest)


def test_distances_go_on_growing_past_the_knots():
    X, y = blobs()
    fitted, rows = fit(X, y, 3), with_holes(X[:9] / 2)
    completer = Mixture(fitted, 6, np.ones(3) / 3)
    assert_allclose(completer.distances(rows, False), [twin.distance(fitted, row) for row in rows])
    far = X[0] + np.outer([10, 20, 40], np.eye(6)[0])
    assert (np.diff(np.log(completer.distances(far, False))) > 1).all()


def assert_classifies_as_the_twin(model, svm, rows, votes=True):
    for row in rows:
        scores, probabilities = twin.classify(svm, parts_of(model).fitted, row, votes=votes)
        sign = -1 if len(probabilities) == 2 else 1
        assert_allclose(np.ravel(model.decision_function([row])), sign * scores, atol=ESTIMATED)
        assert_allclose(model.predict_proba([row])[0], probabilities, atol=ESTIMATED)


@settings(max_examples=16)
@given(st.sampled_from(KERNELS), st.integers(2, 5), st.integers(2, 40), st.integers(0, 1000), st.booleans())
def test_labels_by_the_mean_completion(kernel, n_classes, n_features, seed, votes):
    svm, X, _ = classifier(
        n_classes, n_features, 40, seed, kernel, decision_function_shape="ovo", class_weight={0: 1 + seed % 2}
    )
    priors = np.arange(1, n_classes + 1) / sum(range(1, n_classes + 1))
    model = rtbe.adapt(svm, strategy="conditional" if votes else "average", priors=priors)
    rows = with_holes(0.9 * X[:3], 0.5, seed)
    rows[:, 0], rows[:, 1] = np.nan, X[:3, 1]
    assert_classifies_as_the_twin(model, svm, rows, votes)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_labels_by_draws(n_classes):
    svm, X, y = classifier(n_classes, decision_function_shape="ovo")
    model = rtbe.adapt(make_pipeline(FunctionTransformer(np.positive), svm).fit(X, y), data=(X, y))
    assert parts_of(model).fitted["n_draws"]
    assert_classifies_as_the_twin(model, svm, np.where(np.arange(6) % 2, X[:4] + 0.3, np.nan))


@pytest.mark.parametrize("by_draws", [True, False])
@pytest.mark.parametrize(("kernel", "dtype"), [*((k, "float64") for k in KERNELS), ("rbf", "float32")])
def test_values(monkeypatch, kernel, dtype, by_draws):
    monkeypatch.setattr(method, "TOLERATED_LOSS", -1 if by_draws else np.inf)
    X, _ = blobs(n_rows=60)
    svm = SVR(**settings_for(kernel, 6)).fit(X, X[:, 0] * X[:, 1])
    model, rows = rtbe.adapt(svm, dtype=dtype), with_holes(X[:9], 0.5)
    rows[:, 0], rows[-1] = np.nan, np.nan
    fitted, tolerance = parts_of(model).fitted, ESTIMATED if dtype == "float64" else 1e-3
    assert bool(fitted["n_draws"]) == by_draws
    values, stds = np.transpose([twin.regress(svm, fitted, row) for row in rows])
    assert_allclose(model.predict(rows, return_std=True), [values, stds], atol=tolerance)
    assert_allclose(model.predict(rows), values, atol=tolerance)
    assert_allclose(list(model.answer_one(rows[0]).values()), [values[0], stds[0]], atol=tolerance)
    assert_allclose(model.predict(rows[:1], return_std=True), [values[:1], stds[:1]], atol=tolerance)


@pytest.mark.parametrize(("kernel", "n_rows"), [*((k, 60) for k in KERNELS), ("rbf", 10)])
def test_inliers(kernel, n_rows):
    X, _ = blobs(n_rows=n_rows)
    svm = OneClassSVM(**settings_for(kernel, 6)).fit(X)
    model, rows = rtbe.adapt(svm), with_holes(X[:5], 0.5)
    rows[:, 0], rows[:, 1] = np.nan, X[:5, 1]
    expected = [twin.inlier_score(svm, parts_of(model).fitted, row) for row in rows]
    assert_allclose(model.decision_function(rows), expected, atol=ESTIMATED)


def test_inliers_beside_a_much_repeated_row():
    X, _ = blobs(n_rows=300)
    svm = OneClassSVM(nu=0.2).fit(X[1:])
    X[::3] = X[0]
    model, rows = rtbe.adapt(svm, data=(X, None)), np.where(np.arange(6) < 3, X[:5], np.nan)
    fitted = parts_of(model).fitted
    assert_allclose(fitted["repeated"], X[:1])
    assert_allclose(
        model.decision_function(rows), [twin.inlier_score(svm, fitted, row) for row in rows], atol=ESTIMATED
    )


def test_equation_7_judges_each_support_vector_without_its_nearest_components():
    angles, y = np.random.default_rng(0).uniform(0, 2 * np.pi, 80), np.arange(80) % 2
    X = np.column_stack([f(k * angles) for k in (1, 2, 3) for f in (np.sin, np.cos)])
    X += 0.2 * np.c_[y]  # curves, so that the classes have many components
    svm, present = SVC(decision_function_shape="ovo").fit(X, y), np.arange(6) < 4
    model = rtbe.adapt(svm, loss="squared")
    fitted, targets = parts_of(model).fitted, np.repeat([1, -1], svm.n_support_)

    def loss(is_known):
        rows = np.where(present, svm.support_vectors_, np.nan)
        scores = [twin.classify(svm, fitted, row, is_known=is_known)[0][0] for row in rows]
        return np.mean((scores - targets) ** 2)

    assert model.for_mask(present).loss == pytest.approx(loss(True))
    assert model.for_mask(present).loss != pytest.approx(loss(False))
