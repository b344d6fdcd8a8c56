"""The fit, and the checks on arrays that come from a file."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rtbe.completion import mixture
from rtbe.completion._mixture import Mixture
from rtbe.inputs.schema import Inputs
from rtbe.reference.picture import Reference
from tests.core.samples import blobs, with_holes

from . import twin
from .fits import fit

FITTED = fit(*blobs(), 3)


def completer_of(rows, classes):
    shares = np.bincount(classes) / len(classes)
    return Mixture(fit(rows, classes, len(shares), has_common_units=False), rows.shape[1], shares)


def test_the_factors_give_the_pooled_covariances_of_the_warped_rows():
    X, y = blobs(n_rows=1500)
    X[:, 1] += X[:, 0] * y
    fitted = fit(X, y, 3)
    warped = np.array([twin.warp(fitted, row, range(6)) for row in X])
    own = np.array([np.cov(warped[y == label].T, bias=True) for label in range(3)])
    expected = (1 - mixture.POOLING) * own + mixture.POOLING * own.mean(axis=0)
    found = fitted["factors"] @ fitted["factors"].transpose(0, 2, 1)
    assert_allclose(found, expected, rtol=0.03, atol=1e-10)
    assert_allclose(found.diagonal(0, 1, 2) + fitted["residuals"], expected.diagonal(0, 1, 2))
    assert_allclose(fitted["means"], [warped[y == label].mean(axis=0) for label in range(3)], atol=1e-10)


def test_subspace_iteration_finds_the_strongest_axes():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(200, 8)) @ rng.normal(size=(8, 150)) + rng.normal(size=(200, 150)) / 4
    strengths, axes = mixture.principal_axes(root, 8, rng)
    _, singular, expected = np.linalg.svd(root)
    assert_allclose(strengths, singular[:8] ** 2, rtol=1e-6)
    assert_allclose(abs((axes * expected[:8]).sum(axis=1)), 1, atol=1e-6)


def test_curved_classes_get_narrower_components_than_normal_ones():
    rng = np.random.default_rng(0)
    angles, classes = rng.uniform(0, 2 * np.pi, 400), np.zeros(400, np.intp)
    curve = np.column_stack([f(k * angles) for k in (1, 2, 3) for f in (np.sin, np.cos)])
    widths = [fit(rows, classes, 1)["width"] for rows in (curve, rng.normal(size=(400, 6)))]
    assert widths[0] < 0.3 and widths[1] > 0.8


def test_many_rows_are_sampled_and_a_rare_class_is_kept_whole():
    classes = (np.arange(130_000) % 500 == 0).astype(np.intp)
    chosen = mixture.affordable(Reference.of(np.zeros((130_000, 1)), 2, classes))
    assert np.bincount(classes[chosen]).tolist() == [mixture.MAX_CLASS_COMPONENTS, 260]
    assert np.mean(chosen) == pytest.approx(65_000, rel=0.05)


def test_an_empty_class_gets_one_component():
    X, y = blobs(2, n_rows=20)
    fitted = fit(X, 2 * y, 3)
    assert fitted["counts"][1] == 1
    assert np.isfinite(Mixture(fitted, 6, np.ones(3) / 3).means(with_holes(X))).all()


def test_classes_keep_their_own_variances():
    classes = np.arange(3000) % 3
    rows = np.random.default_rng(0).normal(size=(3000, 12)) * np.c_[1 + classes]
    completer = Mixture(fit(rows, classes, 3), 12, np.ones(3) / 3)
    drawn = completer.imputed(np.where(np.arange(12) < 6, rows, np.nan), classes)[:, 6:]
    narrow, middle, wide = (drawn[classes == label].var() for label in range(3))
    assert 1.2 * narrow < middle < wide / 1.2


def test_memory_is_linear_in_the_features():
    X, y = blobs(2, 10_000, 60)
    tracemalloc.start()
    completer = completer_of(X, y)
    completions = completer.draws(with_holes(X[:2]), 16)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(completions).all() and peak < 8 * 10_000**2 / 8


def test_a_model_too_large_is_refused_before_any_work():
    with pytest.raises(ValueError, match=r'too many.*strategy="rtbe"'):
        mixture.Fitter(Reference.of(np.empty((0, 100_000)), 1000), 1000, Inputs.plain(100_000, None), True)


def test_completions_follow_correlations_in_any_units_and_depend_on_their_row_alone():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(600, 1)) + rng.normal(size=(600, 4)) / 10) * [1e-6, 1, 1e6, 1] + [0, 1e6, 0, 0]
    completer = completer_of(X[100:], np.zeros(500, np.intp))
    rows = with_holes(X[:100])
    rows[:, 0], rows[:, 1] = np.nan, X[:100, 1]
    completions = completer.draws(rows, 16)
    assert np.corrcoef(completions[:, :, 0].mean(axis=1), X[:100, 0])[0, 1] > 0.95
    assert_array_equal(np.where(np.isnan(rows), np.nan, completions[:, 3]), rows)
    assert_array_equal(completions[7], completer.draws(rows[7:8], 16)[0])
    with pytest.raises(ValueError, match="from 1 to 32 draws"):
        completer.draws(rows, 33)
    with pytest.raises(ValueError, match="4 features"):
        completer.draws(rows[:, :3], 16)


@pytest.mark.parametrize("name", FITTED)
def test_damaged_arrays_are_refused(name):
    array = FITTED[name]
    damaged = [
        array.astype(np.float32),
        array[np.newaxis],
        np.full_like(array, 2**62),
        np.full_like(array, -(2**62)),
    ]
    if array.dtype == float:
        damaged[2:] = [np.full_like(array, value) for value in (np.nan, np.inf, -1e300)]
    if array.ndim:
        damaged += [array[1:], array[..., 1:]]
    if name.endswith("knots"):
        damaged.append(array[:, ::-1])
    if name == "counts":
        damaged.append(array + 1)
    for fitted in [
        {key: FITTED[key] for key in FITTED if key != name},
        *({**FITTED, name: a} for a in damaged),
    ]:
        with pytest.raises(ValueError, match="does not fit the model"):
            Mixture(fitted, 6, np.ones(3) / 3)
