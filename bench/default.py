"""`python -m bench.default [PART ...]`: whether the default strategy does harm, and whether its risk is true.

The first run trains and retrains many SVMs, which takes some minutes; .bench_cache keeps those.
"""

import argparse
import tempfile
import time
import tracemalloc
from typing import NamedTuple

import numpy as np
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import rtbe
from rtbe import evaluation

from . import conditional_cases, default_faults
from .datasets import raw_split
from .default_cases import (
    ANOMALIES,
    CLASSES,
    CLASSIFIERS,
    SET_ASIDE,
    VALUES,
    masks,
    own_answers,
    retrained_answers,
    score,
    source,
    table,
)
from .tables import print_table


class Cell(NamedTuple):
    """One data set, source and family of masks. All is in points."""

    name: str
    kind: str
    family: str
    ours: float
    own: float  # the source with its own imputer
    retrained: float
    kept: float  # how much more often than that imputer it keeps the complete row's label
    risk: float
    error: float
    n_sure: int  # rows with a risk under 1%
    n_sure_wrong: int

    @property
    def place(self):
        return f"{self.name}, {self.kind}, {self.family}"


def cells(name, kind, options):
    data, families = table(name), masks(name)
    given = {"data": (data.X_train, data.y_train)} if options.data else {}
    model = rtbe.adapt(source(name, kind), strategy=options.strategy, **given)
    complete = own_answers(name, kind, np.ones((1, data.X.shape[1]), bool))
    for family, present in families.items():
        rows, y = data.under(present)
        (answers, risk), own = model.answer(rows), own_answers(name, kind, present)
        retrained = np.nan
        if kind == "C=10" and family in ("heavy", "top"):
            retrained = score(kind, y, retrained_answers(name, kind, present))
        wrong, sure, labels = answers != y, risk < 0.01, np.tile(complete, len(present))
        is_known = np.tile(
            ~np.isnan(data.X).any(axis=1), len(present)
        )  # a row with real holes has no such label
        yield Cell(
            *(name, kind, family, score(kind, y, answers), score(kind, y, own), retrained),
            100 * np.mean((1.0 * (answers == labels) - (own == labels))[is_known]),
            *(100 * risk.mean(), 100 * wrong.mean(), sure.sum(), wrong[sure].sum()),
        )


def mean_and_worst(found, measure, worst=min):
    if not found:
        return ""
    cell = worst(found, key=measure)
    return f"{np.mean([measure(c) for c in found]):.1f}; {measure(cell):.1f} ({cell.place})"


def summary(found):
    labels, values = [c for c in found if c.kind != "SVR"], [c for c in found if c.kind == "SVR"]
    n_sure, n_wrong = sum(c.n_sure for c in labels), sum(c.n_sure_wrong for c in labels)
    often_sure = [c for c in labels if c.n_sure >= 200]
    return [
        mean_and_worst(labels, lambda c: c.ours - c.own),
        mean_and_worst(values, lambda c: c.ours - c.own),
        f"{sum(c.ours < c.own - 2 for c in found)} of {len(found)}",
        mean_and_worst([c for c in labels if np.isfinite(c.retrained)], lambda c: c.ours - c.retrained),
        mean_and_worst([c for c in labels if c.family == "light"], lambda c: c.kept),
        mean_and_worst(labels, lambda c: abs(c.risk - c.error), max),
        f"{100 * n_wrong / max(n_sure, 1):.1f} of all;"
        + mean_and_worst(often_sure, lambda c: 100 * c.n_sure_wrong / c.n_sure, max).partition(";")[2],
    ]


def protocol(options):
    """The mean and the worst cell, on the data sets that the method was chosen on and on the others."""
    cases = [(name, kind) for name in CLASSES for kind in CLASSIFIERS] + [(name, "SVR") for name in VALUES]
    found = [cell for name, kind in cases if options.wants(name) for cell in cells(name, kind, options)]
    if options.cells:
        lines = [[c.place, *(f"{value:.1f}" for value in c[3:9])] for c in found]
        print_table("Cells", ["", *Cell._fields[3:9]], lines)
    measures = (
        "points above the source with its own imputer (target: -2 at worst)",
        "the same in R² x 100, for SVR (target: -2 at worst)",
        "cells more than 2 below it (target: none)",
        "points above retraining, `SVC(C=10)`, heavy and top masks (target: 0 on average)",
        "complete rows' labels kept under light masks, above that imputer (target: 0)",
        "gap between mean risk and error (target: 3 on average, 12 at worst)",
        "percent wrong of the rows with a risk under 1% (target: 2)",
    )
    columns = [summary([c for c in found if (c.name in SET_ASIDE) == aside]) for aside in (False, True)]
    print_table("Mean; worst cell", ["", "chosen on", "set aside"], zip(measures, *columns, strict=True))


def nine(options):
    lines = []
    for name in filter(options.wants, conditional_cases.NAMES):
        case = conditional_cases.case(name)
        model = rtbe.adapt(case.svm, strategy=options.strategy)
        rows, y = case.under(conditional_cases.random_masks(case.X.shape[1]))
        auroc, _, risk, error = conditional_cases.judge_risk(model, rows, y)
        lines.append([name, 100 * (1 - error), 100 * risk, auroc])
    lines.append(["**mean** (targets: 87.0, 0.86)", *np.mean([line[1:] for line in lines], axis=0)])
    cells = [[name, f"{right:.2f}", f"{risk:.1f}", f"{auroc:.3f}"] for name, right, risk, auroc in lines]
    print_table("The nine data sets of bench.conditional", ["", "right", "mean risk", "AUROC"], cells)


def overlapping(options):
    """Thousands of support vectors, most of them inside the margin: the hard case for the span estimate."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=10_000)
    X = rng.normal(size=(10_000, 50)) + 0.22 * y[:, np.newaxis]
    splits = {"two normal classes": (X[:5000], X[5000:], y[:5000], y[5000:]), "LFW": raw_split("lfw")}
    lines = []
    for name, (X_train, X, y_train, y) in splits.items():
        for svm in SVC(kernel="linear", C=0.1), SVC(C=10):
            model = rtbe.adapt(svm.fit(X_train, y_train), strategy=options.strategy)
            lines.append([f"{name}, {svm.kernel}", f"{len(svm.support_):,}"])
            for fraction in 0, 0.3:
                labels, risk = model.answer(default_faults.holed(X, fraction))
                lines[-1].append(f"{100 * risk.mean():.1f} / {100 * np.mean(labels != y):.1f}")
    print_table("Mean risk / error", ["", "support vectors", "complete rows", "30% missing"], lines)


def one_class(options):
    lines = []
    for name in filter(options.wants, ANOMALIES):
        data, svm = table(name), source(name, "one-class")
        models, ordinary = [rtbe.adapt(svm), rtbe.adapt(svm, strategy="rtbe")], data.y == 0
        rate = np.mean(svm.predict(data.X[ordinary]) < 0)
        for fraction in conditional_cases.FRACTIONS:
            present = conditional_cases.random_masks(data.X.shape[1], [fraction], 10)
            scores = [m.decision_function(data.under(present)[0]).reshape(len(present), -1) for m in models]
            ratios = np.mean(scores[0][:, ordinary] <= 0, axis=1) / rate
            found = [
                100 * np.mean(s[:, ~ordinary] < np.quantile(s[:, ordinary], rate, axis=1, keepdims=True))
                for s in scores
            ]
            spread = f"{ratios.mean():.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
            lines.append([name, f"{fraction:.0%}", spread, *(f"{value:.1f}" for value in found)])
    print_table(
        "One-class: alarms on ordinary rows over those on complete ones, and anomalies found at that rate",
        ["", "missing", "alarms, over ten masks (target: 0.5 to 2)", "found", 'found by `"rtbe"`'],
        lines,
    )


def cost(options):
    svm, started = conditional_cases.case("usps").svm, time.process_time()
    rtbe.adapt(svm)
    lines = [["USPS (target: 2 s)", f"{time.process_time() - started:.2f}", ""]]
    for width in 1000, 10_000:
        svm = SVC().fit(*make_classification(300, width, random_state=0))
        tracemalloc.start()
        started = time.process_time()
        rtbe.adapt(svm)
        seconds, peak = time.process_time() - started, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        lines.append([f"300 rows of {width:,} features", f"{seconds:.2f}", f"{peak / 1e6:.0f}"])
    print_table("`adapt`", ["", "CPU seconds", "peak MB"], lines)


def report(options):
    X_train, X, y_train, y, _ = default_faults.real_holes("support2")
    svm = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), SVC(C=10)).fit(X_train, y_train)
    lines = []
    for title, train in ("without `train`", None), ("with `train`", (X_train, y_train)):
        with tempfile.TemporaryDirectory() as folder:
            started = time.process_time()
            evaluation.report(svm, X, y, f"{folder}/report.html", train=train)
            lines.append([title, f"{time.process_time() - started:.0f}"])
    print_table("The report on 1,500 rows of support2 (target: 30 s)", ["", "CPU seconds"], lines)


def faults(options):
    default_faults.main()


def fusion(options):
    from . import jobs

    jobs.fusion()


PARTS = {
    part.__name__: part for part in (protocol, nine, overlapping, faults, one_class, fusion, cost, report)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--cells", action="store_true", help="print every cell")
    parser.add_argument("--blind", action="store_true", help="leave out the data sets that are set aside")
    parser.add_argument("--data", action="store_true", help="give the protocol's models their training rows")
    parser.add_argument("--strategy", default="auto")
    options = parser.parse_args()
    options.wants = lambda name: not (options.blind and name in SET_ASIDE)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    with threadpool_limits(1):
        for name in options.parts or PARTS:
            PARTS[name](options)


if __name__ == "__main__":
    main()
