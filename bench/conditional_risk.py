"""The parts of `python -m bench.conditional` that docs/risk.md reports."""

import numpy as np
from scipy.stats import spearmanr
from sklearn.impute import KNNImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import rtbe

from . import datasets
from .conditional_cases import FRACTIONS, KERNELS, NAMES, case, fit, judge_risk, random_masks
from .tables import print_table


def risk():
    for kernel in KERNELS:
        table = []
        for name in NAMES:
            tried = case(name, kernel)
            holed, model = tried.under(random_masks(tried.X.shape[1])), rtbe.adapt(tried.svm)
            trials = [
                (model, *holed),
                (rtbe.adapt(tried.svm, data=(tried.X_train, tried.y_train)), *holed),
                (rtbe.adapt(tried.svm, strategy="rtbe"), *holed),
                (model, tried.X, tried.y),
            ]
            table.append([judge_risk(*trial)[:2] for trial in trials])
        rows = zip([*NAMES, "**mean**"], [*table, np.mean(table, axis=0)], strict=True)
        print_table(
            f"Risk, {kernel}: AUROC / calibration error",
            ["", "conditional", "with `data=`", "rtbe", "complete rows"],
            [[name, *(f"{auroc:.3f} / {gap:.3f}" for auroc, gap in row)] for name, row in rows],
        )


def mask_risk():
    rows = []
    for kernel in KERNELS:
        rows.append([kernel])
        for name in NAMES:
            tried = case(name, kernel)
            model, masks = rtbe.adapt(tried.svm), random_masks(tried.X.shape[1], np.arange(1, 10) / 10, 2)
            errors = [100 - tried.accuracy(model.predict(tried.under([mask])[0])) for mask in masks]
            rows[-1].append(
                f"{spearmanr([model.for_mask(m).mask_risk for m in masks], errors).statistic:.2f}"
            )
    print_table("Rank correlation of mask_risk with the real error, 10% to 90% missing", ["", *NAMES], rows)


def blind_spots():
    """Where the stated risk is too low, beside cases where it is not."""
    trials = {}
    pima = case("pima")
    holed = pima.under(random_masks(8))
    for cost in 1, 1000:
        trials[f"pima, C={cost}"] = rtbe.adapt(fit({"C": cost}, pima.X_train, pima.y_train)), *holed

    heart = datasets.read("heart_disease")
    X, y, hospital = heart["X"], heart["y"], heart["hospital"]
    train = (hospital == 0) & ~np.isnan(X).any(axis=1)
    model = rtbe.adapt(
        make_pipeline(StandardScaler(), SVC()).fit(X[train], y[train]), missing_values={3: 0, 4: 0}
    )
    trials["heart disease, from Cleveland to the other hospitals"] = model, X[hospital > 0], y[hospital > 0]

    svm, _, X, _, y = case("digits")
    for how, images in ("as they are", X), ("moved right by a pixel", np.roll(X, 1, axis=1)):
        holes = np.random.default_rng(0).random(X.shape) < 0.5
        trials[f"digits, {how}"] = rtbe.adapt(svm), np.where(holes, np.nan, images), y

    high = pima.X[:, 1] > np.quantile(pima.X[:, 1], 0.7)
    for how, lost in ("at random", np.random.default_rng(0).permutation(high)), ("where it is high", high):
        rows = np.where(np.arange(8) == 1, np.nan, pima.X[lost])
        trials[f"pima, glucose missing {how}"] = rtbe.adapt(pima.svm), rows, pima.y[lost]
    rows = [
        [name, *(f"{100 * rate:.1f}" for rate in judge_risk(*trial)[2:])] for name, trial in trials.items()
    ]
    print_table("Where the risk is too low, in percent", ["", "mean risk", "error"], rows)


def fetching_curve(tried, choose, n_fetches, seed=0):
    """The accuracy after each fetch, from rows that have each lost another 70% of their features."""
    model, (_, n_features) = rtbe.adapt(tried.svm), tried.X.shape
    ranks = np.random.default_rng(seed).random(tried.X.shape).argsort(axis=1)
    rows = np.where(ranks < round(0.7 * n_features), np.nan, tried.X)
    curve = [tried.accuracy(model.predict(rows))]
    for _ in range(n_fetches):
        for row, whole in zip(rows, tried.X, strict=True):
            feature = choose(model, row)
            row[feature] = whole[feature]
        curve.append(tried.accuracy(model.predict(rows)))
    return curve


def fetches():
    rng, rows = np.random.default_rng(1), []
    orders = [
        (lambda model, row: model.next_features(row)[0], 0.12),
        (lambda model, row: rng.choice(np.flatnonzero(np.isnan(row))), 0.7),
    ]
    for name in "digits", "satimage":
        for kernel in KERNELS:
            tried = case(name, kernel)
            ours, chance = (
                np.mean(
                    [fetching_curve(tried, choose, round(share * tried.X.shape[1]), s) for s in range(3)],
                    axis=0,
                )
                for choose, share in orders
            )
            # The best accuracy that a random order reaches need not be that of complete rows.
            for share in 0.5, 0.9:
                goal = chance[0] + share * (chance.max() - chance[0])
                needed = [
                    np.argmax(c >= goal) if c.max() >= goal else f"over {len(c) - 1}" for c in (ours, chance)
                ]
                rows.append([name, kernel, f"{chance[0]:.1f}", f"{goal:.1f}", *needed])
    header = ["", "kernel", "from", "to", "`next_features`", "random order"]
    print_table("Fetches to reach an accuracy", header, rows)


def regression():
    concrete = datasets.read("concrete")
    X_train, X, y_train, y = train_test_split(concrete["X"], concrete["y"], test_size=0.4, random_state=0)
    source = make_pipeline(StandardScaler(), SVR(C=100)).fit(X_train, y_train)
    scaler, svr = source
    knn, rows = KNNImputer().fit(scaler.transform(X_train)), []
    for fraction in FRACTIONS:
        masks = random_masks(X.shape[1], [fraction], 5)
        holed = np.concatenate([np.where(mask, X, np.nan) for mask in masks])
        values, std = rtbe.adapt(source).predict(holed, return_std=True)
        fresh = make_pipeline(StandardScaler(), SVR(C=100))
        found = [
            rtbe.adapt(source, strategy="mean").predict(holed),
            svr.predict(knn.transform(scaler.transform(holed))),
            values,
            np.concatenate([fresh.fit(X_train[:, mask], y_train).predict(X[:, mask]) for mask in masks]),
        ]
        errors = [np.sqrt(np.mean((some.reshape(len(masks), -1) - y) ** 2)) for some in found]
        moved = abs(values - np.tile(source.predict(X), len(masks)))
        covered = [f"{np.mean(moved < count * std):.0%}" for count in (1, 2)]
        rows.append([f"{fraction:.0%}", *(f"{error:.1f}" for error in errors), *covered])
    header = ["missing", "mean fill", "KNNImputer", "conditional", "retrained", "within 1 std", "within 2"]
    print_table(
        "Concrete: root mean square error in MPa, and coverage of the complete row's value", header, rows
    )


PARTS = risk, mask_risk, blind_spots, fetches, regression
