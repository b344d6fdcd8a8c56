"""`python -m bench.reproduce [PART ...]`: the table and the figures of Bendale and Boult.

The pictures go into build/reproduction. docs/reproduction.md has the protocol.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from rtbe import evaluation
from rtbe.evaluation._curves import calibration_error
from rtbe.evaluation._plots import RISKS, STYLES
from rtbe.evaluation._words import STRATEGY_WORDS

from . import datasets
from .harness import remember, run
from .tables import print_table

PICTURES = Path(__file__).parents[1] / "build" / "reproduction"
KERNELS = {"linear": {"kernel": "linear", "C": 0.1}, "RBF": {"kernel": "rbf", "C": 10}}
TITLES = {"usps": "USPS", "mnist": "MNIST", "lfw": "LFW"}
STRATEGIES = ["zero", "rtbe", "conditional"]
PERCENTAGES = (10, 20, 30, 40, 50)
N_MASKS = 10
MAX_TRAIN = 10_000  # cuts only ten-class MNIST


def show(title, records):
    cells = pd.DataFrame(list(records)).fillna("")
    print_table(title, list(cells.columns), cells.to_numpy().tolist())


def grid(n_rows, n_columns, width, height):
    figure = Figure((n_columns * width, n_rows * height), layout="constrained")
    return figure.subplots(n_rows, n_columns, squeeze=False)


def save(name, axes):
    PICTURES.mkdir(parents=True, exist_ok=True)
    axes.flat[0].figure.savefig(PICTURES / f"{name}.png", dpi=90)


@remember
def fit(settings, X, y):
    return SVC(**settings).fit(X, y)


@cache
def folds(name):
    """Each fold's X_train, X_test, y_train, y_test: ten for LFW, else one."""
    if name != "lfw":
        return [datasets.split(name, MAX_TRAIN)]
    X, y, fold = datasets.lfw_pairs()
    splits = []
    for is_test in fold == np.arange(10)[:, np.newaxis]:
        scaled = StandardScaler().fit(X[~is_test]).transform(X)
        splits.append((scaled[~is_test], scaled[is_test], y[~is_test], y[is_test]))
    return splits


def two_digits(name, digits):
    X_train, X_test, y_train, y_test = datasets.split(name)
    train, test = np.isin(y_train, digits), np.isin(y_test, digits)
    return X_train[train], X_test[test], y_train[train], y_test[test]


def fitted(split, kernel):
    """The SVM, and its test set."""
    X_train, X_test, y_train, y_test = split
    return fit(KERNELS[kernel], X_train, y_train), X_test, y_test


def accuracies(task, masks, strategies):
    """The accuracy on complete rows, and each strategy's under each mask."""
    named = {"complete": np.ones(masks.shape[1], bool), "masked": masks}
    records = evaluation.sweep(*task, named, strategies=strategies, mask_risk=False).records(per_mask=True)
    table = pd.DataFrame(records).set_index("masks")
    by_mask = table.loc["masked"].pivot(index="mask", columns="strategy", values="accuracy")[strategies]
    return by_mask.assign(complete=table.loc[["complete"], "accuracy"].iloc[0])[["complete", *strategies]]


@cache
def against_rest(kernel):
    """Ten two-class tasks on USPS."""
    X_train, X_test, y_train, y_test = folds("usps")[0]
    return [fitted((X_train, X_test, y_train == digit, y_test == digit), kernel) for digit in range(10)]


def percent(values):
    spread = f" ± {100 * np.std(values, ddof=1):.2f}" if np.ptp(values) > 1e-12 else ""
    return f"{100 * np.mean(values):.2f}{spread}"


def table_1():
    names = datasets.available(["usps", "mnist", "pima"])
    records, strategies = [], ["zero", "mean", "rtbe", "conditional"]

    def add(experiment, paper, by_mask):
        records.append({"experiment": experiment, "paper's RTBE": paper, **by_mask.apply(percent)})

    if "usps" in names:
        masks = evaluation.random_masks(256, 0.25, n_masks=N_MASKS)
        for kernel, paper in (("RBF", "98.26"), ("linear", "95.11")):
            digits = [accuracies(task, masks, strategies) for task in against_rest(kernel)]
            add(f"USPS, 25%, {kernel}, one against the rest", paper, sum(digits) / len(digits))
            ten_classes = fitted(folds("usps")[0], kernel)
            add(f"USPS, 25%, {kernel}, ten classes", "", accuracies(ten_classes, masks, strategies))
    if "mnist" in names:
        task = fitted(two_digits("mnist", (5, 6)), "RBF")
        masks = evaluation.random_masks(784, 0.9, n_masks=2 * N_MASKS)
        add("MNIST 5 against 6, 90%, RBF", "96.6 ± 0.5", accuracies(task, masks, strategies))
        masks = evaluation.patch_masks((28, 28), 14, n_masks=2 * N_MASKS)
        add("MNIST 5 against 6, 14 x 14 patch, RBF", "96.6", accuracies(task, masks, strategies))
    if "pima" in names:
        # 90% of eight features leaves one, so these are all the masks that there are.
        task = fitted(folds("pima")[0], "RBF")
        add("Pima, 90%, RBF", "64 ± 4", accuracies(task, np.eye(8, dtype=bool), strategies))
    show("Table 1: accuracy in percent, with its standard deviation over the masks", records)


def figure_3():
    masks = evaluation.random_masks(256, 0.3, n_masks=N_MASKS)
    strategies = ["zero", "retrain", "rtbe", "conditional"]
    digits = pd.DataFrame([accuracies(task, masks, strategies).mean() for task in against_rest("RBF")])
    axes = grid(1, 1, 7.5, 4.6)
    evaluation.ClassAccuracyDisplay(range(10), dict(digits)).plot(axes[0, 0])
    axes[0, 0].set(title="USPS, RBF, 30% missing, one against the rest", ylabel="Digit")
    save("reproduction_classes", axes)
    wins = {s: "" if s == "rtbe" else int((digits["rtbe"] > digits[s]).sum()) for s in digits}
    show(
        "Figure 3",
        [
            {"": "mean accuracy", **(100 * digits.mean()).map("{:.2f}".format)},
            {"": "digits on which RTBE is better", **wins},
        ],
    )


def figure_4():
    cases = {
        "usps": ("USPS 3 against 5", (3, 5)),
        "mnist": ("MNIST 5 against 6", (5, 6)),
        "lfw": ("LFW", None),
    }
    names = datasets.available(cases)
    axes, records = grid(1, len(names), 3.8, 3.4), []
    for name, ax in zip(names, axes[0], strict=True):
        title, digits = cases[name]
        task = fitted(two_digits(name, digits) if digits else folds(name)[0], "RBF")
        masks = evaluation.random_masks(task[1].shape[1], 0.3, n_masks=N_MASKS)
        curves = [evaluation.bias_curve(*task, mask) for mask in masks]
        evaluation.BiasDisplay(curves[0]).plot(ax)
        ax.set_title(title)
        found = {
            "original bias": [c.accuracy[c.biases == c.original_bias][0] for c in curves],
            "RTBE's bias": [c.accuracy[c.biases == c.adapted_bias][0] for c in curves],
            "best bias for the test set": [c.accuracy.max() for c in curves],
        }
        records.append({"task": title, **{key: percent(values) for key, values in found.items()}})
    save("reproduction_bias", axes)
    show("Figure 4: test accuracy with 30% missing, RBF", records)


class Series:
    """One data set and kernel from 0 to 50% missing, with its folds pooled."""

    def __init__(self, name, kernel):
        splits, random, sweeps = folds(name), np.random.RandomState(0), []
        width = splits[0][0].shape[1]
        n_masks = N_MASKS // (2 if name == "mnist" else len(splits))
        for split in splits:
            masks = {0: np.ones(width, bool)}
            for percentage in PERCENTAGES:
                masks[percentage] = evaluation.random_masks(
                    width, percentage / 100, n_masks=n_masks, random_state=random
                )
            sweeps.append(evaluation.sweep(*fitted(split, kernel), masks, strategies=STRATEGIES))
        self.title = f"{TITLES[name]}, {kernel}"
        table = pd.concat(pd.DataFrame(sweep.records(per_mask=True)) for sweep in sweeps)
        self.accuracy = table.groupby(["strategy", "masks"])["accuracy"].agg(["mean", "std"])
        self._outcomes = {s: [sweep.outcomes(s, list(PERCENTAGES)) for sweep in sweeps] for s in STRATEGIES}

    def errors_and(self, strategy, risk):
        parts = self._outcomes[strategy]
        return [np.concatenate([getattr(part, field) for part in parts]) for field in ("wrong", risk)]

    def draw_accuracy(self, ax):
        means, spreads = ({s: self.accuracy.loc[s, key] for s in STRATEGIES} for key in ("mean", "std"))
        evaluation.AccuracyDisplay(np.array([0, *PERCENTAGES]) / 100, means, spreads).plot(ax)

    def draw_mret(self, ax):
        curves, styles = {}, {}
        for strategy, risk in [
            ("zero", "mask_risk"),
            ("rtbe", "fraction_missing"),
            ("rtbe", "mask_risk"),
            ("rtbe", "risk"),
            ("conditional", "risk"),
        ]:
            name = f"{STRATEGY_WORDS[strategy][0]}, {RISKS[risk][0]}"
            curves[name] = evaluation.mret_curve(*self.errors_and(strategy, risk))[:2]
            styles[name] = {"color": STYLES[strategy]["color"], "linestyle": RISKS[risk][1]}
        evaluation.MRETDisplay(curves, styles=styles).plot(ax)

    def reliability(self):
        return {s: evaluation.reliability_curve(*self.errors_and(s, "risk")) for s in ("rtbe", "conditional")}

    def draw_reliability(self, ax):
        evaluation.ReliabilityDisplay(self.reliability()).plot(ax)

    def accuracy_record(self):
        means = 100 * self.accuracy["mean"]
        cells = {f"{p}%": " / ".join(f"{means[s, p]:.1f}" for s in STRATEGIES) for p in PERCENTAGES}
        losses = [
            f"{p}% (by {means['zero', p] - means['rtbe', p]:.2f})"
            for p in PERCENTAGES
            if means["rtbe", p] <= means["zero", p]
        ]
        complete = f"{means['rtbe', 0]:.1f}"
        return {"": self.title, "complete": complete, **cells, "RTBE loses at": ", ".join(losses)}

    def risk_record(self):
        record = {"": self.title}
        for strategy in STRATEGIES:
            risks = ("fraction_missing", "mask_risk", "risk")
            areas = [evaluation.mret_area(*self.errors_and(strategy, risk)) for risk in risks]
            record[strategy] = " / ".join(f"{area:.3f}" for area in areas)
        gaps = {f"gap, {s}": f"{calibration_error(*curve):.3f}" for s, curve in self.reliability().items()}
        return record | gaps


def figures_6_and_7():
    names = datasets.available(TITLES)
    everything = [Series(name, kernel) for kernel in KERNELS for name in names]
    for picture, draw, height in (
        ("accuracy", Series.draw_accuracy, 3),
        ("mret", Series.draw_mret, 3.9),
        ("reliability", Series.draw_reliability, 3.7),
    ):
        axes = grid(len(KERNELS), len(names), 3.8, height)
        for series, ax in zip(everything, axes.flat, strict=True):
            draw(series, ax)
            ax.set_title(series.title)
        save(f"reproduction_{picture}", axes)
    if "usps" in names:
        axes, usps = grid(1, 2, 4.6, 4), everything[len(names)]
        usps.draw_accuracy(axes[0, 0])
        usps.draw_mret(axes[0, 1])
        axes[0, 0].set_title(f"{usps.title}: accuracy")
        axes[0, 1].set_title("Which risk finds the errors")
        save("usps_summary", axes)
    show(f"Figure 6: accuracy of {' / '.join(STRATEGIES)}", map(Series.accuracy_record, everything))
    show(
        "Figure 7: MRET area of fraction missing / equation 8 / each row's risk, and the calibration gap",
        map(Series.risk_record, everything),
    )


if __name__ == "__main__":
    run(__doc__, table_1, figure_3, figure_4, figures_6_and_7)
