"""`python -m bench.moments [PART ...]`: `rtbe.dataset` beside its peers, as docs/dataset.md reports it.

`labels` flips some labels on purpose, `rows` gives one class 100 more rows, and `ap` judges the forecast.
"""

import time
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score, recall_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import SVC

from rtbe import dataset

from . import datasets
from .harness import remember, run
from .moment_tasks import (
    DATA_SETS,
    KEPT_ASIDE,
    MORE_ROWS,
    as_frame,
    as_points,
    cross_validated_ap,
    measure,
    pooled,
    tasks,
)
from .moments_fit import Measured, judge

FLIPPED_SHARE = 0.05
MOST_CLASSES = 6
TABLES = (
    *("pendigits", "adult", "flavia", "hpc_jobs", "phoneme", "hypothyroid", "support2", "weather_aus"),
    *("letter", "satimage", "spambase", "pima", "heart_disease", "usps", "mnist"),
    *("cells", "credit_g", "magic", "page_blocks", "splice", "wall_robot", "yeast", "cmc"),
    *("credit_scoring", "telco_churn"),
)
VALIDATED_SEEDS = 20  # of each data set's usual tasks; cross-validation is the slow part


def booster_probabilities(table, y):
    """LightGBM with its defaults, cross-validated in 5 folds."""
    from lightgbm import LGBMClassifier

    folds = KFold(5, shuffle=True, random_state=0)
    return cross_val_predict(LGBMClassifier(verbose=-1, n_jobs=1), table, y, cv=folds, method="predict_proba")


class Flipped(NamedTuple):
    data_set: str
    towards: str  # "random", "similar" or "none"
    n_rows: int
    seed: int = 0

    def draw(self):
        """The table, the labels as given, and the true ones."""
        X, y, is_category = pooled(self.data_set)
        rng = np.random.default_rng([self.seed, *self.data_set.encode(), *self.towards.encode()])
        rows = rng.permutation(len(y))[: self.n_rows]
        X, y = X[rows], np.unique(y[rows], return_inverse=True)[1]
        n_classes = y.max() + 1
        if self.towards == "similar":  # the class with the nearest mean
            points = as_points(self.data_set, X, is_category, len(X))
            means = np.array([points[y == label].mean(axis=0) for label in range(n_classes)])
            other = np.argsort(np.linalg.norm(means[:, None] - means, axis=2))[y, 1]
        else:
            other = (y + rng.integers(1, n_classes, len(y))) % n_classes
        is_flipped = rng.permutation(len(y)) < (self.towards != "none") * FLIPPED_SHARE * len(y)
        return as_frame(X, is_category), np.where(is_flipped, other, y), y


def cleanlab_suspects(case):
    """The rows by rising label quality, the likeliest other label of each, and the number held wrong."""
    from cleanlab.count import num_label_issues
    from cleanlab.rank import get_label_quality_scores

    table, given, _ = case.draw()
    probabilities = booster_probabilities(table, given)
    rows = np.argsort(get_label_quality_scores(given, probabilities), kind="stable")
    count = num_label_issues(given, probabilities)
    probabilities[np.arange(len(given)), given] = -1
    return rows, probabilities[rows].argmax(axis=1), count


def our_suspects(case):
    table, given, _ = case.draw()
    description = dataset.describe(table, given)
    suspects = description.suspects(len(given))
    return [s.row for s in suspects], [s.probable_label for s in suspects], description.n_mislabelled


class Scarce(NamedTuple):
    """A training set with classes of unequal sizes, of which one is to get more rows."""

    data_set: str
    seed: int

    def draw(self):
        """For each of at most MOST_CLASSES classes: its training rows, the rows to add, and its test rows."""
        _, y, _ = pooled(self.data_set)
        rng = np.random.default_rng([self.seed, *self.data_set.encode()])
        labels, counts = np.unique(y, return_counts=True)
        parts = []
        for label in rng.permutation(labels[counts >= 2 * MORE_ROWS + 20])[:MOST_CLASSES]:
            rows = rng.permutation(np.flatnonzero(y == label))
            size = round(np.exp(rng.uniform(np.log(20), np.log(min(200, len(rows) - 2 * MORE_ROWS)))))
            parts.append(np.split(rows, np.cumsum([size, MORE_ROWS, 300]))[:3])
        return parts


def measured_gains(case):
    """For each class: an RBF SVM's gain in balanced accuracy, its cross-validated recall, and the size."""
    X, _, is_category = pooled(case.data_set)
    train, more, test = zip(*case.draw(), strict=True)
    rows, n = np.concatenate([*train, *more, *test]), sum(map(len, train))
    points = as_points(case.data_set, X[rows], is_category, n)
    labels = np.concatenate(
        [np.repeat(range(len(train)), list(map(len, part))) for part in (train, more, test)]
    )
    tested = slice(n + MORE_ROWS * len(train), None)

    def accuracy(added):
        fitted = np.concatenate([np.arange(n), n + np.flatnonzero(labels[n : tested.start] == added)])
        guesses = SVC().fit(points[fitted], labels[fitted]).predict(points[tested])
        return balanced_accuracy_score(labels[tested], guesses)

    gains = np.array([accuracy(added) for added in range(len(train))]) - accuracy(None)
    guesses = cross_val_predict(SVC(), points[:n], labels[:n], cv=5)
    return gains, recall_score(labels[:n], guesses, average=None), list(map(len, train))


def predicted_gains(case):
    X, _, is_category = pooled(case.data_set)
    train = [rows for rows, _, _ in case.draw()]
    labels = np.repeat(range(len(train)), list(map(len, train)))
    description = dataset.describe(as_frame(X[np.concatenate(train)], is_category), labels)
    return [described.predicted_gain for described in description.values()]


def show(title, table):
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='')}", flush=True)


def by_data_set(title, records, summarise=pd.DataFrame.mean):
    """Show a line for each data set, for those kept aside while rtbe was designed, and for all."""
    frame = pd.DataFrame(records).set_index("data set")
    groups = dict(list(frame.groupby(level=0, sort=False)))
    groups |= {"kept aside": frame[frame.index.isin(KEPT_ASIDE)], "all": frame}
    groups = {name: group for name, group in groups.items() if len(group)}
    show(title, pd.DataFrame({name: summarise(group) for name, group in groups.items()}).T)


def labels():
    """Precision is among as many suspects as there are flipped labels."""
    tables = datasets.available(TABLES, otherwise=["digits", "cancer"])
    for n_rows in 1500, 6000:
        names = [n for n in tables if n_rows < 3000 or (len(pooled(n)[1]) > 3000 and pooled(n)[1].max() < 4)]
        for towards in ("random", "similar") if names else ():
            cases, records = [Flipped(name, towards, n_rows) for name in names], []
            for case, peer in zip(cases, measure(remember(cleanlab_suspects), cases), strict=True):
                _, given, true = case.draw()
                n_flipped, record = np.sum(given != true), {"data set": case.data_set}
                for name, (rows, probable, count) in {
                    "rtbe": our_suspects(case),
                    "cleanlab": peer,
                }.items():
                    rows, probable = np.array(rows[:n_flipped]), np.array(probable[:n_flipped])
                    is_found = given[rows] != true[rows]
                    record[f"{name} precision"] = is_found.mean()
                    record[f"{name} right label"] = np.mean((probable == true[rows])[is_found])
                    record[f"{name} share held wrong"] = count / len(given)
                records.append(record)
            by_data_set(f"5% of up to {n_rows:,} labels flipped, to a {towards} class", records)


def rows():
    names = [n for n in datasets.available(TABLES) if np.sum(np.bincount(pooled(n)[1]) >= 220) > 1]
    cases, records = [Scarce(name, seed) for name in names for seed in range(40)], []
    for case, (gains, recalls, sizes) in zip(cases, measure(remember(measured_gains), cases), strict=True):
        choices = {
            "highest predicted_gain": np.argmax(predicted_gains(case)),
            "lowest recall": np.argmin(recalls),
            "smallest": np.argmin(sizes),
            "best in hindsight": np.argmax(gains),
        }
        record = {name: 100 * gains[choice] for name, choice in choices.items()}
        records.append({"data set": case.data_set, **record, "any": 100 * gains.mean()})
    by_data_set("Points of an RBF SVM's balanced accuracy from 100 more rows, by the class chosen", records)


def ap():
    """Each family of data sets is judged by constants that were fitted without it."""
    datasets.require(datasets.OPENML)  # the bundled sets are too few to fit them
    chosen = tasks(datasets.available(DATA_SETS))
    measured = Measured.of(chosen)
    (predicted, low, high), (gain, gain_low, gain_high), by_moments = judge(measured)
    validated = [task for task in chosen if task.size == "usual" and task.seed < VALIDATED_SEEDS]
    expected = dict(zip(validated, measure(remember(cross_validated_ap), validated), strict=True))
    peer_error = np.array([expected.get(task, np.nan) for task in chosen]) - measured.ap
    has_gain = np.where(np.isnan(measured.gain), np.nan, 1)
    frame = pd.DataFrame(
        {
            "data set": [task.data_set for task in chosen],
            "RMSE": predicted - measured.ap,
            "in band": (low <= measured.ap) & (measured.ap <= high),
            "width": high - low,
            "RMSE, moments alone": by_moments - measured.ap,
            "RMSE, 3-fold": peer_error,
            "RMSE, same tasks": np.where(np.isnan(peer_error), np.nan, predicted - measured.ap),
            "RMSE of gain": gain - measured.gain,
            "RMSE of mean gain": np.nanmean(measured.gain) - measured.gain,
            "gain in band": has_gain * ((gain_low <= measured.gain) & (measured.gain <= gain_high)),
        }
    )

    def summarise(group):
        return group.mean().where(
            ~group.columns.str.startswith("RMSE"), (group.astype(float) ** 2).mean() ** 0.5
        )

    sizes = np.array([task.size for task in chosen])
    by_data_set("Predicted AP and gain on the usual tasks", frame[sizes == "usual"], summarise)
    show("By kind of task", frame.drop(columns="data set").groupby(sizes).apply(summarise))


def cpu_seconds(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def speed():
    """LightGBM takes minutes on many classes or on images, so those get 1,000 rows."""
    records = {}
    for name in datasets.available(TABLES, otherwise=["digits", "cancer"]):
        X, y, is_category = pooled(name)
        kept = np.random.default_rng(0).permutation(len(y))[: 1000 if y.max() >= 9 else None]
        table, y = as_frame(X[kept], is_category), y[kept]
        ours, theirs = (
            cpu_seconds(dataset.describe, table, y),
            cpu_seconds(booster_probabilities, table, y),
        )
        records[name] = {"describe": ours, "5-fold LightGBM": theirs, "ratio": ours / theirs}
    show("Seconds of CPU time, on one thread", pd.DataFrame(records).T)


if __name__ == "__main__":
    run(__doc__, labels, rows, ap, speed)
