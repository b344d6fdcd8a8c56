"""`python -m bench.accuracy [PART ...]`: an RBF SVM with holes, beside other methods; and its risk.

The first run retrains an SVM for every mask, which takes some minutes; .bench_cache keeps those.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.impute import KNNImputer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import rtbe

from . import datasets
from .harness import remember, run
from .protocol import NAMES, random_masks
from .tables import print_table

SETTINGS = {"C": 10}
METHODS = "mean fill", '`"rtbe"`', "`KNNImputer`", "default", "default with `data=`", "retrained"


class Case(NamedTuple):
    svm: SVC
    X_train: np.ndarray
    X: np.ndarray
    y_train: np.ndarray
    y: np.ndarray

    def under(self, masks):
        """The test rows under each mask in turn, and their labels."""
        return np.concatenate([np.where(mask, self.X, np.nan) for mask in masks]), np.tile(self.y, len(masks))


@remember
def fit(settings, X, y):
    return SVC(**settings).fit(X, y)


@remember
def retrained_labels(settings, X_train, y_train, X, masks):
    return np.concatenate([SVC(**settings).fit(X_train[:, m], y_train).predict(X[:, m]) for m in masks])


@remember
def knn_imputed(X_train, rows):
    return KNNImputer().fit(X_train).transform(rows)


@cache
def case(name):
    X_train, X, y_train, y = datasets.split(name, max_train=8000, max_test=600)
    return Case(fit(SETTINGS, X_train, y_train), X_train, X, y_train, y)


@cache
def adapted(name, with_data=False):
    svm, X_train, _, y_train, _ = case(name)
    return rtbe.adapt(svm, data=(X_train, y_train) if with_data else None)


def accuracies(name, masks):
    """In percent, in the order of METHODS."""
    svm, X_train, X, y_train, _ = case(name)
    rows, y = case(name).under(masks)
    labels = [
        svm.predict(np.where(np.isnan(rows), X_train.mean(axis=0), rows)),
        rtbe.adapt(svm, strategy="rtbe").predict(rows),
        svm.predict(knn_imputed(X_train, rows)),
        adapted(name).predict(rows),
        adapted(name, with_data=True).predict(rows),
        retrained_labels(SETTINGS, X_train, y_train, X, masks),
    ]
    return [100 * np.mean(found == y) for found in labels]


def print_with_mean(title, columns, lines, digits=1):
    lines = lines | {"mean": np.mean(list(lines.values()), axis=0)}
    print_table(
        title, ["", *columns], [[name, *(f"{x:.{digits}f}" for x in own)] for name, own in lines.items()]
    )


def methods():
    lines = {
        name: accuracies(name, random_masks(case(name).X.shape[1])) for name in datasets.available(NAMES)
    }
    print_with_mean("Percent right with 30 to 70% missing", METHODS, lines)


def bands():
    """A row of satimage is nine pixels of four bands each."""
    lines = {dead: accuracies("satimage", [np.arange(36) % 4 != dead]) for dead in range(4)}
    print_with_mean("Percent right with one band of satimage dead", METHODS, lines)


def ranking():
    lines = {}
    for name in datasets.available(NAMES):
        tried, lines[name] = case(name), []
        for rows, y in tried.under(random_masks(tried.X.shape[1])), (tried.X, tried.y):
            labels, risks = adapted(name).answer(rows)
            lines[name].append(roc_auc_score(labels != y, risks))
    print_with_mean("The AUROC of the risk for the errors", ["30 to 70% missing", "complete rows"], lines, 2)


def risk_and_error(model, rows, y):
    labels, risks = model.answer(rows)
    return f"{risks.mean():.1%}", f"{np.mean(labels != y):.1%}"


def blind_spots():
    """Where the stated risk is too low, beside cases where it is not."""
    (_, _, X, _, y), trials = case("digits"), {}
    holes = np.random.default_rng(0).random(X.shape) < 0.5
    for how, images in ("as they are", X), ("moved right by a pixel", np.roll(X, 1, axis=1)):
        trials[f"digits with half missing, {how}"] = adapted("digits"), np.where(holes, np.nan, images), y

    others = datasets.available(["pima", "heart_disease"], otherwise=())
    if "pima" in others:
        _, _, X, _, y = case("pima")
        high = X[:, 1] > np.quantile(X[:, 1], 0.7)
        for how, lost in (
            ("at random", np.random.default_rng(0).permutation(high)),
            ("where it is high", high),
        ):
            rows = np.where(np.arange(8) == 1, np.nan, X[lost])
            trials[f"pima, glucose missing {how}"] = adapted("pima"), rows, y[lost]
    if "heart_disease" in others:
        X, y, hospital = map(datasets.read("heart_disease").get, ("X", "y", "hospital"))
        train = (hospital == 0) & ~np.isnan(X).any(axis=1)
        source = make_pipeline(StandardScaler(), SVC()).fit(X[train], y[train])
        model = rtbe.adapt(source, missing_values={3: 0, 4: 0})
        trials["one hospital's model at three others"] = model, X[hospital > 0], y[hospital > 0]
    lines = [[name, *risk_and_error(*trial)] for name, trial in trials.items()]
    print_table("When the rows are not like the training set's", ["", "mean risk", "error"], lines)


def overlapping():
    """Thousands of support vectors, most of them inside the margin: the hard case for the span estimate."""
    rng, lines = np.random.default_rng(0), []
    y = rng.integers(2, size=10_000)
    X = rng.normal(size=(10_000, 50)) + 0.22 * y[:, np.newaxis]
    for settings in {"kernel": "linear", "C": 0.1}, SETTINGS:
        svm = fit(settings, X[:5000], y[:5000])
        lines.append([svm.kernel, len(svm.support_), *risk_and_error(rtbe.adapt(svm), X[5000:], y[5000:])])
    print_table("Complete rows of two normal classes", ["", "support vectors", "mean risk", "error"], lines)


if __name__ == "__main__":
    run(__doc__, methods, bands, ranking, blind_spots, overlapping)
