"""The tables, sources and masks on which the default strategy must do no harm."""

from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, normalize
from sklearn.svm import SVC, SVR, OneClassSVM

from . import datasets
from .conditional_cases import NAMES, random_masks, remember

CONSTRUCTED = ("sharp", "grades", "flags", "levels", "counts", "words")
CLASSES = (
    *NAMES,
    *("pendigits", "splice", "page_blocks", "credit_g", "magic", "wall_robot", "yeast", "cells"),
    *("hypothyroid", "support2", "weather_aus"),
    *CONSTRUCTED,
)
VALUES = ("abalone", "california", "ames")
ANOMALIES = ("odds_cardio", "odds_mammography")
# No choice of method or constant looked at these, with two exceptions: the floor under alarms.drops saw
# odds_mammography, and the choice between a regression's gradient and its draws saw california.
SET_ASIDE = (
    *("mfeat", "pendigits", "page_blocks", "magic", "wall_robot", "cells", "weather_aus"),
    *("california", "odds_mammography"),
)
SVMS = {
    "C=1": SVC(),
    "C=10": SVC(C=10),
    "linear": SVC(kernel="linear", C=0.1),
    "balanced": SVC(class_weight="balanced"),
    "SVR": SVR(),
    "one-class": OneClassSVM(nu=0.05),
}
CLASSIFIERS = ("C=1", "C=10", "linear", "balanced")
MAX_TRAIN, MAX_TEST = 2000, 800
LIGHT_MASKS = 8


class Table(NamedTuple):
    X_train: np.ndarray
    X: np.ndarray
    y_train: np.ndarray
    y: np.ndarray
    categorical: np.ndarray
    scaled: bool = True  # word counts go to the SVM as they are

    def under(self, masks):
        """The test rows under each mask in turn, and their labels."""
        return np.concatenate([np.where(mask, self.X, np.nan) for mask in masks]), np.tile(self.y, len(masks))


def constructed(name):
    """X, y and which columns are categories."""
    rng = np.random.default_rng(0)
    if name in ("sharp", "grades"):
        X = rng.normal(size=(3400, 10))
        return X, np.digitize(X.sum(axis=1), [0] if name == "sharp" else [-4, -1.5, 1.5, 4]), False
    if name == "flags":
        X = (rng.random((3400, 20)) < 0.1) * 1.0
        return X, (X[:, 0] * X[:, 1] + X[:, 2] > 0) * 1, False
    if name == "levels":
        codes, numbers = np.minimum(rng.zipf(1.3, (3400, 4)), 500) - 1, rng.normal(size=(3400, 4))
        effects = 0.7 * rng.normal(size=(4, 500))[np.arange(4), codes]
        total = numbers.sum(axis=1) + effects.sum(axis=1) + 0.3 * rng.normal(size=3400)
        return np.c_[numbers, codes], (total > np.median(total)) * 1, np.arange(8) >= 4
    y = rng.integers(4, size=1200)
    topics = np.exp(0.5 * rng.normal(size=(4, 1500))) / np.arange(5, 1505)
    counts = np.array([rng.multinomial(60, topics[k] / topics[k].sum()) for k in y])
    return normalize(counts) if name == "counts" else (counts > 0) * 1.0, y, False


@cache
def table(name):
    categorical = False
    if name in NAMES:
        X_train, X, y_train, y = datasets.raw_split(name)
    else:
        if name in CONSTRUCTED:
            X, y, categorical = constructed(name)
        else:
            arrays = datasets.read(name if name in ("concrete", "heart_disease") else f"tables/{name}")
            X, y, categorical = arrays["X"], arrays["y"], arrays.get("categorical", False)
        strata = None if y.dtype.kind == "f" else y
        X_train, X, y_train, y = train_test_split(X, y, test_size=0.4, stratify=strata, random_state=0)
    if name in ANOMALIES:
        X_train, y_train = X_train[y_train == 0], y_train[y_train == 0]
    if y.dtype.kind == "f":  # SVR's defaults suit a standardised target
        y_train, y = ((part - y_train.mean()) / y_train.std() for part in (y_train, y))
    rng = np.random.default_rng(0)
    train, test = rng.permutation(len(y_train))[:MAX_TRAIN], rng.permutation(len(y))[:MAX_TEST]
    rows = X_train[train].astype(float), X[test].astype(float)
    categorical = np.broadcast_to(categorical, X.shape[1]).astype(bool)
    return Table(*rows, y_train[train], y[test], categorical, name not in ("counts", "words"))


@remember
def fit(svm, X, y, categorical, scaled):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler() if scaled else "passthrough")
    categories = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    )
    steps = make_column_transformer(
        (numbers, np.flatnonzero(~categorical)), (categories, np.flatnonzero(categorical))
    )
    return make_pipeline(steps, clone(svm)).fit(X, y)


def source(name, kind):
    data = table(name)
    return fit(SVMS[kind], data.X_train, data.y_train, data.categorical, data.scaled)


@cache
def masks(name):
    return families(table(name))


def families(data):
    """Each family's masks, True where a column is present."""
    width = data.X.shape[1]
    filled = SimpleImputer(strategy="median").fit_transform(data.X_train)
    varies, telling = filled.std(axis=0) > 0, np.zeros(width)
    if np.ptp(data.y_train):
        test = f_regression if data.y.dtype.kind == "f" else f_classif
        telling[varies] = test(filled[:, varies], data.y_train)[0]
    places = np.argsort(np.argsort(-telling, kind="stable"))
    found = {
        "light": random_masks(width, [max(0.05, 1 / width)], LIGHT_MASKS),
        "heavy": random_masks(width),
        "top": np.array([places >= 1, places >= max(round(width / 5), 1)]),
    }
    return found | ({"real": np.ones((1, width), bool)} if np.isnan(data.X).any() else {})


@remember
def _own_answers(svm, data, present):
    fitted = fit(svm, data.X_train, data.y_train, data.categorical, data.scaled)
    return fitted.predict(data.under(present)[0])


def own_answers(name, kind, present):
    """Of the source with its own imputer."""
    return _own_answers(SVMS[kind], table(name), present)


@remember
def _retrained_answers(svm, data, present):
    return np.concatenate(
        [
            fit.func(svm, data.X_train[:, mask], data.y_train, data.categorical[mask], data.scaled).predict(
                data.X[:, mask]
            )
            for mask in present
        ]
    )


def retrained_answers(name, kind, present):
    return _retrained_answers(SVMS[kind], table(name), present)


def score(kind, y, answers):
    """What the source optimises, in points."""
    if kind == "SVR":
        return 100 * (1 - np.mean((y - answers) ** 2) / y.var())
    if kind == "balanced":
        return 100 * np.mean([np.mean(answers[y == label] == label) for label in np.unique(y)])
    return 100 * np.mean(answers == y)
