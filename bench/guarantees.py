"""`python -m bench.guarantees [PART ...]`: the tables of docs/guarantees.md and docs/explanations.md.

Each table's model is fitted once. Each split then draws its held-out and its test rows from the rest.
"""

from functools import cache

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.evaluation import reliability_curve, risk_threshold

from . import datasets, protocol
from .harness import remember, run
from .tables import print_table

CLASSES = ("pendigits", "splice", "page_blocks", "credit_g", "magic", "wall_robot", "yeast", "cells")
CLASSES += ("hypothyroid", "support2", "weather_aus")
VALUES, ANOMALIES = ("abalone", "california", "ames"), ("odds_cardio", "odds_mammography")
N_SPLITS, N_HELD_OUT, N_TEST, N_HOLED_TEST = 30, 500, 1500, 100
FRACTIONS = (0, 0.3, 0.8)
LAB_TESTS = ("TSH", "T3", "TT4", "T4U")


def at_hand(*names):
    return datasets.available(names, otherwise=["digits"])


@remember
def fit(svm, data):
    return protocol.pipeline(svm, data).fit(data.X_train, data.y_train)


@cache
def table(name):
    """A pipeline with an imputer, and the rows and labels that it was not fitted on."""
    arrays = datasets.read(name)
    X, y = arrays["X"].astype(float), arrays["y"]
    y = (y - y.mean()) / y.std() if name in VALUES else y
    X, y = (X[y == 0], y[y == 0]) if name in ANOMALIES else (X, y)
    n_train = min(1000, (len(y) - N_HELD_OUT) // 2)
    X_train, X, y_train, y = train_test_split(
        X, y, train_size=n_train, stratify=None if name in VALUES else y, random_state=0
    )
    svm = SVR() if name in VALUES else OneClassSVM(nu=0.05) if name in ANOMALIES else SVC(C=10)
    return fit(svm, protocol.Table(X_train, X, y_train, y, arrays["categorical"], None, None)), X, y


def splits(name, n_test=N_TEST):
    """Held-out rows and labels, test rows and labels, and a generator for the masks."""
    _, X, y = table(name)
    for seed in range(N_SPLITS):
        rng = np.random.default_rng(seed)
        held, test = np.split(rng.permutation(len(y))[: N_HELD_OUT + n_test], [N_HELD_OUT])
        yield X[held], y[held], X[test], y[test], rng


def mask(X, fraction, rng):
    return rng.permutation(X.shape[1]) >= round(fraction * X.shape[1])


def under(X, y, fraction, rng, count):
    """Test rows with one random mask added to the holes that they have. Those make each row dearer."""
    count = min(count, N_HOLED_TEST) if has_real_holes(X) else count
    chosen = rng.permutation(len(y))[:count]
    return np.where(mask(X, fraction, rng), X[chosen], np.nan), y[chosen]


def has_real_holes(X):
    return np.isnan(X).any(axis=1).mean() > 0.05


def coverage_and_size(found, y, classes):
    if classes is None:
        return np.mean((found[:, 0] <= y) & (y <= found[:, 1])), np.mean(found[:, 1] - found[:, 0])
    return found[np.arange(len(y)), classes.searchsorted(y)].mean(), found.sum(axis=1).mean()


@remember
def mapie_answers(name, X_held, y_held, rows):
    """Split conformal on the pipeline with its imputer. Its probabilities come from 300 of the rows."""
    from mapie.classification import SplitConformalClassifier
    from mapie.regression import SplitConformalRegressor

    source, X, y = table(name)
    if name in VALUES:
        mapie = SplitConformalRegressor(source, confidence_level=0.9).conformalize(X_held, y_held)
        return mapie.predict_interval(rows)[1][..., 0]
    firsts = np.unique(y, return_index=True)[1]  # it needs a row of every class
    soft = CalibratedClassifierCV(FrozenEstimator(source), cv=[([0], np.arange(300 + len(firsts)))])
    soft.fit(np.vstack([X[:300], X[firsts]]), np.r_[y[:300], y[firsts]])
    mapie = SplitConformalClassifier(soft, confidence_level=0.9).conformalize(X_held, y_held)
    return mapie.predict_set(rows)[1][..., 0]


def coverage():
    lines = []
    for name in at_hand(*CLASSES, *VALUES):
        model = rtbe.adapt(table(name)[0])
        classes, found = getattr(model, "classes_", None), {}
        for X_held, y_held, X, y, rng in splits(name):
            calibrated = model.calibrate(X_held, y_held)
            cases = {f"{fraction:.0%}": under(X, y, fraction, rng, 500) for fraction in FRACTIONS}
            peer = mapie_answers(name, X_held, y_held, np.vstack([rows for rows, _ in cases.values()]))
            for key, (rows, truth) in cases.items():
                ours = (calibrated.predict_interval if classes is None else calibrated.predict_set)(rows)
                theirs, peer = np.split(peer, [len(rows)])
                right = np.nan if classes is None else np.mean(model.predict(rows) == truth)
                found.setdefault(key, []).append(
                    [
                        right,
                        *coverage_and_size(ours, truth, classes),
                        *coverage_and_size(theirs, truth, classes),
                    ]
                )
        name += " (real holes)" * bool(has_real_holes(X))
        lines += [
            [name, key, *(f"{v:.3f}" for v in np.mean(values, axis=0))] for key, values in found.items()
        ]
    print_table(
        "Coverage at 0.9, and the mean size",
        ["", "missing", "label right", "coverage", "size", "MAPIE's coverage", "its size"],
        lines,
    )


def calibration_error(wrong, risk):
    stated, observed, counts = reliability_curve(wrong, risk)
    return np.average(abs(stated - observed), weights=counts)


def calibration():
    """Of each split's three masks together, and of all splits. Chance alone gives a true risk some error."""
    errors, names = [], at_hand(*CLASSES)
    for name in names:
        model, found, pooled = rtbe.adapt(table(name)[0]), [], []
        for X_held, y_held, X, y, rng in splits(name):
            cases = [under(X, y, fraction, rng, N_TEST) for fraction in FRACTIONS]
            rows, truth = map(np.concatenate, zip(*cases, strict=True))
            (labels, before), after = model.answer(rows), model.calibrate(X_held, y_held).risk(rows)
            pooled.append((labels != truth, before, after))
            by_chance = rng.random(len(after)) < after
            found.append([calibration_error(wrong, after) for wrong in (labels != truth, by_chance)])
        wrong, *risks = map(np.concatenate, zip(*pooled, strict=True))
        errors.append([*(calibration_error(wrong, risk) for risk in risks), *np.mean(found, axis=0)])
    rows = zip([*names, "**mean**"], [*errors, np.mean(errors, axis=0)], strict=True)
    print_table(
        "Calibration error",
        ["", "all splits, before", "after", "one split, after", "of a true risk"],
        [[name, *(f"{v:.3f}" for v in values)] for name, values in rows],
    )


def limits():
    """The true rate is that of up to 3,000 other rows. Only rows that have no hole outside the mask count."""
    lines = []
    for name in at_hand(*CLASSES):
        model, cells = rtbe.adapt(table(name)[0]), []
        for fraction, rate in (0, 0.05), (0.3, 0.05), (0.3, 0.15):
            found = []
            for X_held, y_held, X, y, rng in splits(name, 2 * N_TEST):
                present = mask(X, fraction, rng)
                own, fits = (~np.isnan(part[:, present]).any(axis=1) for part in (X_held, X))
                calibrated = model.calibrate(X_held[own], y_held[own])
                rows, held = np.where(present, X[fits], np.nan), np.where(present, X_held[own], np.nan)
                (labels, risks), (own_labels, own_risks) = calibrated.answer(rows), calibrated.answer(held)
                plain = risk_threshold(own_labels != y_held[own], own_risks, rate).threshold
                kept = [risks <= limit for limit in (calibrated.risk_limit(rate, present=present), plain)]
                exceeded = [(labels != y[fits])[k].sum() > rate * k.sum() for k in kept]
                found.append([exceeded[0], kept[0].mean(), exceeded[1]])
            cells.append("{:.0%} / {:.0%} ({:.0%})".format(*np.mean(found, axis=0)))
        lines.append([name, *cells])
    print_table(
        "Splits over the rate / rows answered (splits over it with no confidence)",
        ["", "5%, complete", "5%, 30% missing", "15%, 30% missing"],
        lines,
    )


def shifted(n_rows, shift, seed, every=2):
    y = (np.arange(n_rows) % every == 0).astype(int)
    return np.random.default_rng(seed).normal(size=(n_rows, len(shift))) + y[:, np.newaxis] * shift, y


def rate_cases():
    """A name, and for each split a source, its data, and ordinary rows."""
    wide, narrow = np.random.default_rng(9).normal(size=200) * 0.2, np.array([3, 2, 1.0])
    svm, (X, y) = SVC().fit(*shifted(400, wide, 0)), shifted(6000, wide, 2)
    rows = np.where(np.arange(200) < 100, np.nan, X[y == 0])
    yield "240 rows of 200 features", [(svm, shifted(240, wide, 10 + s), rows) for s in range(N_SPLITS)]
    svm, (X, y), cases = SVC().fit(*shifted(600, narrow, 0, 7)), shifted(20000, narrow, 2), []
    for seed in range(N_SPLITS):
        data, labels = shifted(8000, narrow, 10 + seed, 7)
        data[np.random.default_rng(seed).random(data.shape) < 0.5] = np.nan
        cases.append((svm, (data, labels), X[y == 0]))
    yield "half of data missing", cases
    for name in datasets.available(ANOMALIES, otherwise=()):
        for fraction in 0, 0.3, 0.7:
            yield (
                f"{name}, {fraction:.0%} missing",
                [
                    (table(name)[0], (X_held, None), np.where(mask(X, fraction, rng), X, np.nan))
                    for X_held, _, X, _, rng in splits(name)
                ],
            )


def rates():
    lines = []
    for name, cases in rate_cases():
        alarm = 1 if hasattr(cases[0][0], "classes_") else -1
        found = [
            np.mean(
                [
                    np.mean(rtbe.adapt(s, data=d, false_positive_rate=r).predict(X) == alarm)
                    for s, d, X in cases
                ]
            )
            for r in (0.05, 0.01)
        ]
        lines.append([name, *(f"{100 * rate:.2f}" for rate in found)])
    print_table("False positives in percent", ["", "5% asked", "1% asked"], lines)


def novelty():
    """An SVM on standardised numbers, with no data, is given them as they are published."""
    lines = []
    for name in at_hand(*CLASSES, *VALUES):
        arrays = datasets.read(name)
        X, y = arrays["X"][:, ~arrays["categorical"]].astype(float), arrays["y"]
        if not X.size:
            continue
        X = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
        X_train, X, y_train, _ = train_test_split(X, y, train_size=min(1000, len(y) // 2), random_state=0)
        scaler, X = StandardScaler().fit(X_train), X[:N_TEST]
        svm, y_train = (SVR(), y_train / y_train.std()) if name in VALUES else (SVC(C=10), y_train)
        model = rtbe.adapt(svm.fit(scaler.transform(X_train), y_train))
        holes = np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, 1)
        cases = [rows * mask for rows in (scaler.transform(X), X) for mask in (1, holes)]
        lines.append([name, *(f"{100 * np.mean(model.novelty(rows) > 0.99):.1f}" for rows in cases)])
    print_table(
        "Percent of rows with a novelty above 0.99",
        ["", "ordinary", "with 30% missing", "unscaled", "with 30% missing"],
        lines,
    )


def ranges():
    found = {}
    for name in at_hand(*CLASSES, *VALUES):
        (source, X, _), is_number = table(name), ~datasets.read(name)["categorical"]
        model, rng, held = rtbe.adapt(source), np.random.default_rng(0), []
        for row in X[:60] if is_number.any() else ():
            hidden = rng.random(len(row)) < 0.3
            guesses = model.explain(np.where(hidden, np.nan, row)).guesses
            for i in np.flatnonzero(hidden & is_number & ~np.isnan(row)):
                slack = 1e-6 * abs(row[i]) + 1e-9
                held += [guesses[i].low - slack <= row[i] <= guesses[i].high + slack] if i in guesses else []
        found |= {name: 100 * np.mean(held)} if held else {}
    found["**mean**"] = np.mean(list(found.values()))
    print_table(
        "Percent of hidden numbers inside their 90% range",
        ["", "inside"],
        [[name, f"{share:.1f}"] for name, share in found.items()],
    )


def costs():
    """A test that the patient never had is paid for, and stays missing."""
    arrays, (source, X, y) = datasets.read("hypothyroid"), table("hypothyroid")
    labs = np.flatnonzero(np.isin(arrays["feature_names"], LAB_TESTS)).tolist()
    prices, X, y = dict(enumerate(arrays["cost"].tolist())), X[:N_TEST], y[:N_TEST]
    model, lines = rtbe.adapt(source, costs={i: prices[i] for i in labs}), []
    start = np.where(np.isin(np.arange(X.shape[1]), labs), np.nan, X)
    for name, rows, price in ("no tests", start, 0), ("all four", X, sum(prices[i] for i in labs)):
        lines.append([name, f"{100 * np.mean(model.predict(rows) == y):.1f}", f"{price:.1f}"])
    for error_cost in None, 500:
        rows, paid = start.copy(), 0
        for row, whole in zip(rows, X, strict=True):
            left = set(labs)
            while wanted := [i for i in model.next_features(row, error_cost=error_cost) if i in left]:
                left.remove(wanted[0])
                row[wanted[0]], paid = whole[wanted[0]], paid + prices[wanted[0]]
        name = "`next_features`" + (f", `error_cost={error_cost}`" if error_cost else "")
        lines.append([name, f"{100 * np.mean(model.predict(rows) == y):.1f}", f"{paid / len(X):.1f}"])
    print_table("Hypothyroid", ["", "right", "price"], lines)


def broken_conditions():
    """On magic, whose ninth column tells most."""
    model, found = rtbe.adapt(table("magic")[0]), {}
    for X_held, y_held, X, y, rng in splits("magic"):
        calibrated, lost = model.calibrate(X_held, y_held), np.where(np.arange(X.shape[1]) == 8, np.nan, X)
        low, rare = X[:, 8] < np.median(X[:, 8]), np.flatnonzero((y == 1) | (rng.random(len(y)) < 0.1))
        limit = calibrated.risk_limit(0.15, present=np.ones(X.shape[1], bool))
        for name, (rows, truth) in {
            "rows like the held-out ones": (X, y),
            "the best column missing at random": (lost, y),
            "that column missing only where it is high": (lost[~low], y[~low]),
            "the rarer class becomes the commoner": (X[rare], y[rare]),
            "every reading drifts by half its spread": (X - 0.5 * X.std(axis=0), y),
        }.items():
            labels, risks = calibrated.answer(rows)
            wrong, kept = labels != truth, risks <= limit
            covered = coverage_and_size(calibrated.predict_set(rows), truth, model.classes_)[0]
            found.setdefault(name, []).append(
                [covered, risks.mean(), wrong.mean(), wrong[kept].sum(), kept.sum()]
            )
    means = {name: np.mean(values, axis=0) for name, values in found.items()}
    print_table(
        "When the conditions fail, in percent",
        ["", "coverage at 90", "mean risk", "error", "error under the complete rows' limit for 15"],
        [[name, *(f"{100 * v:.1f}" for v in (*m[:3], m[3] / m[4]))] for name, m in means.items()],
    )


if __name__ == "__main__":
    run(__doc__, coverage, calibration, limits, rates, novelty, ranges, costs, broken_conditions)
