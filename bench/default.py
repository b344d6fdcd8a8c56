"""`python -m bench.default [PART ...]`: what bench.gate does not measure of the default strategy."""

import argparse
import tempfile
import time
import tracemalloc

import numpy as np
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import rtbe
from rtbe import evaluation

from . import conditional_cases, datasets, protocol
from .datasets import raw_split
from .tables import print_table


def holed(X, fraction):
    return np.where(np.random.default_rng(0).random(X.shape) < fraction, np.nan, X)


def overlapping():
    """Thousands of support vectors, most of them inside the margin: the hard case for the span estimate."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=10_000)
    X = rng.normal(size=(10_000, 50)) + 0.22 * y[:, np.newaxis]
    splits = {"two normal classes": (X[:5000], X[5000:], y[:5000], y[5000:]), "LFW": raw_split("lfw")}
    lines = []
    for name, (X_train, X, y_train, y) in splits.items():
        for svm in SVC(kernel="linear", C=0.1), SVC(C=10):
            model = rtbe.adapt(svm.fit(X_train, y_train))
            lines.append([f"{name}, {svm.kernel}", f"{len(svm.support_):,}"])
            for fraction in 0, 0.3:
                labels, risk = model.answer(holed(X, fraction))
                lines[-1].append(f"{100 * risk.mean():.1f} / {100 * np.mean(labels != y):.1f}")
    print_table("Mean risk / error", ["", "support vectors", "complete rows", "30% missing"], lines)


def one_class():
    lines = []
    for name in "odds_cardio", "odds_mammography":
        data, svm, *_, complete = protocol.case("OneClassSVM", name)
        models, ordinary = [rtbe.adapt(svm), rtbe.adapt(svm, strategy="rtbe")], data.y > 0
        rate = np.mean(complete[ordinary] < 0)
        for fraction in conditional_cases.FRACTIONS:
            present = conditional_cases.random_masks(data.X.shape[1], [fraction], 10)
            scores = [m.decision_function(data.under(present)[0]).reshape(len(present), -1) for m in models]
            found = [
                100 * np.mean(s[:, ~ordinary] < np.quantile(s[:, ordinary], rate, axis=1, keepdims=True))
                for s in scores
            ]
            lines.append([name, f"{fraction:.0%}", *(f"{value:.1f}" for value in found)])
    print_table(
        "One-class: percent of anomalies found, at the complete rows' rate of false alarms",
        ["", "missing", "default", '`"rtbe"`'],
        lines,
    )


def cost():
    svm, started = conditional_cases.case("usps").svm, time.process_time()
    rtbe.adapt(svm)
    lines = [["USPS", f"{time.process_time() - started:.2f}", ""]]
    for width in 1000, 10_000:
        svm = SVC().fit(*make_classification(300, width, random_state=0))
        tracemalloc.start()
        started = time.process_time()
        rtbe.adapt(svm)
        seconds, peak = time.process_time() - started, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        lines.append([f"300 rows of {width:,} features", f"{seconds:.2f}", f"{peak / 1e6:.0f}"])
    print_table("`adapt`", ["", "CPU seconds", "peak MB"], lines)


def report():
    arrays = datasets.read("tables/support2")
    X_train, X, y_train, y = train_test_split(
        arrays["X"].astype(float), arrays["y"], train_size=2200, test_size=1500, random_state=0
    )
    svm = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), SVC(C=10)).fit(X_train, y_train)
    lines = []
    for title, train in ("without `train`", None), ("with `train`", (X_train, y_train)):
        with tempfile.TemporaryDirectory() as folder:
            started = time.process_time()
            evaluation.report(svm, X, y, f"{folder}/report.html", train=train)
            lines.append([title, f"{time.process_time() - started:.0f}"])
    print_table("The report on 1,500 rows of support2", ["", "CPU seconds"], lines)


PARTS = {part.__name__: part for part in (overlapping, one_class, cost, report)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    with threadpool_limits(1):
        for name in options.parts or PARTS:
            PARTS[name]()


if __name__ == "__main__":
    main()
