"""The bias scan against brute force, where scores span many orders of magnitude."""

import shutil

import numpy as np
import pytest
from sklearn.svm import SVC

import rtbe

from ..device.headers import Compiled
from .reference import kernel
from .samples import KERNELS

PRESENT = np.arange(8) % 2 == 0


def outliers(X, rng):
    X[:3] *= 400


def a_huge_missing_column(X, rng):
    X[:, 1] *= 1e12


def rows_of_every_size(X, rng):
    X *= 10 ** rng.uniform(-6, 3, (len(X), 1))


def tiny_present_columns(X, rng):
    X[:, PRESENT] *= 1e-4


def far_from_the_support_vectors(X, rng):
    X[60:] *= 25


SPREADS = [
    outliers,
    a_huge_missing_column,
    rows_of_every_size,
    tiny_present_columns,
    far_from_the_support_vectors,
]


def problem(name, spread, seed, use_data):
    """An SVM, the data to adapt it on, and the rows and labels that its loss is measured on."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(160, 8)) / 2
    y = (X[:, 0] + X[:, 3] + rng.normal(size=160) / 2 > 0).astype(int)
    spread(X, rng)
    X[:, 1] /= 1e7 if name == "poly" and spread is a_huge_missing_column else 1  # LIBSVM would overflow
    svm = SVC(kernel=name, gamma=1.0 if name == "rbf" else 0.05, C=10, max_iter=2000)
    if use_data:
        return svm.fit(X[:60], y[:60]), (X[60:], y[60:]), X[60:], y[60:]
    return svm.fit(X, y), None, svm.support_vectors_, y[svm.support_]


def least_loss(svm, rows, y):
    """Over every cut that extended precision shows to be clear of the scores on both sides."""
    values = kernel(svm, *(part[:, PRESENT].astype(np.longdouble) for part in (rows, svm.support_vectors_)))
    scores = values @ svm.dual_coef_[0]
    sizes = (abs(values) + (svm.kernel == "sigmoid")) @ abs(svm.dual_coef_[0])
    slack = (3e-11 if svm.kernel == "rbf" else 1e-13) * sizes + 1e-290
    cuts = [-np.inf, *(np.sort(scores)[1:] + np.sort(scores)[:-1]) / 2, np.inf]
    return min(np.mean((scores > cut) != y) for cut in cuts if (abs(scores - cut) > slack).all())


def allowed_loss(svm, rows, y):
    """The least, except that a bias which does as well as the full model stays."""
    kept = np.mean(
        (
            kernel(svm, rows[:, PRESENT], svm.support_vectors_[:, PRESENT]) @ svm.dual_coef_[0]
            > -svm.intercept_
        )
        != y
    )
    return kept if kept <= np.mean(svm.predict(rows) != y) else least_loss(svm, rows, y)


@pytest.mark.filterwarnings("ignore:Solver terminated early")
@pytest.mark.parametrize("use_data", [False, True])
@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("name", KERNELS)
def test_the_bias_has_the_least_loss(name, spread, use_data):
    for seed in range(8):
        svm, data, rows, y = problem(name, spread, seed, use_data)
        view = rtbe.adapt(svm, strategy="rtbe", data=data).for_mask(PRESENT)
        assert view.loss <= allowed_loss(svm, rows, y) + 1e-12
        # The loss is no accident of rounding: rows given alone, and so summed otherwise, have it too.
        alone = np.concatenate([view.predict([row[PRESENT]]) for row in rows])
        assert np.mean(alone != y) == pytest.approx(view.loss)


@pytest.mark.skipif(not (shutil.which("gcc") and shutil.which("g++")), reason="no gcc and g++")
@pytest.mark.filterwarnings("ignore:Solver terminated early")
@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("name", KERNELS)
def test_the_bias_in_c_has_the_least_loss(name, spread, tmp_path):
    svm, data, rows, y = problem(name, spread, 0, use_data=spread is not outliers)
    compiled = Compiled(rtbe.adapt(svm, strategy="rtbe", data=data), tmp_path)
    labels = compiled.run(np.where(PRESENT, rows, np.nan))[0]
    assert np.mean(labels != y) <= allowed_loss(svm, rows, y) + 1e-12


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", KERNELS)
def test_rows_that_differ_only_in_their_holes_are_not_split(name, dtype):
    rng = np.random.default_rng(0)
    X = np.where(PRESENT, rng.integers(0, 2, (300, 8)) * 0.3, rng.normal(size=(300, 8)))
    svm = SVC(kernel=name, gamma=0.1, C=100).fit(X, X[:, 1] + X[:, 0] + rng.normal(size=300) > 0)
    view = rtbe.adapt(svm, strategy="rtbe", dtype=dtype).for_mask(PRESENT)
    assert abs(view.decision_function(X[:, PRESENT])).min() > 1e-4


@pytest.mark.filterwarnings("ignore:Solver terminated early")
@pytest.mark.parametrize("strategy", ["rtbe", "mean"])
def test_an_outlier_does_not_raise_a_rates_threshold(strategy, tmp_path):
    svm, _, X, y = problem("poly", outliers, 0, use_data=False)
    is_usual = abs(X).max(axis=1) < 9
    model = rtbe.adapt(svm, strategy=strategy, data=(X[is_usual], y[is_usual]), false_positive_rate=0.2)
    negatives = np.where(PRESENT, X[is_usual & (y == 0)], np.nan)
    expected = int(0.2 * (len(negatives) + 1)) - 1
    assert model.predict(negatives).sum() == expected
    if strategy == "rtbe" and shutil.which("gcc") and shutil.which("g++"):
        assert Compiled(model, tmp_path).run(negatives)[0].sum() == expected


@pytest.mark.parametrize("size", [1e17, -1e17])
def test_a_cut_beyond_the_last_score_clears_a_huge_one(size):
    svm = SVC(kernel="linear").fit([[-1, -1], [1, 1]], [0, 1])
    X, y = np.array([[1, -9], [2, 9], [3, -9], [4, -9]]) * [size, 1e17], np.array([0, 1, 0, 0])
    for data in (X, y), (-X, 1 - y):
        assert rtbe.adapt(svm, strategy="rtbe", data=data).for_mask([True, False]).loss == 0.25
