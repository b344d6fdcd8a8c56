import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import rtbe

MARKUP = "<b>$x_$</b>"
NUMBERS = ["age", "income", MARKUP]


def traffic(n, seed, holes=0.05):
    """Rows and their labels."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.normal(50, 10, n),
            "income": rng.lognormal(8, 1, n),
            MARKUP: rng.poisson(2, n).astype(float),
            "ward": rng.choice(["north", "south", "east"], n, p=[0.6, 0.3, 0.1]),
        }
    )
    y = np.where((X["age"] - 50) / 3 + rng.logistic(size=n) > 0, "ill", "well")
    return X.mask(rng.random(X.shape) < holes), y


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A loaded one."""
    X, y = traffic(400, 0, holes=0)
    encoder = OneHotEncoder(handle_unknown="ignore")
    steps = make_column_transformer((encoder, ["ward"]), (StandardScaler(), NUMBERS))
    path = tmp_path_factory.mktemp("model") / "model.rtbe"
    rtbe.adapt(make_pipeline(steps, LogisticRegression()).fit(X, y), missing_values=-999).save(path)
    return rtbe.load(path)


@pytest.fixture
def monitor(model):
    """One that has its baseline."""
    monitor = model.monitor()
    monitor.answer(traffic(1000, 1)[0])
    return monitor


def found(monitor):
    return [(alert["kind"], alert["column"]) for alert in monitor.status()["alerts"]]
