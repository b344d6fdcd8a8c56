import numpy as np
import pytest
from sklearn.datasets import load_digits

from rtbe import dataset


@pytest.fixture(scope="session")
def digits():
    X, y = load_digits(return_X_y=True)
    return X[:500], y[:500]


@pytest.fixture(scope="session")
def described(digits):
    return dataset.describe(*digits)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
