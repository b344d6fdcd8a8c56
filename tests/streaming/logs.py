"""Simulated logs, and models of them."""

import numpy as np
from scipy.signal import lfilter
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import rtbe


def slow(n_rows, n_columns, keeps=0.98, seed=0):
    """Independent signals of variance 1, each of which keeps that much of its last value."""
    noise = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return lfilter([np.sqrt(1 - keeps**2)], [1, -keeps], noise, axis=0)


def plant(n_rows=3000, seed=0):
    """Six sensors in unlike units: two pairs of near twins, a slow one alone, and pure noise."""
    causes, noise = slow(n_rows, 3, seed=seed), np.random.default_rng(seed + 1).normal(size=(n_rows, 6))
    X = np.c_[causes[:, [0, 0, 1, 1, 2]], np.zeros(n_rows)] + noise * [0.05, 0.05, 0.05, 0.05, 0.01, 1]
    return X * [1, 10, 0.01, 1, 100, 1] + [0, 500, 0, 20, 0, 0], X @ [1, 0, 0, -1, 1, 0.1]


def fitted(last=None, target=lambda y: y):
    X, y = plant(30_000, seed=7)
    return make_pipeline(StandardScaler(), SVR() if last is None else last).fit(X[::100], target(y[::100]))


def linear_model(weights, **options):
    """A regressor whose value is X @ weights, adapted from independent standard normal rows."""
    X = np.random.default_rng(0).normal(size=(400, len(weights)))
    y = X @ weights
    return rtbe.adapt(SVR(kernel="linear", epsilon=1e-3, tol=1e-4).fit(X, y), data=(X, y), **options)


def down(X, rows, columns):
    X = X.copy()
    X[rows, columns] = np.nan
    return X


def with_outages(X, seed=0):
    """Scattered holes, and some longer outages."""
    random = np.random.default_rng(seed)
    holes = random.random(X.shape) < 0.03
    for start in range(100, len(X), 100):
        holes[start : start + 25, random.permutation(X.shape[1])[:2]] = True
    return np.where(holes, np.nan, X)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))
