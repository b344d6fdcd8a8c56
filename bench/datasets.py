"""The data sets of the benchmarks, split and scaled in one way for all of them."""

import os
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

FOLDER = Path(os.environ.get("RTBE_DATA", Path(__file__).parents[2] / "shared" / "data"))
IMAGE_RANGES = {"digits": (0, 16), "usps": (-1, 1), "mnist": (0, 255)}


def read(name):
    """The arrays of one .npz file in the data folder."""
    with np.load(FOLDER / f"{name}.npz", allow_pickle=False) as arrays:
        return dict(arrays)


def lfw_pairs():
    """Features, labels and folds of View 2: |a - b| and (a + b) / 2 of the binary attributes."""
    arrays = read("lfw_attributes_binary")
    a, b = arrays["X"][arrays["view2_pairs"].T].astype(float)
    return np.hstack([abs(a - b), (a + b) / 2]), arrays["view2_same"].astype(int), arrays["view2_fold"]


def raw_split(name):
    """X_train, X_test, y_train, y_test: the published split, else a stratified 60/40."""
    if name == "lfw":
        X, y, fold = lfw_pairs()
        is_test = fold >= 6
    elif name in ("digits", "cancer"):
        X, y = (load_digits if name == "digits" else load_breast_cancer)(return_X_y=True)
        is_test = None
    else:
        arrays = read(name)
        if "X_train" in arrays:
            return [arrays[key] for key in ("X_train", "X_test", "y_train", "y_test")]
        X, y, is_test = arrays["X"], arrays["y"], arrays.get("is_test")
    if is_test is None:
        return train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)
    return X[~is_test], X[is_test], y[~is_test], y[is_test]


def split(name, max_train=None, max_test=None):
    """`raw_split` with images in [0, 1] and tables standardised, cut to seeded samples."""
    X_train, X_test, y_train, y_test = raw_split(name)
    rng = np.random.default_rng(0)
    train = np.sort(rng.permutation(len(y_train))[:max_train])
    test = np.sort(rng.permutation(len(y_test))[:max_test])
    parts = X_train[train], X_test[test]
    if name in IMAGE_RANGES:
        low, high = IMAGE_RANGES[name]
        X_train, X_test = (((X - low) / (high - low)).astype(float) for X in parts)
    else:
        X_train, X_test = map(StandardScaler().fit(parts[0].astype(float)).transform, parts)
    return X_train, X_test, y_train[train], y_test[test]
