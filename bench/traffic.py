"""Learning from traffic, and the calibrated risk: `python -m bench.traffic [TABLE ...]`."""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import rtbe

from .datasets import raw_split
from .tables import print_table

TABLES = ("satimage", "spambase", "letter")
SIZES = 1000, 1500, 500, 1000  # rows to train on, to learn from, to hold out and to test on
N_BLOCKS, N_MASKS, N_BINS = 20, 6, 10


def parts(name):
    X_train, X_test, y_train, y_test = raw_split(name)
    X, y = np.r_[X_train, X_test].astype(float), np.r_[y_train, y_test]
    chosen = np.split(np.random.default_rng(0).permutation(len(y)), np.cumsum(SIZES))[:-1]
    return [(X[own], y[own]) for own in chosen]


def holed(X, share):
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


def masks(width):
    rng = np.random.default_rng(2)
    return [rng.permutation(width) >= share * width for share in np.linspace(0.1, 0.6, N_MASKS)]


def learning(name, path):
    train, (traffic, _), _, (X, y) = parts(name)
    source, rows = make_pipeline(StandardScaler(), LinearSVC(C=0.1)).fit(*train), holed(traffic, 0.1)
    (alone := rtbe.adapt(source)).save(path)
    for block in np.array_split(rows, N_BLOCKS):
        rtbe.load(path).learn(block).save(path)
    models, tried = (alone, alone.learn(rows), rtbe.load(path)), masks(X.shape[1])
    found = [[np.mean(model.predict(np.where(m, X, np.nan)) == y) for m in tried] for model in models]
    found.append([clone(source).fit(train[0][:, m], train[1]).score(X[:, m], y) for m in tried])
    return [name, *(f"{100 * np.mean(own):.1f}" for own in found)]


def calibration_error(model, rows, y):
    labels, risks = model.answer(rows)
    bins = np.array_split((risks - (labels != y))[np.argsort(risks)], N_BINS)
    return np.mean([abs(own.mean()) for own in bins])


def seconds(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def risk(name, path):
    train, _, held_out, (X, y) = parts(name)
    plain, tried = rtbe.adapt(make_pipeline(StandardScaler(), SVC(C=10)).fit(*train)), masks(X.shape[1])
    plain.calibrate(*held_out).save(path, masks=tried[::2])
    model, own = rtbe.load(path), holed(X, 0.3)
    tables = [np.where(mask, X, np.nan) for mask in tried]
    errors = [
        np.mean([calibration_error(one, rows, y) for rows in family])
        for family in (tables, [own])
        for one in (plain, model)
    ]
    truth = model.classes_ == np.c_[y]
    covered = [np.mean([model.predict_set(rows)[truth] for rows in tables[first::2]]) for first in (0, 1)]
    before, after = np.min([[seconds(one.risk, own) for one in (plain, model)] for _ in range(5)], axis=0)
    return [name, *(f"{value:.3f}" for value in (*errors, *covered)), f"{after / before:.2f}"]


def scale(n_blocks, path):
    block = np.random.default_rng(0).normal(size=(100_000, 30))
    source = make_pipeline(StandardScaler(), LinearSVC()).fit(block[:500], block[:500, 0] > 0)
    model, block, start = rtbe.adapt(source), holed(block, 0.1), time.process_time()
    tracemalloc.start()
    model.learn(block + 1e-3 * i for i in range(n_blocks)).save(path)
    peak, rate = tracemalloc.get_traced_memory()[1], n_blocks * len(block) / (time.process_time() - start)
    tracemalloc.stop()
    return [f"{n_blocks * len(block):,}", f"{rate:,.0f}", peak >> 20, f"{path.stat().st_size / 2**20:.1f}"]


def main(names):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.rtbe"
        header = ["", "alone", "one block", f"{N_BLOCKS} blocks, saved between", "retrained for each mask"]
        print_table("A linear model's accuracy, %", header, [learning(name, path) for name in names])
        header = ["", "shared masks", "calibrated", "own masks", "calibrated"]
        header += ["coverage, stored masks", "other masks", "time against uncalibrated"]
        print_table("After loading: calibration error", header, [risk(name, path) for name in names])
        header = ["rows", "rows a CPU-second", "peak MB", "file MB"]
        print_table("`learn` and `save`, 30 columns", header, [scale(count, path) for count in (10, 100)])


if __name__ == "__main__":
    main(sys.argv[1:] or TABLES)
