"""One-against-rest tasks of every difficulty, and the AP that reference classifiers reach on them."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Memory
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from tqdm import tqdm

from bench import datasets
from rtbe import dataset
from rtbe.dataset._describe import measure_class
from rtbe.dataset._reliability import Extent
from rtbe.dataset._rows import Features
from rtbe.inputs.mixed import read_mixed

PREVALENCE = 0.1
# The similarity, the predictor's scales and the band's form were chosen on these.
DEVELOPMENT = (
    *("usps", "mnist", "mfeat", "letter", "satimage", "spambase", "digits", "lfw", "lfw_attributes"),
    *("pima", "heart_disease", "cancer", "pendigits", "abalone", "ames", "california", "concrete"),
    *("hypothyroid", "occupancy", "odds_mammography", "skab", "support2", "weather_aus"),
)
# These played no part in those choices. Keep it so: judge a new idea on DEVELOPMENT alone.
KEPT_ASIDE = (
    *("air_quality", "bssr1", "cells", "credit_g", "magic", "odds_cardio", "page_blocks", "splice"),
    *("wall_robot", "yeast"),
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
COUNTS = {"usual": 60, "few negatives": 20, "small": 20, "large": 3, "largest": 1}  # of each data set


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
    if name == "lfw":
        arrays = dict(zip("Xy", datasets.lfw_pairs(), strict=False))
    elif name in ("digits", "cancer"):
        load = load_digits if name == "digits" else load_breast_cancer
        arrays = dict(zip("Xy", load(return_X_y=True), strict=True))
    else:
        arrays = datasets.read(name if (datasets.FOLDER / f"{name}.npz").exists() else f"tables/{name}")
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


def training_table(task):
    """What a user would describe: unscaled numbers, text for categories, and the holes."""
    X, _, is_category = pooled(task.data_set)
    train, _, y, _, columns = draw(task)
    table = X[np.ix_(train, columns)]
    if is_category[columns].any():
        table = pd.DataFrame(table)
        for column in np.flatnonzero(is_category[columns]):
            table[column] = table[column].map("kind {:.0f}".format, na_action="ignore")
    return table, y


def prepared(task):
    """X_train, X_test, y_train, y_test for a classifier: standardised but for pixels, filled, one-hot."""
    X, _, is_category = pooled(task.data_set)
    train, test, y_train, y_test, columns = draw(task)
    table, is_category = X[np.ix_(train + test, columns)].astype(float), is_category[columns]
    numbers = table[:, ~is_category]
    if task.data_set in datasets.IMAGE_RANGES:
        numbers /= np.ptp(datasets.IMAGE_RANGES[task.data_set])
    elif numbers.size:
        numbers = np.nan_to_num(StandardScaler().fit(numbers[: len(train)]).transform(numbers))
    one_hot = [codes[:, None] == np.unique(codes[: len(train)]) for codes in table[:, is_category].T]
    return *np.split(np.hstack([numbers, *one_hot]), [len(train)]), y_train, y_test


def average_precision(classifier, X, y):
    """AP with the rows weighted so that positives are PREVALENCE of the total."""
    if hasattr(classifier, "decision_function"):
        scores = classifier.decision_function(X)
    else:
        scores = classifier.predict_proba(X)[:, 1]
    weights = np.where(y, PREVALENCE / y.sum(), (1 - PREVALENCE) / (~y).sum())
    return average_precision_score(y, scores, sample_weight=weights)


def reference_ap(X_train, X_test, y_train, y_test):
    """The test AP of each of CLASSIFIERS."""
    return [average_precision(make().fit(X_train, y_train), X_test, y_test) for make in CLASSIFIERS.values()]


def held_out_ap(task):
    return reference_ap(*prepared(task))


def cross_validated_ap(task):
    """What 3-fold cross-validation on the training rows expects of each of CLASSIFIERS."""
    X, _, y, _ = prepared(task)
    folds = StratifiedKFold(3).split(X, y)
    return np.mean([reference_ap(X[fit], X[held], y[fit], y[held]) for fit, held in folds], axis=0)


def task_moments(task, detector="closed_form"):
    """The moments that `describe` gives the positives, without its work on the other class."""
    table, y = training_table(task)
    features, positives, negatives = Features(read_mixed(table, "X")), np.flatnonzero(y), np.flatnonzero(~y)
    if detector == "svm":
        return dataset.moments(dataset.similarity(features[positives], features[negatives], detector="svm"))
    return measure_class(features, positives, positives, negatives, lambda _: None)[0]


def task_extent(task):
    train, _, y, _, columns = draw(task)
    return Extent.of(pooled(task.data_set)[0][np.ix_(train, columns)], int(y.sum()))


def tasks(sizes=tuple(SIZES), most=None):
    return [
        Task(name, size, seed)
        for size in sizes
        for name in DATA_SETS
        if "large" not in size or len(pooled(name)[1]) >= 4000
        for seed in range(COUNTS[size])[:most]
    ]


def measure(function, tasks, cache_folder=None, *arguments):
    """`function` of each task, as an array. Empty the cache after a change to the tasks."""
    cached = Memory(cache_folder, verbose=0).cache(function) if cache_folder else function
    return np.array([cached(task, *arguments) for task in tqdm(tasks, leave=False, disable=None)])


def measure_moments(tasks, cache_folder=None, detector="closed_form"):
    """The cache goes by the moments of a few tasks too, so that a new similarity finds no old results."""
    probes = [Task(name, "few negatives", 0) for name in ("ames", "heart_disease", "digits")]
    fingerprint = measure(task_moments, probes, None, detector).round(6).tolist()
    return measure(_moments_under, tasks, cache_folder, detector, fingerprint)


def _moments_under(task, detector, fingerprint):
    return tuple(task_moments(task, detector))
