"""The data sets of the benchmarks. `python -m bench.datasets [NAME ...]` fetches those that OpenML has.

A data set comes with scikit-learn, or is NAME.npz in FOLDER or in its tables/. That holds unscaled `X` and
`y`, or `X_train`, `X_test`, `y_train` and `y_test`. A hole is NaN, a regression's `y` is of floats, and
`categorical` may flag the columns that hold codes. A log may have `time`, in seconds.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import fetch_openml, load_breast_cancer, load_diabetes, load_digits
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from rtbe._runtime.files import replacing

from . import MissingData

_ROOT = Path(__file__).resolve().parents[1]
_BESIDE = _ROOT.parent / "shared" / "data"
FOLDER = Path(os.environ.get("RTBE_DATA") or (_BESIDE if _BESIDE.is_dir() else _ROOT / "data"))
BUNDLED = {"digits": load_digits, "cancer": load_breast_cancer, "diabetes": load_diabetes}
# The id, the shape that confirms it, and the number of rows before the published test set.
OPENML = {
    "usps": (41082, (9298, 256), 7291),
    "mnist": (554, (70000, 784), 60000),
    "pima": (37, (768, 8), None),
    "letter": (6, (20000, 16), None),
    "satimage": (182, (6430, 36), None),
    "spambase": (44, (4601, 57), None),
    "tables/adult": (1590, (48842, 14), None),
    "tables/cmc": (23, (1473, 9), None),
    "tables/credit_g": (31, (1000, 20), None),
    "tables/pendigits": (32, (10992, 16), None),
    "tables/phoneme": (1489, (5404, 5), None),
    "tables/splice": (46, (3190, 60), None),
    "tables/wall_robot": (1497, (5456, 24), None),
}
_FETCHED = {Path(key).name: key for key in OPENML}
IMAGE_RANGES = {"digits": (0, 16), "usps": (-1, 1), "mnist": (0, 255)}

chosen = []  # by --tables; empty for all


def _stem(name):
    return "lfw_attributes_binary" if name == "lfw" else Path(name).name


def _path(name):
    paths = (folder / f"{_stem(name)}.npz" for folder in (FOLDER, FOLDER / "tables"))
    return next(filter(Path.exists, paths), None)


def _advice(names):
    stems = list(dict.fromkeys(map(_stem, names)))
    fetched, others = ([s for s in stems if (s in _FETCHED) == is_public] for is_public in (True, False))
    steps = [f"run `python -m bench.datasets {' '.join(fetched)}`"] * bool(fetched)
    steps += [f"set RTBE_DATA to a folder with the .npz of {', '.join(others)}"] * bool(others)
    return f"{' and '.join(steps)}; docs/contributing.md says more."


def require(names):
    """Raise MissingData unless all of them are at hand."""
    if absent := [name for name in names if name not in BUNDLED and not _path(name)]:
        raise MissingData(f"To get the data, {_advice(absent)}")


def available(names, otherwise=None, made=()):
    """Those that are chosen and at hand, or are among the ones that the caller has `made`.

    One line says how to get the others. If none is left, the result is `otherwise`, or else MissingData.
    """
    wanted = [name for name in names if Path(name).name in (chosen or [Path(name).name])]
    absent = [name for name in wanted if not (name in BUNDLED or name in made or _path(name))]
    found = [name for name in wanted if name not in absent]
    if not found and otherwise is None:
        require(absent)
        raise MissingData(f"--tables must name one of {', '.join(names)}.")
    if absent:
        print(f"For more data sets, {_advice(absent)}", file=sys.stderr)
    return found or list(otherwise)


def read(name):
    """The arrays of one data set."""
    require([name])
    if name in BUNDLED:
        arrays = dict(zip("Xy", BUNDLED[name](return_X_y=True), strict=True))
    else:
        with np.load(_path(name), allow_pickle=False) as file:
            arrays = dict(file)
    return {"categorical": np.zeros(arrays["X" if "X" in arrays else "X_train"].shape[1], bool)} | arrays


def lfw_pairs():
    """Features, labels and folds of View 2: |a - b| and (a + b) / 2 of the binary attributes."""
    arrays = read("lfw_attributes_binary")
    a, b = arrays["X"][arrays["view2_pairs"].T].astype(float)
    return np.hstack([abs(a - b), (a + b) / 2]), arrays["view2_same"].astype(int), arrays["view2_fold"]


def raw_split(name):
    """X_train, X_test, y_train, y_test: the published split, else 60/40 with classes stratified."""
    if name == "lfw":
        X, y, fold = lfw_pairs()
        is_test = fold >= 6
    else:
        arrays = read(name)
        if "X_train" in arrays:
            return [arrays[key] for key in ("X_train", "X_test", "y_train", "y_test")]
        X, y, is_test = arrays["X"], arrays["y"], arrays.get("is_test")
    if is_test is None:
        strata = None if y.dtype.kind == "f" else y
        return train_test_split(X, y, test_size=0.4, stratify=strata, random_state=0)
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


def fetch(name):
    """Write one of OpenML's data sets into FOLDER. Its classes are numbered in the order of their names."""
    number, shape, n_train = OPENML[_FETCHED[name]]
    found = fetch_openml(data_id=number, as_frame=False, parser="liac-arff")
    X, y = np.asarray(found.data, np.float32), found.target
    if X.shape != shape:
        raise ValueError(f"its shape is {X.shape}, not {shape}")
    # OpenML counts USPS's digits from 1 to 10, which do not sort as text.
    y = np.unique(y.astype(int) if name == "usps" else y, return_inverse=True)[1]
    arrays = {"X": X, "y": y}
    if n_train:
        arrays = {
            "X_train": X[:n_train],
            "X_test": X[n_train:],
            "y_train": y[:n_train],
            "y_test": y[n_train:],
        }
    categorical = [column in found.categories for column in found.feature_names]
    path = FOLDER / f"{_FETCHED[name]}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary, open(temporary, "wb") as file:
        np.savez(file, **arrays, categorical=categorical, feature_names=found.feature_names)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(_FETCHED)}; by default all")
    names = parser.parse_args(arguments).names or list(_FETCHED)
    if unknown := set(names) - set(_FETCHED):
        parser.error(f"choose among {', '.join(_FETCHED)}, not {', '.join(sorted(unknown))}")
    failures = []
    for name in names:
        try:
            if not _path(name):
                fetch(name)
            print(_path(name), flush=True)
        except OSError as error:
            sys.exit(
                f"Could not fetch {name} ({error}). Try again, or set RTBE_DATA to a folder that has it."
            )
        except ValueError as error:  # the others may still be good
            failures.append(f"OpenML's {name} was left out: {error}.")
    if failures:
        sys.exit(" ".join(failures))


if __name__ == "__main__":
    main()
