"""Two trials of what `describe` advises: labels flipped on purpose, and 100 more rows for one class."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import balanced_accuracy_score, recall_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import SVC

from bench.moment_tasks import MORE_ROWS, as_frame, as_points, pooled
from rtbe import dataset

FLIPPED_SHARE = 0.05
MOST_CLASSES = 6
TABLES = (
    *("pendigits", "adult", "flavia", "hpc_jobs", "phoneme", "hypothyroid", "support2", "weather_aus"),
    *("letter", "satimage", "spambase", "pima", "heart_disease", "usps", "mnist"),
    *("cells", "credit_g", "magic", "page_blocks", "splice", "wall_robot", "yeast", "cmc"),
    *("credit_scoring", "telco_churn"),
)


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
