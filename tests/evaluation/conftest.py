from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC


class Task(NamedTuple):
    source: object
    X: object
    y: object
    train: tuple


def _task(n_classes):
    X, y = make_classification(
        240, 6, n_informative=4, n_redundant=1, n_classes=n_classes, flip_y=0.05, random_state=0
    )
    return Task(SVC(C=3, gamma=0.2).fit(X[:150], y[:150]), X[150:], y[150:], (X[:150], y[:150]))


@pytest.fixture(scope="session")
def binary():
    return _task(2)


@pytest.fixture(scope="session")
def three():
    return _task(3)


@pytest.fixture(scope="session")
def clinic():
    """A frame with an id that the pipeline drops, and a text category that mostly decides the label."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "id": [f"p{i}" for i in range(200)],
            "age": rng.normal(50, 10, 200),
            "pain": rng.choice(["none", "mild", "sharp"], 200),
            "pulse": rng.normal(70, 8, 200),
        }
    )
    y = np.where(
        3 * (X["pain"] == "sharp") + (X["age"] - 60) / 10 + rng.normal(0, 0.5, 200) > 0, "ill", "well"
    )
    steps = make_column_transformer((StandardScaler(), ["age", "pulse"]), (OneHotEncoder(), ["pain"]))
    return Task(make_pipeline(steps, SVC()).fit(X[:120], y[:120]), X[120:], y[120:], (X[:120], y[:120]))


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    return Figure().subplots()
