"""Small tables and models for the tests of trees."""

import numpy as np
import pytest

lightgbm, xgboost, _ = map(pytest.importorskip, ("lightgbm", "xgboost", "treelite"))


def table(n_rows=300, seed=0):
    """Five columns: two of any numbers, one with a large offset, one of whole numbers and one mostly 0."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5)) + rng.normal(size=(n_rows, 1))
    total = X.sum(axis=1) + rng.normal(size=n_rows)
    X[:, 2], X[:, 3], X[:, 4] = 1e6 + X[:, 2], X[:, 3].round(), X[:, 4].clip(0)
    return X, total


def targets(total, kind):
    return {
        "two": (total > 0) * 1,
        "three": np.digitize(total, [-2, 2]),
        "value": total,
        "positive": np.exp(total / 5),
        "share": 1 / (1 + np.exp(-total)),
    }[kind]


def xgb(kind="Classifier", **settings):
    return getattr(xgboost, f"XGB{kind}")(**{"n_estimators": 11, "max_depth": 3, "n_jobs": 1} | settings)


def lgb(kind="Classifier", **settings):
    usual = {"n_estimators": 11, "num_leaves": 7, "min_data_per_group": 5, "n_jobs": 1, "verbose": -1}
    return getattr(lightgbm, f"LGBM{kind}")(**usual | settings)


def assert_same(model, source, X, tolerance=1e-6):
    """Every kind of answer that the source has."""
    for method in "predict", "predict_proba", "decision_function":
        if hasattr(source, method):
            ours, theirs = getattr(model, method)(X), getattr(source, method)(X)
            if np.asarray(theirs).dtype.kind == "f":
                np.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=method)
            else:
                np.testing.assert_array_equal(ours, theirs)
