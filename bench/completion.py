"""`python -m bench.completion [PART ...]`: `complete` beside IterativeImputer; a raster beside its rows."""

import time
import timeit
import tracemalloc

import numpy as np
from sklearn.datasets import make_classification
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import rtbe

from .datasets import available, raw_split
from .harness import run
from .tables import print_table

TABLES = (
    *("digits", "cancer", "diabetes", "letter", "satimage", "spambase", "concrete", "pendigits", "magic"),
    *("page_blocks", "wall_robot", "phoneme", "yeast", "cmc", "abalone", "california", "cpu_act", "skab"),
)
N_LEARNED, N_TESTED, MISSING = 2000, 500, 0.3
RASTER = 2500, 4000, 6


def table(name):
    """The rows to learn from, their labels, and the rows to complete."""
    X, X_test, y, _ = raw_split(name)
    random = np.random.default_rng(0)
    learned, tested = random.permutation(len(X))[:N_LEARNED], random.permutation(len(X_test))[:N_TESTED]
    return X[learned].astype(float), y[learned], X_test[tested].astype(float)


def seconds_a_row(fill, rows):
    """Each row has a mask of its own."""
    passes = timeit.repeat(
        lambda: [fill(row[np.newaxis]) for row in rows], timer=time.process_time, number=1, repeat=3
    )
    return min(passes) / len(rows)


def compare(name, learns_holes):
    X, y, truth = table(name)
    random, scaler = np.random.default_rng(0), StandardScaler().fit(X)
    svm = SVC() if y.dtype.kind != "f" else SVR(C=y.std())
    source = make_pipeline(StandardScaler(), svm).fit(X, y)
    learned = np.where(random.random(X.shape) < MISSING * learns_holes, np.nan, X)
    holes = random.random(truth.shape) < MISSING
    rows, model = np.where(holes, np.nan, truth), rtbe.adapt(source).learn(learned)
    imputer, scaled = IterativeImputer(random_state=0).fit(scaler.transform(learned)), scaler.transform(rows)
    errors = [
        np.sqrt(np.mean((filled - scaler.transform(truth))[holes] ** 2))
        for filled in (scaler.transform(model.complete(rows)), imputer.transform(scaled), 0)
    ]
    ours, theirs = seconds_a_row(model.complete, rows), seconds_a_row(imputer.transform, scaled[:5])
    return [*errors, 1e6 * ours, 1e6 * theirs, theirs / ours]


def complete():
    names = available(TABLES)
    for learns_holes in False, True:
        figures = {name: compare(name, learns_holes) for name in names}
        each = list(figures.values())
        figures |= {"mean": np.mean(each, axis=0), "median": np.median(each, axis=0)}
        print_table(
            f"{MISSING:.0%} missing, learned from rows {'with' if learns_holes else 'without'} holes: "
            "the RMSE in standard deviations, and the CPU time for one row",
            ["table", "complete", "IterativeImputer", "mean fill", "our µs", "their µs", "times as fast"],
            [
                [name, *(f"{x:.3f}" for x in own[:3]), *(f"{x:,.0f}" for x in own[3:])]
                for name, own in figures.items()
            ],
        )


def raster():
    """A linear model is the quickest, so any cost of the layout shows most."""
    X, y = make_classification(4096, RASTER[-1], n_informative=4, n_classes=3, random_state=0)
    model = rtbe.adapt(make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y))
    pixels = np.resize(X.astype(np.float32), RASTER)
    pixels[: RASTER[0] // 10, :, 2] = np.nan
    bands = np.pad(np.moveaxis(pixels, -1, 0), ((0, 0), (0, 0), (0, 8)))
    layouts = {
        "flat rows": pixels.reshape(-1, RASTER[-1]),
        "raster": pixels,
        "window of a band-first raster": np.moveaxis(bands, 0, -1)[:, : RASTER[1]],
    }
    passes = [
        [
            timeit.timeit(lambda X=X: model.predict(X), timer=time.process_time, number=1)
            for X in layouts.values()
        ]
        for _ in range(3)
    ]
    lines = []
    for (name, X), seconds in zip(layouts.items(), np.min(passes, axis=0), strict=True):
        tracemalloc.start()
        labels = model.predict(X)
        lines.append(
            [name, f"{seconds:.2f}", f"{(tracemalloc.get_traced_memory()[1] - labels.nbytes) / 1e6:.0f}"]
        )
        tracemalloc.stop()
    print_table(
        f"predict on {labels.size:,} pixels of {RASTER[-1]} bands, which take {pixels.nbytes / 1e6:.0f} MB",
        ["layout", "CPU seconds", "MB besides the labels"],
        lines,
    )


if __name__ == "__main__":
    run(__doc__, complete, raster)
