"""The tables, sources, given rows and masks on which the default strategy is judged."""

import ast
import importlib.util
import tempfile
import warnings
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.base import clone, is_outlier_detector, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, OneHotEncoder, StandardScaler, normalize
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, OneClassSVM

from . import datasets
from .harness import remember

NAMES = ("digits", "cancer", "usps", "satimage", "letter", "mfeat", "pima", "lfw", "spambase")
CONSTRUCTED = ("sharp", "grades", "flags", "levels", "counts", "words")
CLASSES = (
    *NAMES,
    *("pendigits", "splice", "page_blocks", "credit_g", "magic", "wall_robot", "yeast", "cells", "phoneme"),
    *("adult", "telco_churn", "hpc_jobs", "flavia", "cmc"),
    *("credit_scoring", "hypothyroid", "support2", "weather_aus"),
    *CONSTRUCTED,
)
VALUES = ("abalone", "california", "cpu_act", "ames", "concrete", "diabetes")
ANOMALIES = ("odds_cardio", "odds_mammography", "cancer", "spambase", "pendigits", "page_blocks")
# Packages whose docstrings are sorted into their subpackages, and tables that are written out as documents.
PACKAGES = {
    "scipy": ("stats", "signal", "linalg", "optimize", "sparse", "special"),
    "pandas": ("core/arrays", "core/indexes", "core/dtypes", "core/groupby", "io"),
    "sklearn": ("linear_model", "metrics", "utils", "ensemble", "datasets"),
}
TEXTS = (*PACKAGES, "splice", "spambase")
# No choice of method or constant looks at these.
SET_ASIDE = (
    *("mfeat", "lfw", "pendigits", "page_blocks", "magic", "cells", "weather_aus", "telco_churn", "cmc"),
    *("words", "california", "concrete", "pandas"),
)
GIVEN = ("none", "200", "2000", "labelled")
MAX_TRAIN, MAX_TEST, MAX_GIVEN = 2000, 800, 2000


class Kind(NamedTuple):
    """What follows the imputer and the scaler. Figures are summed up by `group`."""

    group: str
    tables: tuple
    estimator: object
    scaler: object = StandardScaler()
    is_file: bool = False  # rtbe sees only a LIBSVM file of it, and scaled rows


LINEAR = LinearSVC(C=0.1, random_state=0)
VOTERS = [("rbf", SVC(C=10)), ("cubic", SVC(kernel="poly", coef0=1)), ("linear", LINEAR)]
KINDS = {
    "SVC(C=10)": Kind("SVC", CLASSES, SVC(C=10)),
    "SVC()": Kind("SVC", CLASSES, SVC()),
    "linear SVC": Kind("SVC", CLASSES, SVC(kernel="linear", C=0.1)),
    "balanced SVC": Kind("SVC", CLASSES, SVC(class_weight="balanced")),
    "MinMaxScaler, SVC": Kind("SVC", CLASSES, SVC(C=10), MinMaxScaler()),
    "LIBSVM file": Kind("SVC", CLASSES, SVC(C=10), is_file=True),
    "PCA, SVC": Kind("maps and ensembles", CLASSES, make_pipeline(PCA(0.95), SVC(C=10))),
    "Normalizer, SVC": Kind("maps and ensembles", CLASSES, make_pipeline(Normalizer(), SVC(C=10))),
    "CalibratedClassifierCV": Kind("maps and ensembles", CLASSES, CalibratedClassifierCV(SVC(), cv=3)),
    "BaggingClassifier": Kind("maps and ensembles", CLASSES, BaggingClassifier(SVC(), 3, random_state=0)),
    "VotingClassifier": Kind("maps and ensembles", CLASSES, VotingClassifier(VOTERS)),
    "LinearSVC": Kind("linear", CLASSES, LINEAR),
    "LogisticRegression": Kind("linear", CLASSES, LogisticRegression(max_iter=1000)),
    "RidgeClassifier": Kind("linear", CLASSES, RidgeClassifier()),
    "SGDClassifier": Kind("linear", CLASSES, SGDClassifier(random_state=0)),
    "RandomForestClassifier": Kind("forest", CLASSES, RandomForestClassifier(20, random_state=0)),
    "SVR": Kind("regression", VALUES, SVR()),
    "SVR(C=10)": Kind("regression", VALUES, SVR(C=10)),
    "PCA, SVR": Kind("regression", VALUES, make_pipeline(PCA(0.95), SVR())),
    "LinearSVR": Kind("regression", VALUES, LinearSVR(C=0.1, random_state=0)),
    "BaggingRegressor": Kind("regression", VALUES, BaggingRegressor(SVR(), 3, random_state=0)),
    "MultiOutputRegressor": Kind("regression", VALUES, MultiOutputRegressor(SVR())),
    "RandomForestRegressor": Kind(
        "regression", VALUES, RandomForestRegressor(20, min_samples_leaf=3, random_state=0)
    ),
    "OneClassSVM": Kind("one class", ANOMALIES, OneClassSVM(nu=0.05)),
    "PCA, OneClassSVM": Kind("one class", ANOMALIES, make_pipeline(PCA(0.95), OneClassSVM(nu=0.05))),
    "IsolationForest": Kind(
        "one class", ANOMALIES, IsolationForest(n_estimators=30, contamination=0.05, random_state=0)
    ),
    "LocalOutlierFactor": Kind("one class", ANOMALIES, LocalOutlierFactor(novelty=True, contamination=0.05)),
    "text: LinearSVC": Kind("text", TEXTS, LinearSVC(random_state=0)),
    "text: LogisticRegression": Kind("text", TEXTS, LogisticRegression(C=10, max_iter=1000)),
    "text: SVC": Kind("text", TEXTS, SVC(C=10)),
    "text: TruncatedSVD, SVC": Kind(
        "text", TEXTS, make_pipeline(TruncatedSVD(50, random_state=0), SVC(C=10))
    ),
}


class Table(NamedTuple):
    X_train: np.ndarray
    X: np.ndarray
    y_train: np.ndarray
    y: np.ndarray
    categorical: np.ndarray
    X_given: np.ndarray  # rows that are neither trained nor tested on; where those are too few, training rows
    y_given: np.ndarray
    scaled: bool = True  # word counts go to the model as they are

    def under(self, masks):
        """The test rows under each mask in turn, and their labels."""
        rows = np.concatenate([np.where(mask, self.X, np.nan) for mask in masks])
        return rows, np.concatenate([self.y] * len(masks))

    def given(self, which):
        """For `data`. Unlabelled rows lack a tenth of their cells."""
        if which == "none":
            return None
        if which == "labelled":
            return self.X_given, self.y_given
        X = self.X_given[: int(which)]
        return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X), None


class Case(NamedTuple):
    table: Table
    source: object  # an estimator, or the text of a LIBSVM file
    masks: dict  # of each family: True where a column is present
    own: dict  # under each family, the answers of the source with its own imputer
    complete: np.ndarray  # its answers with nothing hidden


def available(names):
    return datasets.available(names, made=(*CONSTRUCTED, *PACKAGES))


def random_masks(n_features, fractions=(0.3, 0.5, 0.7), count=3):
    """True where a feature is present."""
    rng = np.random.default_rng(0)
    return np.array(
        [rng.permutation(n_features) >= round(f * n_features) for f in np.repeat(fractions, count)]
    )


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


def _split(X, y):
    strata = None if y.dtype.kind == "f" else y
    return train_test_split(X, y, test_size=0.4, stratify=strata, random_state=0)


def _cut(X_train, X, y_train, y, categorical, scaled=True, most_tested=MAX_TEST):
    rng = np.random.default_rng(0)
    train, test = rng.permutation(len(y_train)), rng.permutation(len(y))

    def given(of_train, of_test):
        spare = of_train[train[MAX_TRAIN:]], of_test[test[most_tested:]], of_train[train[:MAX_TRAIN]]
        return np.concatenate(spare)[:MAX_GIVEN]

    extra = given(X_train, X), given(y_train, y)
    train, test = train[:MAX_TRAIN], test[:most_tested]
    return Table(X_train[train], X[test], y_train[train], y[test], categorical, *extra, scaled)


@cache
def table(name):
    categorical = False
    if name in NAMES:
        X_train, X, y_train, y = datasets.raw_split(name)
    elif name in CONSTRUCTED:
        X, y, categorical = constructed(name)
        X_train, X, y_train, y = _split(X, y)
    else:
        arrays = datasets.read(name)
        X_train, X, y_train, y = _split(arrays["X"], arrays["y"])
        categorical = arrays["categorical"]
    if y.dtype.kind == "f":  # SVR's defaults suit a standardised target
        y_train, y = ((part - y_train.mean()) / y_train.std() for part in (y_train, y))
    categorical = np.broadcast_to(categorical, X.shape[1]).astype(bool)
    return _cut(
        X_train.astype(float), X.astype(float), y_train, y, categorical, name not in ("counts", "words")
    )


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
        data = table(name)
        values, y = np.r_[data.X_train, data.X], np.r_[data.y_train, data.y]
        if name == "splice":  # each pair of neighbouring bases is a word
            words = [[f"b{a:.0f}{b:.0f}_{i} " for i, (a, b) in enumerate(pairwise(v))] for v in values]
        else:  # each word as often as the message has it in 300
            words = [[f"w{i} " * int(np.ceil(3 * share)) for i, share in enumerate(v[:54])] for v in values]
        X = np.array([["".join(part) for part in np.array_split(row, 6)] for row in words], object)
    return _cut(*_split(X, y), np.zeros(X.shape[1], bool), most_tested=300)


def families(data):
    """Each family's masks, True where a column is present."""
    width = data.X.shape[1]
    filled = SimpleImputer(strategy="median").fit_transform(data.X_train)
    varies, telling = filled.std(axis=0) > 0, np.zeros(width)
    test = f_regression if data.y.dtype.kind == "f" else f_classif
    telling[varies] = test(filled[:, varies], data.y_train)[0]
    places = np.argsort(np.argsort(-telling, kind="stable"))
    likeness = np.nan_to_num(abs(np.corrcoef(filled.T)))
    seeds = np.random.default_rng(0).permutation(np.flatnonzero(varies))[:3]
    nearness = np.argsort(np.argsort(-likeness[seeds], axis=1, kind="stable"), axis=1)
    found = {
        "light": random_masks(width, [max(0.05, 1 / width)], 4),
        "heavy": random_masks(width, count=2),
        "top": np.array([places >= 1, places >= max(round(width / 5), 1)]),
        "block": nearness >= np.c_[np.maximum(np.round(width * np.array([0.2, 0.3, 0.5])), 2)],
    }
    return found | ({"real": np.ones((1, width), bool)} if np.isnan(data.X).any() else {})


def pipeline(estimator, data, scaler=Kind._field_defaults["scaler"]):
    numbers = make_pipeline(SimpleImputer(strategy="median"), clone(scaler) if data.scaled else "passthrough")
    categories = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    )
    steps = make_column_transformer(
        (numbers, np.flatnonzero(~data.categorical)), (categories, np.flatnonzero(data.categorical))
    )
    return make_pipeline(steps, clone(estimator))


def _ordinary(data):
    """For a detector, the commonest class is ordinary, and it is trained on and given only that."""
    usual = np.bincount(data.y_train).argmax()
    X_train, X_given = data.X_train[data.y_train == usual], data.X_given[data.y_given == usual]
    y = np.where(data.y == usual, 1, -1)
    return data._replace(X_train=X_train, y_train=np.ones(len(X_train)), y=y, X_given=X_given, y_given=None)


def _with_two_targets(data):
    """The second is one that the first does not tell."""
    return data._replace(**{k: np.c_[y, abs(y)] for k, y in data._asdict().items() if k.startswith("y")})


def _as_file(case):
    """The same SVM as LIBSVM writes it. Its rows are the scaled features, with nothing else missing."""
    steps, svm, data = case.source[:-1], case.source[-1], case.table
    widths = np.ones(len(data.categorical), int)
    order = np.r_[np.flatnonzero(~data.categorical), np.flatnonzero(data.categorical)]
    if data.categorical.any():
        widths[data.categorical] = list(map(len, steps[0].transformers_[1][1][-1].categories_))
    columns = np.repeat(order, widths[order])
    scaled = {name: steps.transform(getattr(data, name)) for name in ("X_train", "X", "X_given")}
    sign = -1 if len(svm.classes_) == 2 else 1
    lines = [
        *(
            "svm_type c_svc",
            "kernel_type rbf",
            f"gamma {float(svm._gamma)!r}",
            f"nr_class {len(svm.classes_)}",
        ),
        f"total_sv {len(svm.support_)}",
        "rho " + " ".join(map(repr, (-sign * svm.intercept_).tolist())),
        "label " + " ".join(map(str, svm.classes_)),
        "nr_sv " + " ".join(map(str, svm.n_support_)),
        "SV",
    ]
    for weights, vector in zip(
        (sign * svm.dual_coef_.T).tolist(), svm.support_vectors_.tolist(), strict=True
    ):
        entries = [f"{i}:{x!r}" for i, x in enumerate(vector, 1) if x or i == len(vector)]
        lines.append(" ".join([*map(repr, weights), *entries]))
    masks = {family: present[:, columns] for family, present in case.masks.items() if family != "real"}
    return case._replace(table=data._replace(**scaled), source="\n".join(lines) + "\n", masks=masks)


@remember
def _case(kind, name):
    estimator = kind.estimator
    if kind.is_file:
        return _as_file(_case(kind._replace(is_file=False), name))
    if kind.group == "text":  # a missing document is an empty one to the source
        data, hole = documents(name), ""
        width = data.X.shape[1]
        masks = {"light": ~np.eye(width, dtype=bool), "heavy": random_masks(width, count=2)}
        columns = make_column_transformer(*((TfidfVectorizer(), i) for i in range(width)))
        source = make_pipeline(columns, clone(estimator))
    else:
        data, hole = table(name), np.nan
        masks, source = families(data), pipeline(estimator, data, kind.scaler)
    if is_outlier_detector(estimator):
        data = _ordinary(data)
    if isinstance(estimator, MultiOutputRegressor):
        data = _with_two_targets(data)
    source.fit(data.X_train, data.y_train)
    own = {
        family: source.predict(np.concatenate([np.where(mask, data.X, hole) for mask in present]))
        for family, present in masks.items()
    }
    return Case(data, source, masks, own, source.predict(data.X))


def case(kind, name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about convergence, small classes and constant columns
        return _case(KINDS[kind], name)


def adapted(rtbe, found, given="none", **options):
    """`rtbe` is the package. Raises ValueError where the source needs rows."""
    with tempfile.TemporaryDirectory() as folder:
        source = found.source
        if isinstance(source, str):
            (source := Path(folder, "svm.model")).write_text(found.source)
        return rtbe.adapt(source, data=found.table.given(given), **options)


def score(kind, y, answers):
    """What the source optimises, in points: R² x 100, or percent right, balanced where the source is."""
    estimator = KINDS[kind].estimator
    if is_regressor(estimator):
        return 100 * (1 - np.mean((y - answers) ** 2) / y.var(axis=0).mean())
    if is_outlier_detector(estimator) or getattr(estimator, "class_weight", None):
        return 100 * np.mean([np.mean(answers[y == label] == label) for label in np.unique(y)])
    return 100 * np.mean(answers == y)
