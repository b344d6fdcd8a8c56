"""One-against-rest tasks of every difficulty, and the AP that reference classifiers reach on them."""

from functools import cache
from typing import NamedTuple

import numpy as np
from joblib import Memory
from sklearn.metrics import average_precision_score
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC
from tqdm import tqdm

from bench import datasets
from rtbe import dataset

PREVALENCE = 0.1
# A data set with too few rows for a task trains on 60% of those it has.
DATA_SETS = (
    *("usps", "mnist", "mfeat", "letter", "satimage", "spambase", "digits", "lfw"),
    *("lfw_attributes", "pima", "heart_disease", "cancer"),
)
LARGE_DATA_SETS = ("usps", "mnist", "letter", "satimage", "spambase", "lfw")
CLASSIFIERS = {
    "linear SVM": lambda: LinearSVC(C=0.1, class_weight="balanced", dual=False),
    "RBF SVM": lambda: SVC(class_weight="balanced"),
    "10-NN": lambda: KNeighborsClassifier(10, algorithm="brute"),
}
# The range of the number of positives, and of negatives.
SIZES = {
    "small": ((5, 20), (50, 1000)),
    "usual": ((20, 300), (1000, 1000)),
    "large": ((300, 2000), (1000, 4000)),
}


class Task(NamedTuple):
    data_set: str
    size: str
    seed: int


@cache
def pooled(name):
    """All rows of a data set, scaled as in the other benchmarks, holes filled with the mean."""
    if name == "lfw_attributes":
        arrays = datasets.read(name)
        return (arrays["X"] - arrays["X"].mean(axis=0)) / arrays["X"].std(axis=0), arrays["person"]
    X_train, X_test, y_train, y_test = datasets.split(name, max_train=25_000)
    return np.nan_to_num(np.vstack([X_train, X_test])), np.concatenate([y_train, y_test])


def draw(task):
    """X_train, X_test, y_train, y_test: a random class against the rest, on random features."""
    X, y = pooled(task.data_set)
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
    varying = np.flatnonzero(np.ptp(X[train], axis=0))
    columns = rng.permutation(varying)[: log_uniform(3, len(varying))]
    return X[np.ix_(train, columns)], X[np.ix_(test, columns)], is_positive[train], is_positive[test]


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
    return reference_ap(*draw(task))


def cross_validated_ap(task):
    """What 3-fold cross-validation on the training rows expects of each of CLASSIFIERS."""
    X, _, y, _ = draw(task)
    folds = StratifiedKFold(3).split(X, y)
    return np.mean([reference_ap(X[fit], X[held], y[fit], y[held]) for fit, held in folds], axis=0)


def task_moments(task, detector="closed_form"):
    X, _, y, _ = draw(task)
    return dataset.moments(dataset.similarity(X[y], X[~y], detector=detector))


def n_positives(task):
    return draw(task)[2].sum()


def tasks(size, count, first_seed=0):
    """`count` tasks of each data set that has enough rows for `size`."""
    names = LARGE_DATA_SETS if size == "large" else DATA_SETS
    return [Task(name, size, seed) for name in names for seed in range(first_seed, first_seed + count)]


def measure(function, tasks, cache_folder=None):
    """`function` of each task, as an array. Cache only what does not depend on rtbe."""
    cached = Memory(cache_folder, verbose=0).cache(function) if cache_folder else function
    return np.array([cached(task) for task in tqdm(tasks, leave=False, disable=None)])


def leave_each_data_set_out(tasks, X, ap, moments=None):
    """Each task's AP as predicted by a regression on the other data sets' tasks."""
    predictor, groups = dataset.PerformancePredictor(moments), [task.data_set for task in tasks]
    return cross_val_predict(predictor, X, ap, groups=groups, cv=LeaveOneGroupOut())
