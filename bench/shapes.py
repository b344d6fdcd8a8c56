"""`python -m bench.shapes [PART ...]`: PCA, linear models, ensembles and sparse SVMs."""

import argparse
import json
import subprocess
import sys
import time
import timeit
import warnings
from collections import Counter

import numpy as np
import scipy.sparse
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import rtbe

from . import datasets, shape_cases
from .conditional_cases import NAMES, random_masks, remember
from .protocol import KINDS
from .tables import print_table


def shapes(options):
    needs, wrong = Counter(), []
    for shape in shape_cases.EVERY_SHAPE:
        source = shape_cases.fit(shape.steps, shape.task)
        try:
            model, needed = shape_cases.adapted(source, shape.task)
        except ValueError:
            needs["refused"] += 1
            continue
        needs[needed] += 1
        if any(shape_cases.differences(model, source, shape_cases.halves(shape.task)[1][0])):
            wrong.append(shape.steps)
    lines = [
        ["work from the model alone, through a saved file", needs[shape_cases.ALONE]],
        ["need only `data=`", needs[shape_cases.DATA]],
        ["refused", needs["refused"]],
        ["differ from the source on complete rows", "; ".join(wrong) or "none"],
    ]
    print_table(f"{len(shape_cases.EVERY_SHAPE)} shapes", ["", ""], lines)


def pca_pipeline():
    return make_pipeline(SimpleImputer(), StandardScaler(), PCA(0.95), SVC(C=10))


@remember
def _fitted(pipeline, X, y):
    return clone(pipeline).fit(X, y)


@remember
def _retrained(pipeline, X_train, y_train, X, masks):
    return np.concatenate([clone(pipeline).fit(X_train[:, m], y_train).predict(X[:, m]) for m in masks])


@remember
def _predicted(pipeline, X, y, rows):
    return _fitted(pipeline, X, y).predict(rows)


def pca(options):
    lines = []
    for name in filter(options.wants, NAMES):
        X_train, X, y_train, y = datasets.split(name, max_train=options.rows, max_test=600)
        masks, pipeline = random_masks(X.shape[1]), pca_pipeline()
        rows = np.concatenate([np.where(mask, X, np.nan) for mask in masks])
        labels, risks = rtbe.adapt(_fitted(pipeline, X_train, y_train)).answer(rows)
        others = (
            _predicted(pipeline, X_train, y_train, rows),
            _retrained(pipeline, X_train, y_train, X, masks),
        )
        own, retrained, ours = (100 * np.mean(one == np.tile(y, len(masks))) for one in (*others, labels))
        lines.append([name, own, retrained, ours, ours - retrained, 100 * risks.mean()])
    lines.append(["**mean**", *np.mean([line[1:] for line in lines], axis=0)])
    print_table(
        "`StandardScaler(), PCA(0.95), SVC(C=10)` with 30 to 70% missing and no data, in percent right",
        ["", "its own imputer", "retrained", "rtbe", "above retraining", "mean risk"],
        [[name, *(f"{value:.1f}" for value in values)] for name, *values in lines],
    )


def speed(options):
    lines = []
    for name in ("cancer", "digits"):
        X_train, X, y_train, _ = datasets.raw_split(name)
        row = np.where(random_masks(X.shape[1], [0.3], 1)[0], X[0], np.nan)
        for kind in ("PCA, SVC", "LinearSVC"):
            source = make_pipeline(SimpleImputer(), StandardScaler(), clone(KINDS[kind].estimator)).fit(
                X_train, y_train
            )
            calls = (source.predict, row[np.newaxis], 2), (rtbe.adapt(source).predict_one, row, 50)
            theirs, ours = (
                1e6 * min(timeit.repeat(lambda f=f, x=x: f(x), number=n, repeat=200)) / n for f, x, n in calls
            )
            lines.append([f"{name}: {kind}", f"{theirs:.0f}", f"{ours:.1f}", f"{theirs / ours:.0f}x"])
    print_table("One row under a seen mask, in µs", ["", "pipeline", "`predict_one`", "ratio"], lines)


def wide_svm(n_features=10**6, n_rows=5000, n_values=100):
    """An SVM of which every row is a support vector, and a few rows for it."""
    rng = np.random.default_rng(0)
    entries = np.repeat(np.arange(n_rows), n_values), rng.integers(n_features, size=n_rows * n_values)
    entries = tuple(part.astype(np.int32) for part in entries)
    X = scipy.sparse.csr_matrix((rng.random(n_rows * n_values) / 5, entries), (n_rows, n_features))
    return _fitted(SVC(kernel="rbf", gamma=1.0), X, np.arange(n_rows) % 2), X[:20]


def measure_million():
    """In a process of its own, so that the peak is that of Python, the source and this."""
    import resource

    svm, X = wide_svm()
    started = time.process_time()
    model = rtbe.adapt(svm)
    seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    assert np.allclose(model.decision_function(X), svm.decision_function(X))
    row = X[0].toarray()[0]
    row[::10] = np.nan
    each = min(timeit.repeat(lambda: model.predict_one(row), number=1, repeat=3))
    print(json.dumps([len(svm.support_), seconds, peak, 1000 * each]))


def million(options):
    for code in "wide_svm()", "measure_million()":  # the first trains it
        output = subprocess.check_output([sys.executable, "-c", f"from bench.shapes import *; {code}"])
    count, seconds, peak, each = json.loads(output)
    print_table(
        f"A million features, {count:,} support vectors, 100 values each",
        ["`adapt`", "the process's peak", "a row with holes"],
        [[f"{seconds:.1f} s", f"{peak:.0f} MB", f"{each:.0f} ms"]],
    )


PARTS = {part.__name__: part for part in (shapes, pca, speed, million)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--only", nargs="+", help="data sets")
    parser.add_argument("--rows", type=int, default=4000, help="the most training rows in the part pca")
    options = parser.parse_args()
    options.wants = lambda name: not options.only or name in options.only
    warnings.simplefilter("ignore")  # about convergence and small classes
    with threadpool_limits(1):
        for part in options.parts or PARTS:
            PARTS[part](options)


if __name__ == "__main__":
    main()
