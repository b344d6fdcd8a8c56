"""Small seeded data sets and models."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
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


def unequal(n_rows, seed, shares=(0.9, 0.07, 0.03)):
    """Two features tell the rare classes. Twelve rare flags tell nothing."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_rows, p=shares)
    telling = rng.normal(size=(n_rows, 2)) + 3.5 * np.eye(3)[y, 1:]
    return np.c_[telling, rng.random((n_rows, 12)) < 0.03], y


def with_holes(X, fraction=0.3, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < fraction, np.nan, X)


def clinic(n_rows=160, seed=0, holes=0.0):
    """A frame with numbers, text, numeric categories, flags and a column that no model should use."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % 2
    frame = pd.DataFrame(
        {
            "age": rng.normal(50 + 8 * y, 8).round(),
            "dose": rng.gamma(2 + 2 * y) + 0.1,
            "pain": np.array(["none", "mild", "sharp", "rare"])[
                np.where(rng.random(n_rows) < 0.04, 3, rng.binomial(2, 0.3 + 0.4 * y))
            ],
            "grade": 10.0 * rng.binomial(3, 0.3 + 0.3 * y),
            "ward": rng.choice(["east", "west"], n_rows),
            "note": [f"patient {i}" for i in range(n_rows)],
        }
    )
    return frame.mask(rng.random(frame.shape) < holes), np.array(["well", "ill"])[y]


def clinic_steps(**encoder_options):
    return make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["age", "dose"]),
        (
            make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(**encoder_options)),
            ["pain", "grade", "ward"],
        ),
    )
