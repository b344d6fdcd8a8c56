"""What a row's connectivity is good for, and the pictures of it: python -m bench.moments_rows"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from bench import datasets
from bench.moments_tables import show
from rtbe import dataset

FLIPPED_SHARE = 0.05
KEPT_SHARE = 0.25


def find_flipped_labels(X, y, rng):
    n_classes, count = y.max() + 1, round(FLIPPED_SHARE * len(y))
    flipped = rng.permutation(len(y)) < count
    description = dataset.describe(X, (y + flipped * rng.integers(1, n_classes, len(y))) % n_classes)
    ranked = flipped[description.likely_mislabelled(len(y))]
    return {"AUROC": roc_auc_score(ranked, -np.arange(len(y))), "precision": ranked[:count].mean()}


def train_on_samples(X, X_test, y, y_test, rng):
    description = dataset.describe(X, y)
    samples = {end: description.sample(KEPT_SHARE, end) for end in ("high", "low")}
    sizes = np.bincount(y[samples["high"]])
    samples["random"] = np.concatenate(
        [rng.permutation(c.rows)[: sizes[c.label]] for c in description.values()]
    )
    return {name: SVC().fit(X[rows], y[rows]).score(X_test, y_test) for name, rows in samples.items()}


def draw_pictures(folder):
    X, _, y, _ = datasets.split("mnist", max_train=3000, max_test=1)
    pictures = dataset.ConnectivityDisplay.from_description(dataset.describe(X, y), X, image_shape=(28, 28))
    pictures.figure_.savefig(folder / "connectivity.png", dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=Path, help="a folder for the picture of MNIST's rows")
    folder = parser.parse_args().pictures
    rng, rows = np.random.default_rng(0), {}
    for name in ("usps", "mnist", "letter", "satimage", "spambase"):
        X, X_test, y, y_test = datasets.split(name, max_train=2000, max_test=2000)
        rows[name] = find_flipped_labels(X, y, rng) | train_on_samples(X, X_test, y, y_test, rng)
    show(
        f"Finding {FLIPPED_SHARE:.0%} flipped labels; an SVM's accuracy from {KEPT_SHARE:.0%} of the rows",
        rows,
    )
    if folder:
        draw_pictures(folder)


if __name__ == "__main__":
    main()
