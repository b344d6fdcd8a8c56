"""Small seeded data sets and models."""

import numpy as np
from sklearn.svm import SVC

KERNELS = ["linear", "poly", "rbf", "sigmoid"]


def blobs(n_classes=3, n_features=6, n_rows=120, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    return rng.normal(size=(n_classes, n_features))[y] + rng.normal(size=(n_rows, n_features)), y


def settings_for(kernel, n_features):
    return {"kernel": kernel, "gamma": (0.1 if kernel == "sigmoid" else 0.5) / n_features, "coef0": 0.3}


def classifier(n_classes=3, n_features=6, n_rows=120, seed=0, kernel="rbf", **options):
    X, y = blobs(n_classes, n_features, n_rows, seed)
    return SVC(**settings_for(kernel, n_features), **options).fit(X, y), X, y


def with_holes(X, fraction=0.3, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < fraction, np.nan, X)
