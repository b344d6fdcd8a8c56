"""`python -m bench.conditional [PART ...]`: the tables of docs/conditional.md and docs/risk.md.

The first run retrains an SVM for every mask, which takes some minutes; .bench_cache keeps those.
"""

import argparse
import time
import tracemalloc

import numpy as np
from sklearn.datasets import make_classification
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import rtbe

from . import conditional_risk, datasets
from .conditional_cases import KERNELS, NAMES, Case, case, fit, knn_imputed, random_masks, retrained_labels
from .tables import print_table

COLUMNS = ["mean fill", "rtbe", "KNNImputer", "conditional", "with `data=`", "retrained"]


def accuracies(name, kernel, masks):
    """In the order of COLUMNS."""
    svm, X_train, X, y_train, _ = tried = case(name, kernel)
    rows, _ = tried.under(masks)
    labels = [
        svm.predict(np.where(np.isnan(rows), X_train.mean(axis=0), rows)),
        rtbe.adapt(svm, strategy="rtbe").predict(rows),
        svm.predict(knn_imputed(X_train, rows)),
        rtbe.adapt(svm).predict(rows),
        rtbe.adapt(svm, data=(X_train, y_train)).predict(rows),
        retrained_labels(KERNELS[kernel], X_train, y_train, X, masks),
    ]
    return [tried.accuracy(found) for found in labels]


def print_accuracies(title, names, table):
    """Returns the columns' means."""
    rows = zip([*names, "**mean**"], [*table, table.mean(axis=0)], strict=True)
    print_table(title, ["", *COLUMNS], [[name, *(f"{value:.1f}" for value in row)] for name, row in rows])
    return table.mean(axis=0)


def accuracy():
    for kernel in KERNELS:
        table = np.array([accuracies(name, kernel, random_masks(case(name).X.shape[1])) for name in NAMES])
        _, _, knn, ours, with_data, retrained = print_accuracies(f"Random masks, {kernel}", NAMES, table)
        leads = table[:, 3] - table[:, :2].max(axis=1)
        print(
            f"\nAgainst retraining: {ours - retrained:+.2f}, with data "
            f"{with_data - retrained:+.2f}. Against KNNImputer: {ours - knn:+.2f}.\n"
            f"Least lead over rtbe and mean fill: {leads.min():+.2f} on {NAMES[leads.argmin()]}."
        )


def bands():
    band = datasets.read("satimage")["feature_group"]
    for kernel in KERNELS:
        table = np.array([accuracies("satimage", kernel, [band != dead]) for dead in range(4)])
        *_, ours, with_data, retrained = print_accuracies(
            f"A dead band of satimage, {kernel}", range(4), table
        )
        print(f"\nAgainst retraining: {ours - retrained:+.2f}, with data {with_data - retrained:+.2f}.")


def mnist():
    X_train, X, y_train, y = datasets.split("mnist")
    train, test = np.isin(y_train, (5, 6)), np.isin(y, (5, 6))
    X_train, X, y_train, y = X_train[train], X[test], y_train[train], y[test]
    patches = np.ones((10, 28, 28), bool)
    for patch, (top, left) in zip(patches, np.random.default_rng(0).integers(15, size=(10, 2)), strict=True):
        patch[top : top + 14, left : left + 14] = False
    centre = np.pad(np.zeros((14, 14), bool), 7, constant_values=True)
    masks = {
        "a 14 x 14 patch": patches.reshape(10, -1),
        "the central patch": centre.reshape(1, -1),
        "90% of the pixels": random_masks(784, [0.9], 10),
    }
    rows = []
    for kernel, settings in KERNELS.items():
        tried = Case(fit(settings, X_train, y_train), X_train, X, y_train, y)
        options = {"strategy": "rtbe"}, {}, {"data": (X_train, y_train)}
        models = [rtbe.adapt(tried.svm, **chosen) for chosen in options]
        for missing, some in masks.items():
            found = [[tried.accuracy(model.predict(tried.under([m])[0])) for m in some] for model in models]
            rows.append([kernel, missing, *(f"{np.mean(a):.1f} ({min(a):.1f})" for a in found)])
    header = ["kernel", "missing", "rtbe", "conditional", "with `data=`"]
    print_table("MNIST 5 against 6: mean accuracy over the masks (and the worst)", header, rows)


def microseconds(call, rows):
    """The mean over `rows`."""
    start = time.perf_counter()
    for row in rows:
        call(row)
    return 1e6 * (time.perf_counter() - start) / len(rows)


def width():
    rows = []
    for n_features in 1000, 10_000:
        X, y = make_classification(300, n_features, n_informative=20, random_state=0)
        svm, holed = SVC().fit(X, y), np.where(random_masks(n_features, [0.3], 20), X[:20], np.nan)
        start = time.perf_counter()
        model = rtbe.adapt(svm)
        adapting, deciding = time.perf_counter() - start, microseconds(model.decide, holed)
        tracemalloc.start()
        rtbe.adapt(svm)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        sizes = f"{svm.support_vectors_.nbytes / 1e6:.1f}", f"{peak / 1e6:.0f}"
        rows.append([f"{n_features:,}", *sizes, f"{adapting:.2f}", f"{deciding / 1000:.2f}"])
    header = ["features", "support vectors, MB", "peak of `adapt`, MB", "`adapt`, s", "a new mask, ms"]
    print_table("Ten times the features", header, rows)


def main():
    parts = {part.__name__: part for part in (accuracy, bands, mnist, *conditional_risk.PARTS, width)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"some of {', '.join(parts)}; by default all"
    )
    chosen = parser.parse_args().parts or parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    with threadpool_limits(1):
        for name in chosen:
            parts[name]()


if __name__ == "__main__":
    main()
