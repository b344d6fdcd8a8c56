"""The models, masks and baselines that the conditional strategy is judged on."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Memory
from sklearn.impute import KNNImputer
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from . import datasets

NAMES = ("digits", "cancer", "usps", "satimage", "letter", "mfeat", "pima", "lfw", "spambase")
KERNELS = {"rbf": {"C": 10}, "linear": {"kernel": "linear", "C": 0.1}}
FRACTIONS = (0.3, 0.5, 0.7)
MASKS_EACH = 3

# Only what scikit-learn computes is kept between runs, never a result of rtbe's.
remember = Memory(Path(__file__).parents[1] / ".bench_cache", verbose=0).cache


class Case(NamedTuple):
    svm: SVC
    X_train: np.ndarray
    X: np.ndarray
    y_train: np.ndarray
    y: np.ndarray

    def under(self, masks):
        """The test rows under each mask in turn, and their labels."""
        return np.concatenate([np.where(mask, self.X, np.nan) for mask in masks]), np.tile(self.y, len(masks))

    def accuracy(self, labels):
        """In percent, of labels for the rows of `under`."""
        return 100 * np.mean(np.reshape(labels, (-1, len(self.y))) == self.y)


@remember
def fit(settings, X, y):
    return SVC(**settings).fit(X, y)


@cache
def case(name, kernel="rbf"):
    X_train, X, y_train, y = datasets.split(name, max_train=8000, max_test=600)
    return Case(fit(KERNELS[kernel], X_train, y_train), X_train, X, y_train, y)


def random_masks(n_features, fractions=FRACTIONS, count=MASKS_EACH):
    """True where a feature is present."""
    rng = np.random.default_rng(0)
    return np.array(
        [rng.permutation(n_features) >= round(f * n_features) for f in np.repeat(fractions, count)]
    )


@remember
def retrained_labels(settings, X_train, y_train, X, masks):
    return np.concatenate([SVC(**settings).fit(X_train[:, m], y_train).predict(X[:, m]) for m in masks])


@remember
def knn_imputed(X_train, rows):
    return KNNImputer().fit(X_train).transform(rows)


def judge_risk(model, rows, y):
    """AUROC; the mean gap between stated and observed error over ten equally full bins; and their means."""
    wrong, risk = model.predict(rows) != y, model.risk(rows)
    gaps = [abs(risk[part].mean() - wrong[part].mean()) for part in np.array_split(np.argsort(risk), 10)]
    return roc_auc_score(wrong, risk), np.mean(gaps), risk.mean(), wrong.mean()
