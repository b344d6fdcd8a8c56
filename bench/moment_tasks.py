"""One-against-rest tasks of every difficulty, and the AP that reference classifiers reach on them."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from tqdm import tqdm

from bench import datasets
from rtbe import dataset
from rtbe.dataset._forecast import MORE_ROWS, Extent
from rtbe.dataset._judges import judge
from rtbe.dataset._leaves import leaf_similarity
from rtbe.dataset._rows import GRAPH_ROWS, Features
from rtbe.inputs.mixed import read_mixed

PREVALENCE = 0.1
# The similarity, the predictor's scales and the band's form were chosen on these.
DEVELOPMENT = (
    *("usps", "mnist", "mfeat", "letter", "satimage", "spambase", "digits", "lfw", "lfw_attributes"),
    *("pima", "heart_disease", "cancer", "pendigits", "abalone", "ames", "california", "concrete"),
    *("hypothyroid", "occupancy", "odds_mammography", "skab", "support2", "weather_aus"),
    *("adult", "flavia", "hpc_jobs", "phoneme"),
)
# These played no part in those choices. Keep it so: judge a new idea on DEVELOPMENT alone.
KEPT_ASIDE = (
    *("air_quality", "bssr1", "cells", "credit_g", "magic", "odds_cardio", "page_blocks", "splice"),
    *("wall_robot", "yeast", "cmc", "credit_scoring", "telco_churn"),
)
DATA_SETS = DEVELOPMENT + KEPT_ASIDE
# Related sets are left out together: those of the same photographs, and all handwritten digits.
FAMILIES = {"lfw_attributes": "lfw"} | dict.fromkeys(("usps", "mnist", "mfeat", "pendigits"), "digits")
CLASSIFIERS = {
    "linear SVM": lambda: LinearSVC(C=0.1, class_weight="balanced", dual=False),
    "RBF SVM": lambda: SVC(class_weight="balanced"),
    "10-NN": lambda: KNeighborsClassifier(10, algorithm="brute"),
}
# The range of the number of positives, and of negatives. A task takes at most 60% of either.
SIZES = {
    "usual": ((20, 300), (1000, 1000)),
    "few negatives": ((20, 300), (50, 1000)),
    "small": ((5, 20), (50, 1000)),
    "large": ((300, 2000), (1000, 2000)),
    "largest": ((2000, 2000), (2000, 2000)),
}
COUNTS = {"usual": 60, "few negatives": 10, "small": 20, "large": 2, "largest": 1}  # of each data set


class Task(NamedTuple):
    data_set: str
    size: str
    seed: int

    @property
    def family(self):
        return FAMILIES.get(self.data_set, self.data_set)


@cache
def pooled(name):
    """All rows as published, their classes, and which columns are categories."""
    arrays = dict(zip("Xy", datasets.lfw_pairs(), strict=False)) if name == "lfw" else datasets.read(name)
    X = arrays["X"] if "X" in arrays else np.vstack([arrays["X_train"], arrays["X_test"]])
    y = arrays.get("y", arrays.get("person"))
    y = np.concatenate([arrays["y_train"], arrays["y_test"]]) if y is None else y
    if y.dtype.kind == "f":  # a regression's classes are the thirds of its target
        y = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))
    return X, y, arrays.get("categorical", np.zeros(X.shape[1], bool))


def draw(task):
    """Training rows, test rows, their labels and the columns: a random class against the rest."""
    X, y, _ = pooled(task.data_set)
    rng = np.random.default_rng([task.seed, *task.data_set.encode(), *task.size.encode()])

    def log_uniform(low, high):
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    labels, counts = np.unique(y, return_counts=True)
    is_positive = y == rng.choice(labels[counts >= 50])
    train, test = [], []
    for side, sizes, most_tested in zip(
        (is_positive, ~is_positive), SIZES[task.size], (500, 2000), strict=True
    ):
        rows = rng.permutation(np.flatnonzero(side))
        count = min(log_uniform(*sizes), int(0.6 * len(rows)))
        train.extend(rows[:count])
        test.extend(rows[count : count + most_tested])
    varying = np.flatnonzero(np.fmax.reduce(X[train]) > np.fmin.reduce(X[train]))
    columns = rng.permutation(varying)[: log_uniform(3, len(varying))]
    return train, test, is_positive[train], is_positive[test], columns


def as_frame(X, is_category):
    """What a user would describe: unscaled numbers, categories as such, and the holes."""
    if not is_category.any():
        return X
    table = pd.DataFrame(X)
    for column in np.flatnonzero(is_category):
        table[column] = table[column].astype("category")
    return table


def as_points(name, X, is_category, n_fitted):
    """What an SVM is given: standardised but for pixels, filled and one-hot, going by the first rows."""
    numbers = X[:, ~is_category].astype(float)
    if name in datasets.IMAGE_RANGES:
        numbers /= np.ptp(datasets.IMAGE_RANGES[name])
    elif numbers.size:
        numbers = np.nan_to_num(StandardScaler().fit(numbers[:n_fitted]).transform(numbers))
    one_hot = [codes[:, None] == np.unique(codes[:n_fitted]) for codes in X[:, is_category].T]
    return np.hstack([numbers, *one_hot])


def training_table(task):
    X, _, is_category = pooled(task.data_set)
    train, _, y, _, columns = draw(task)
    return as_frame(X[np.ix_(train, columns)], is_category[columns]), y


def prepared(task):
    """X_train, X_test, y_train, y_test for a classifier."""
    X, _, is_category = pooled(task.data_set)
    train, test, y_train, y_test, columns = draw(task)
    points = as_points(task.data_set, X[np.ix_(train + test, columns)], is_category[columns], len(train))
    return *np.split(points, [len(train)]), y_train, y_test


def average_precision(y, scores):
    """AP with the rows weighted so that positives are PREVALENCE of the total."""
    weights = np.where(y, PREVALENCE / y.sum(), (1 - PREVALENCE) / (~y).sum())
    return average_precision_score(y, scores, sample_weight=weights)


def reference_scores(X_train, y_train, X_test):
    """What each of CLASSIFIERS gives the test rows."""
    fitted = [make().fit(X_train, y_train) for make in CLASSIFIERS.values()]
    return [
        one.decision_function(X_test)
        if hasattr(one, "decision_function")
        else one.predict_proba(X_test)[:, 1]
        for one in fitted
    ]


def mean_ap(y, scores):
    return np.mean([average_precision(y, one) for one in scores])


def truth(task):
    """The classifiers' mean test AP, and what it gains from MORE_ROWS positives.

    Those are taken from the test rows. The gain is NaN if too few would be left, and for odd seeds.
    """
    X, X_test, y, y_test = prepared(task)
    scores = np.array(reference_scores(X, y, X_test))
    if y_test.sum() < 2 * MORE_ROWS or task.seed % 2:
        return mean_ap(y_test, scores), np.nan
    (more, X_rest), (y_more, y_rest) = np.split(X_test, [MORE_ROWS]), np.split(y_test, [MORE_ROWS])
    after = reference_scores(np.vstack([X, more]), np.concatenate([y, y_more]), X_rest)
    return mean_ap(y_test, scores), mean_ap(y_rest, after) - mean_ap(y_rest, scores[:, MORE_ROWS:])


def cross_validated_ap(task):
    """What 3-fold cross-validation on the training rows expects of that mean."""
    X, _, y, _ = prepared(task)
    folds = StratifiedKFold(3).split(X, y)
    return np.mean([mean_ap(y[held], reference_scores(X[fit], y[fit], X[held])) for fit, held in folds])


def findings(task):
    """The trial, the extent and the moments that `describe` finds for the positives."""
    X, y = training_table(task)
    table = read_mixed(X, "X")
    verdict = judge(table, y.astype(int), [1])
    rows = verdict.sides[1].positives
    K, _ = leaf_similarity(verdict.leaves, verdict.probabilities(1), rows, min(len(rows), GRAPH_ROWS))
    return tuple(verdict.trials[1]), tuple(Extent.of(table.numbers, len(rows))), tuple(dataset.moments(K))


def mmi_moments(task):
    X, y = training_table(task)
    features = Features(read_mixed(X, "X"))
    return tuple(
        dataset.moments(dataset.similarity(features[np.flatnonzero(y)], features[np.flatnonzero(~y)]))
    )


def tasks(names):
    return [
        Task(name, size, seed)
        for size in SIZES
        for name in names
        if "large" not in size or len(pooled(name)[1]) >= 4000
        for seed in range(COUNTS[size])
    ]


def measure(function, cases):
    return [function(case) for case in tqdm(cases, leave=False, disable=None)]
