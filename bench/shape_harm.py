"""Each kind of source beyond the plain SVM against its own imputer, under the default strategy's masks."""

import ast
import importlib.util
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier, is_outlier_detector, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    IsolationForest,
    RandomForestRegressor,
    VotingClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, OneClassSVM

import rtbe

from . import default_cases
from .conditional_cases import random_masks, remember

# Packages whose docstrings are sorted into their subpackages, and tables that are written out as documents.
PACKAGES = {
    "scipy": ("stats", "signal", "linalg", "optimize", "sparse", "special"),
    "pandas": ("core/arrays", "core/indexes", "core/dtypes", "core/groupby", "io"),
    "sklearn": ("linear_model", "metrics", "utils", "ensemble", "datasets"),
}
TEXTS = (*PACKAGES, "splice", "spambase")
CLASSES = (*default_cases.CLASSES, "occupancy", "skab", "heart_disease")
VALUES = (*default_cases.VALUES, "concrete", "air_quality")
ANOMALIES = (*default_cases.ANOMALIES, "cancer", "satimage", "spambase", "pendigits", "page_blocks")
LINEAR = LinearSVC(C=0.1, random_state=0)
VOTERS = [("rbf", SVC(C=10)), ("cubic", SVC(kernel="poly", coef0=1)), ("linear", LINEAR)]
KINDS = {
    "PCA, SVC": (CLASSES, make_pipeline(PCA(0.95), SVC(C=10))),
    "Normalizer, SVC": (CLASSES, make_pipeline(Normalizer(), SVC(C=10))),
    "LinearSVC": (CLASSES, LINEAR),
    "LogisticRegression": (CLASSES, LogisticRegression(max_iter=1000)),
    "CalibratedClassifierCV": (CLASSES, CalibratedClassifierCV(SVC())),
    "BaggingClassifier": (CLASSES, BaggingClassifier(SVC(), 5, random_state=0)),
    "VotingClassifier": (CLASSES, VotingClassifier(VOTERS)),
    "PCA, SVR": (VALUES, make_pipeline(PCA(0.95), SVR())),
    "LinearSVR": (VALUES, LinearSVR(C=0.1, random_state=0)),
    "BaggingRegressor": (VALUES, BaggingRegressor(SVR(), 5, random_state=0)),
    "MultiOutputRegressor": (VALUES, MultiOutputRegressor(SVR())),
    "RandomForestRegressor": (VALUES, RandomForestRegressor(30, min_samples_leaf=3, random_state=0)),
    "PCA, OneClassSVM": (ANOMALIES, make_pipeline(PCA(0.95), OneClassSVM(nu=0.05))),
    "IsolationForest": (ANOMALIES, IsolationForest(n_estimators=30, contamination=0.05, random_state=0)),
    "LocalOutlierFactor": (ANOMALIES, LocalOutlierFactor(novelty=True, contamination=0.05)),
    "text: LinearSVC": (TEXTS, LinearSVC(random_state=0)),
    "text: LogisticRegression": (TEXTS, LogisticRegression(C=10, max_iter=1000)),
    "text: SVC": (TEXTS, SVC(C=10)),
    "text: TruncatedSVD, SVC": (TEXTS, make_pipeline(TruncatedSVD(50, random_state=0), SVC(C=10))),
    "sparse: SVC": (tuple(PACKAGES), SVC(C=10)),
    "sparse: linear SVC": (tuple(PACKAGES), SVC(kernel="linear")),
}


class Cell(NamedTuple):
    name: str
    family: str
    gain: float  # points above the source with its own imputer
    noise: float  # the standard error of that, over the test rows
    risk_gap: float  # the mean risk less the error; NaN without classes


def docstrings(package):
    """Each documented function's name, arguments, summary and other text; and its subpackage."""
    root, rows, labels = Path(importlib.util.find_spec(package).origin).parent, [], []
    for label, folder in enumerate(PACKAGES[package]):
        for path in sorted(p for p in (root / folder).rglob("*.py") if "tests" not in p.parts):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.FunctionDef) and "\n\n" in (text := ast.get_docstring(node) or ""):
                    arguments = " ".join(argument.arg for argument in node.args.args)
                    summary, rest = text.split("\n\n", 1)
                    rows.append([node.name.replace("_", " "), arguments, summary, rest[:600]])
                    labels.append(label)
    return np.array(rows, object), np.array(labels)


@remember
def documents(name):
    """A table of several columns of text."""
    if name in PACKAGES:
        X, y = docstrings(name)
    else:
        data = default_cases.table(name)
        values, y = np.r_[data.X_train, data.X], np.r_[data.y_train, data.y]
        if name == "splice":  # each pair of neighbouring bases is a word
            words = [[f"b{a:.0f}{b:.0f}_{i} " for i, (a, b) in enumerate(pairwise(v))] for v in values]
        else:  # each word as often as the message has it in 300
            words = [[f"w{i} " * int(np.ceil(3 * share)) for i, share in enumerate(v[:54])] for v in values]
        X = np.array([["".join(part) for part in np.array_split(row, 6)] for row in words], object)
    X_train, X, y_train, y = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)
    parts = (part[:most] for part, most in zip((X_train, X, y_train, y), (2000, 400) * 2, strict=True))
    return default_cases.Table(*parts, np.zeros(X.shape[1], bool))


@cache
def case(kind, name):
    """The table, and each family's masks."""
    if kind.startswith("text"):
        data = documents(name)
        width = data.X.shape[1]
        return data, {"light": ~np.eye(width, dtype=bool), "heavy": random_masks(width, count=2)}
    if kind.startswith("sparse"):
        data, terms = documents(name), TfidfVectorizer(ngram_range=(1, 2), max_features=6000)
        X_train = terms.fit_transform(map(" ".join, data.X_train))
        data = data._replace(X_train=X_train, X=terms.transform(map(" ".join, data.X)).toarray())
        return data, default_cases.families(data._replace(X_train=X_train.toarray()))
    data = default_cases.table(name)
    if is_outlier_detector(KINDS[kind][1]):  # the commonest class is ordinary
        usual = np.bincount(data.y_train).argmax()
        ordinary = data.X_train[data.y_train == usual]
        data = data._replace(
            X_train=ordinary, y_train=np.ones(len(ordinary)), y=np.where(data.y == usual, 1, -1)
        )
    return data, default_cases.masks(name)


@remember
def _fitted(estimator, X, y):
    return clone(estimator).fit(X, y)


def source(kind, name):
    estimator, (data, _) = KINDS[kind][1], case(kind, name)
    if kind.startswith("text"):
        columns = make_column_transformer(*((TfidfVectorizer(), i) for i in range(data.X.shape[1])))
        estimator = make_pipeline(columns, estimator)
    if kind.startswith(("text", "sparse")):
        return _fitted(estimator, data.X_train, data.y_train)
    return default_cases.fit(
        estimator, data.X_train, _targets(estimator, data.y_train), data.categorical, data.scaled
    )


def _targets(estimator, y):
    """A second output is one that the first does not tell."""
    return np.c_[y, abs(y)] if isinstance(estimator, MultiOutputRegressor) else y


@remember
def _own_answers(kind, name, estimator, data, present):
    """A missing document is an empty one, and a sparse row's missing value is 0."""
    rows = data.under(present)[0]
    if kind.startswith("sparse"):
        rows = np.nan_to_num(rows)
    elif kind.startswith("text"):
        rows = np.where(np.repeat(present, len(data.X), axis=0), rows, "")
    return source(kind, name).predict(rows)


def _points(estimator, y, answers):
    """What each answer adds to the protocol's score: R² x 100, or percent right, balanced for outliers."""
    if is_regressor(estimator):
        return 100 * (1 - (y - answers) ** 2 / y.var()).reshape(len(y), -1).mean(axis=1)
    if is_outlier_detector(estimator):
        return 50 * (answers == y) / np.where(y > 0, np.mean(y > 0), np.mean(y < 0))
    return 100.0 * (answers == y)


def adapted(kind, name):
    """With unlabelled rows only where the model alone will not do."""
    try:
        return rtbe.adapt(source(kind, name))
    except ValueError:
        return rtbe.adapt(source(kind, name), data=(case(kind, name)[0].X_train, None))


def cells(kind, name, model=None):
    estimator, (data, families), model = KINDS[kind][1], case(kind, name), model or adapted(kind, name)
    for family, present in families.items():
        rows, y = data.under(present)
        (answers, risks), y = model.answer(rows), _targets(estimator, y)
        own = _own_answers(kind, name, estimator, data, present)
        gains = _points(estimator, y, answers) - _points(estimator, y, own)
        gains = gains.reshape(len(present), -1).mean(axis=0)
        gap = 100 * (risks.mean() - np.mean(answers != y)) if is_classifier(estimator) else np.nan
        yield Cell(name, family, gains.mean(), gains.std() / np.sqrt(len(gains)), gap)
