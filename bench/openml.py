"""The paper's data sets that OpenML has, saved in the form that bench/datasets.py reads."""

import numpy as np
from sklearn.datasets import fetch_openml

from rtbe._runtime.files import replacing

IDS = {"usps": 41082, "mnist": 554, "pima": 37}
SHAPES = {"usps": (9298, 256), "mnist": (70000, 784), "pima": (768, 8)}


def fetch(name, folder):
    """Write `name`.npz into `folder`, unless it is there."""
    path = folder / f"{name}.npz"
    if path.exists():
        return
    X, y = fetch_openml(data_id=IDS[name], as_frame=False, return_X_y=True, parser="liac-arff")
    if X.shape != SHAPES[name]:
        raise ValueError(f"OpenML's {name} has the shape {X.shape}, not {SHAPES[name]}.")
    if name == "usps":
        arrays = _cut(X.astype(np.float32), y.astype(int) - 1, 7291)  # OpenML counts the digits from 1
    elif name == "mnist":
        arrays = _cut(X.astype(np.uint8), y.astype(int), 60000)
    else:
        arrays = {"X": X, "y": (y == "tested_positive").astype(int)}
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary, open(temporary, "wb") as file:
        np.savez(file, **arrays)


def _cut(X, y, n_train):
    return {"X_train": X[:n_train], "X_test": X[n_train:], "y_train": y[:n_train], "y_test": y[n_train:]}
