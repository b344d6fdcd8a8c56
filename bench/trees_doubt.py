"""`python -m bench.trees_doubt`: fits the constants of rtbe/sources/trees/doubt.py.

They bring the mean risk of complete rows near the error, over models of many sizes, on small tables that are
not set aside.
"""

import warnings

import numpy as np
from lightgbm import LGBMClassifier
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from rtbe.sources.trees.doubt import Constants, floor_of, growth_of, sureness
from rtbe.sources.trees.reading import read_forest

from . import datasets, protocol
from .harness import remember
from .tables import print_table
from .trees import table

TABLES = (
    *("cancer", "pima", "satimage", "credit_g", "yeast", "phoneme", "adult", "hpc_jobs", "credit_scoring"),
    *("support2", "grades", "flavia"),
)
LIGHT = {"n_jobs": 1, "verbose": -1}
MODELS = {
    "XGBoost": (XGBClassifier(n_jobs=1), 2000),
    "XGBoost on 400 rows": (XGBClassifier(n_jobs=1), 400),
    "XGBoost, shallow and slow": (XGBClassifier(max_depth=3, learning_rate=0.1, n_jobs=1), 2000),
    "LightGBM": (LGBMClassifier(**LIGHT), 2000),
    "LightGBM, small and slow": (LGBMClassifier(num_leaves=12, learning_rate=0.04, **LIGHT), 2000),
    "LightGBM, long, on 400 rows": (LGBMClassifier(n_estimators=300, **LIGHT), 400),
    "random forest": (RandomForestClassifier(random_state=0), 2000),
    "10 extra trees": (ExtraTreesClassifier(10, random_state=0), 2000),
    "30 trees with leaves of 5": (RandomForestClassifier(30, min_samples_leaf=5, random_state=0), 2000),
    "one tree": (DecisionTreeClassifier(random_state=0), 2000),
}


@remember
def fitted(estimator, n_rows, name):
    data = table(name)
    classes, y = np.unique(data.y_train[:n_rows], return_inverse=True)
    return clone(estimator).fit(data.X_train[:n_rows], y), classes


def outcome(estimator, n_rows, name):
    """The model's growth, its probabilities on the test rows, and its error there."""
    data, (model, classes) = table(name), fitted(estimator, n_rows, name)
    growth, shares = growth_of(read_forest(model), len(classes)), model.predict_proba(data.X)
    return growth, shares.astype(float), np.mean(classes[shares.argmax(axis=1)] != data.y)


def gap(constants, growth, shares, error):
    """The mean risk less the error, in points."""
    logs = np.log(shares + (1e-300 if growth.is_boosted else floor_of(growth, constants)))
    return 100 * (1 - softmax(sureness(growth, constants) * logs, axis=1).max(axis=1).mean() - error)


def main():
    datasets.require(name for name in TABLES if name not in protocol.CONSTRUCTED)
    warnings.simplefilter("ignore")
    cases = [outcome(*model, name) for model in MODELS.values() for name in TABLES]

    def gaps(values):
        return np.array([gap(Constants(*abs(values)), *case) for case in cases])

    def loss(values):
        """A risk that is too low counts double."""
        return np.mean(np.square(found := gaps(values)) * (1 + (found < 0)))

    best = minimize(loss, Constants(), tol=1e-3).x.round(2)
    found = gaps(best).reshape(len(MODELS), -1)
    lines = [[name, *(f"{x:.0f}" for x in own)] for name, own in zip(MODELS, found, strict=True)]
    print_table(f"Risk less error under {Constants(*abs(best).tolist())}", ["", *TABLES], lines)


if __name__ == "__main__":
    main()
