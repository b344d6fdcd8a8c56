"""Cases in which completing the holes can do far worse than leaving them to the source."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, OneClassSVM

import rtbe

from . import datasets
from .conditional_cases import random_masks
from .default_cases import fit, masks, source, table
from .tables import print_table


def holed(X, fraction):
    return np.where(np.random.default_rng(0).random(X.shape) < fraction, np.nan, X)


def real_holes(name):
    arrays = datasets.read(f"tables/{name}")
    parts = train_test_split(
        arrays["X"].astype(float), arrays["y"], train_size=2200, test_size=1500, random_state=0
    )
    return *parts, arrays["feature_names"]


def cases():
    """Each case's name, source, options, rows and labels."""
    X_train, X, y_train, y, names = real_holes("hypothyroid")
    svm = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), SVC(C=10)).fit(X_train, y_train)
    yield "hypothyroid, as it is", svm, {}, X, y
    yield (
        "hypothyroid, no lab tests",
        svm,
        {},
        np.where(np.isin(names, ["TSH", "T3", "TT4", "T4U"]), np.nan, X),
        y,
    )
    yield (
        "yeast, 30 to 70% missing",
        source("yeast", "C=10"),
        {},
        *table("yeast").under(masks("yeast")["heavy"]),
    )
    for name, title in ("counts", "word counts"), ("words", "words as flags"):
        data = table(name)
        svm = make_pipeline(SimpleImputer(), SVC(kernel="linear", C=10)).fit(data.X_train, data.y_train)
        for fraction in 0.02, 0.1:
            yield f"{title}, {fraction:.0%} missing", svm, {}, holed(data.X, fraction), data.y
    data = table("levels")
    yield "four columns of 500 levels, 10% missing", source("levels", "C=1"), {}, holed(data.X, 0.1), data.y
    data = table("flags")
    yield "rare flags, 30% missing", source("flags", "C=1"), {}, holed(data.X, 0.3), data.y
    for name, title in ("sharp", "a sharp linear model"), ("grades", "five ordered grades"):
        data = table(name)
        svm = fit(SVC(kernel="linear", C=10), data.X_train, data.y_train, data.categorical, True)
        yield f"{title}, 30% missing", svm, {}, holed(data.X, 0.3), data.y

    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1200)
    kinds = np.where((y == 1) & (rng.random(1200) < 0.9), None, rng.choice(["a", "b"], 1200))
    frame = pd.DataFrame(
        {"kind": pd.Series(kinds, dtype=object).fillna(np.nan), "x": rng.normal(size=1200) + y / 2}
    )
    encoder = make_pipeline(SimpleImputer(strategy="constant", fill_value="missing"), OneHotEncoder())
    svm = make_pipeline(make_column_transformer((encoder, ["kind"]), remainder=StandardScaler()), SVC())
    yield (
        "a pipeline that fills holes with a constant",
        svm.fit(frame[:800], y[:800]),
        {},
        frame[800:],
        y[800:],
    )

    from lightgbm import LGBMClassifier

    X_train, X, y_train, y, _ = real_holes("support2")
    booster = LGBMClassifier(verbose=-1, num_leaves=8, learning_rate=0.07, n_jobs=1).fit(X_train, y_train)
    yield "LightGBM on support2's real holes", booster, {"data": (X_train, y_train)}, X, y
    yield "the same, on the deaths alone", booster, {"data": (X_train, y_train)}, X[y == 1], y[y == 1]


def main():
    lines = []
    for name, fitted, options, X, y in cases():
        labels, risk = rtbe.adapt(fitted, **options).answer(X)
        figures = np.mean(fitted.predict(X) == y), np.mean(labels == y), risk.mean(), np.mean(labels != y)
        lines.append([name, *(f"{100 * value:.1f}" for value in figures[: 2 if "alone" in name else 4])])
    print_table(
        "Hard cases (targets: within 2 points of the source; a risk no more than 5 below the error)",
        ["", "source with its own fill", "default", "mean risk", "error"],
        [line + [""] * (5 - len(line)) for line in lines],
    )
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3)) @ rng.normal(size=(3, 8)) + rng.normal(size=(6000, 8))
    svm = make_pipeline(StandardScaler(), OneClassSVM(nu=0.05)).fit(X[:2000])
    model = rtbe.adapt(svm)
    rates = [
        100 * np.mean(model.predict(np.where(m, X[2000:], np.nan)) < 0) for m in random_masks(8, [3 / 8], 10)
    ]
    print(
        f"\nOne-class, 3 of 8 sensors dead: alarms on {np.mean(rates):.1f}% ({min(rates):.1f} to "
        f"{max(rates):.1f}), and on {100 * np.mean(svm.predict(X[2000:]) < 0):.1f}% of complete rows."
    )
