"""Cases beyond the paper, for bench/reproduce.py."""

import os
import time

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import rtbe
from bench import datasets
from rtbe import evaluation

N_IMPOSTORS = 10_000  # in the training set


def fusion(run):
    """Two face and two finger matchers, fused by an SVM and tested on other people."""
    if not run.has("bssr1"):
        return
    arrays = datasets.read("bssr1")
    X, y, names = np.where(arrays["X"] == -1, np.nan, arrays["X"]), arrays["y"], arrays["feature_names"]
    is_known = np.random.default_rng(0).permutation(517) < 258
    sides = is_known[np.unique([arrays["row_subject"], arrays["col_subject"]], return_inverse=True)[1]]
    usable, test = sides.all(axis=0) & ~np.isnan(X).any(axis=1), ~sides.any(axis=0)
    impostors = np.random.default_rng(0).choice(np.flatnonzero(usable & (y == 0)), N_IMPOSTORS, replace=False)
    rows = np.concatenate([np.flatnonzero(usable & (y == 1)), impostors])
    train = X[rows], y[rows]
    source = run.fit(make_pipeline(StandardScaler(), SVC(C=10)), *train)

    groups = {name: i for i, name in enumerate(names)}
    for kind in ("face", "finger"):
        groups[f"both {kind} matchers"] = np.char.startswith(names, kind)
    task = X[test], y[test], {"all four": np.ones(4, bool), **evaluation.group_masks(source, groups)}
    plain = evaluation.sweep(source, *task, strategies=["mean", "rtbe", "conditional", "refit"], train=train)
    held = evaluation.sweep(
        rtbe.adapt(source, data=train, false_positive_rate=0.001),
        *task,
        strategies="conditional",
        mask_risk=False,
    )

    def rates(record):
        return f"{100 * record['false_accept_rate']:.3f} / {100 * record['false_reject_rate']:.1f}"

    run.table(
        f"Score fusion: false accepts / false rejects in percent, of {(y[test] == 0).sum():,} impostor and "
        f"{y[test].sum()} genuine comparisons",
        [
            {
                "matchers": name,
                **{strategy: rates(plain[name, strategy]) for strategy in plain.strategies},
                "conditional, rate held at 0.1%": rates(held[name, "conditional"]),
            }
            for name in plain.masks
        ],
    )


def hospitals(run):
    """A model from Cleveland on three other hospitals' patients, with the holes that they really have."""
    if not run.has("heart_disease"):
        return
    arrays = datasets.read("heart_disease")
    X, y, hospital = arrays["X"], arrays["y"], arrays["hospital_names"][arrays["hospital"]]
    X[(X == 0) & np.isin(arrays["feature_names"], ["chol", "trestbps"])] = np.nan  # 0 is "not measured"
    is_home = np.char.lower(hospital) == "cleveland"
    train = X[is_home], y[is_home]
    source = run.fit(make_pipeline(SimpleImputer(), StandardScaler(), SVC()), *train)

    records = []
    places = {name: hospital == name for name in np.unique(hospital[~is_home])} | {"all three": ~is_home}
    for name, rows in places.items():
        masks = {"real": np.ones(X.shape[1], bool)}
        strategies = ["rtbe", "conditional", "knn", "refit"]
        result = evaluation.sweep(source, X[rows], y[rows], masks, strategies=strategies, train=train)
        outcomes = result.outcomes("conditional")
        records.append(
            {
                "hospital": name,
                "rows": rows.sum(),
                "missing": f"{outcomes.fraction_missing.mean():.0%}",
                "own imputer": f"{100 * source.score(X[rows], y[rows]):.1f}",
                **{s: f"{100 * result['real', s]['accuracy']:.1f}" for s in strategies},
                "conditional's stated risk": f"{100 * outcomes.risk.mean():.1f}",
                "its error": f"{100 * outcomes.wrong.mean():.1f}",
            }
        )
    run.table("Across hospitals: accuracy in percent", records)


def report_time(run):
    X_train, X_test, y_train, y_test = datasets.split("digits")
    source, records = run.fit(SVC(C=10), X_train, y_train), []
    for name, options in (("test set only", {}), ("with train=", {"train": (X_train, y_train)})):
        start = time.perf_counter()
        evaluation.report(source, X_test, y_test, os.devnull, **options)
        records.append({"report for digits": name, "seconds": f"{time.perf_counter() - start:.1f}"})
    run.table("The time of a report", records)
