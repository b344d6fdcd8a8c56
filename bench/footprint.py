"""`python -m bench.footprint`: memory, and what float32 changes."""

import time
import tracemalloc
from dataclasses import replace

import numpy as np
from sklearn.svm import SVC

import rtbe
from rtbe.sources.estimators import read_estimator

from .datasets import split
from .speed_cases import DATA, mask, problem
from .tables import print_table

N_VECTORS = 12_000


def peak_megabytes(call):
    """Every buffer of the compiled code is a NumPy array, so tracemalloc sees them all."""
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1] - getattr(result, "nbytes", 0)
    tracemalloc.stop()
    return f"{peak / 1e6:.1f}"


def mnist_sized_machine():
    """MNIST rows with random weights: memory and time do not depend on the weights, and fitting is slow."""
    X, _, y, _ = split("mnist", N_VECTORS)
    order = np.argsort(y)
    return replace(
        read_estimator(SVC().fit(X[:300], y[:300]))[0],
        support_vectors=X[order],
        support_classes=y[order],
        segment_sizes=np.bincount(y),
        weights=np.random.default_rng(0).normal(size=(9, len(y))),
    )


def memory():
    svm, _, _, X = problem("digits")
    rows = []
    for count in 10_000, 100_000, 1_000_000:
        batch = np.resize(np.where(mask(64), X, np.nan).astype(np.float32), (count, 64))
        model = rtbe.adapt(svm, strategy="rtbe")
        rows.append(
            [f"`predict`, {count:,} rows of digits", peak_megabytes(lambda m=model, b=batch: m.predict(b))]
        )
    model, start = rtbe.adapt(mnist_sized_machine(), strategy="rtbe"), time.perf_counter()
    peak = peak_megabytes(lambda: model.for_mask(mask(784)))
    seconds, matrix = time.perf_counter() - start, 8e-6 * N_VECTORS**2
    rows.append(
        [
            f"a new mask, {N_VECTORS:,} x 784 ({seconds:.1f} s; the kernel matrix would be {matrix:,.0f} MB)",
            peak,
        ]
    )
    print_table("Memory beyond the model, the input and the output", ["", "peak MB"], rows)


def float32():
    rows = []
    for name in DATA:
        svm, _, _, X = problem(name)
        X = np.vstack([X, *(np.where(mask(X.shape[1], seed), X, np.nan) for seed in range(20))])
        labels = [
            rtbe.adapt(svm, strategy="rtbe", dtype=dtype).predict(X) for dtype in ("float64", "float32")
        ]
        rows.append([name, f"{len(X):,}", str((labels[0] != labels[1]).sum())])
    print_table(
        "Labels that float32 changes, on complete rows and under 20 masks", ["", "rows", "changed"], rows
    )


if __name__ == "__main__":
    memory()
    float32()
