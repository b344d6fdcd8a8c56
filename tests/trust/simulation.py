"""Rows whose truth is known, as many as a test wants."""

import numpy as np
from sklearn.svm import SVC, SVR

MASKS = np.array([[1, 1, 1, 1], [0, 1, 1, 1], [0, 0, 1, 0]], bool)


def draw(n_rows, seed, shares=(0.5, 0.3, 0.2)):
    """Correlated features, a class, and a value."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_rows, p=shares)
    means = np.array([[0, 0, 0, 0], [2, 1, 0, 0.5], [0.5, 2, 1, -1]])
    X = means[y] + rng.normal(size=(n_rows, 4)) + 0.6 * rng.normal(size=(n_rows, 1))
    return X, y, X[:, 0] + np.sin(X[:, 1]) + 0.3 * rng.standard_t(4, n_rows)


def classifier(**options):
    return SVC(**options).fit(*draw(200, 0)[:2])


def regressor():
    X, _, value = draw(120, 0)
    return SVR().fit(X, value)
