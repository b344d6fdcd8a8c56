"""`rtbe predict` on large CSV files: python -m bench.command_line [--memory]

Its time against a script of pandas, SimpleImputer and SVC, or its peak memory as the file grows. Each run
is a whole process on one thread, from its start to the written CSV.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import rtbe
from bench import datasets

N_MASKS = 5
DISTINCT_ROWS = 50_000
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
OURS = [sys.executable, "-m", "rtbe", "predict", "model.rtbe", "rows.csv", "-o", "ours.csv"]
PEER = """
import joblib, pandas
labels = joblib.load("model.joblib").predict(pandas.read_csv("rows.csv"))
pandas.DataFrame({"label": labels}).to_csv("peer.csv", index=False)
"""
# A process inherits the peak memory of the one that starts it, so a small one stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def prepare(folder, n_rows):
    """Both models, and test rows in random order, each under one of a few masks with 30% missing."""
    names = load_breast_cancer().feature_names
    X_train, X_test, y_train, _ = datasets.raw_split("cancer")
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), SVC(C=10))
    pipeline.fit(pd.DataFrame(X_train, columns=names), y_train)
    joblib.dump(pipeline, folder / "model.joblib")
    rtbe.adapt(pipeline, strategy="rtbe").save(folder / "model.rtbe")
    rng = np.random.default_rng(0)
    masks = np.array([rng.permutation(len(names)) < 0.3 * len(names) for _ in range(N_MASKS)])
    rows = np.where(rng.choice(masks, DISTINCT_ROWS), np.nan, rng.choice(X_test, DISTINCT_ROWS))
    header, _, lines = pd.DataFrame(rows, columns=names).to_csv(index=False).partition("\n")
    with open(folder / "rows.csv", "w") as file:
        file.writelines([header, "\n", *[lines] * (n_rows // DISTINCT_ROWS)])


def run(command, folder):
    """Seconds and peak megabytes."""
    start = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-c", MEASURE, *command], cwd=folder, env=os.environ | ONE_THREAD
    )
    return time.perf_counter() - start, int(peak) / (1 << (20 if sys.platform == "darwin" else 10))


def count_rows(path):
    with open(path, "rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b"")) - 1


def race(folder, n_rows, repeats):
    prepare(folder, n_rows)
    commands = {"rtbe predict": OURS, "pandas, SimpleImputer, SVC": [sys.executable, "-c", PEER]}
    runs = np.array([[run(command, folder) for command in commands.values()] for _ in range(repeats)])
    figures = np.median(runs, axis=0)
    counts = [count_rows(folder / name) for name in ("ours.csv", "peer.csv")]
    print(f"{(folder / 'rows.csv').stat().st_size >> 20} MB; the median of {repeats} interleaved runs")
    for name, count, (seconds, peak) in zip(commands, counts, figures, strict=True):
        print(f"{name:<28}{count:>12,} rows {seconds:6.2f} s {peak:6.0f} MB")
    print(f"{figures[1, 0] / figures[0, 0]:.1f}x")


def grow(folder):
    for n_rows in (100_000, 1_000_000, 10_000_000):
        prepare(folder, n_rows)
        _, peak = run(OURS, folder)
        print(f"{count_rows(folder / 'ours.csv'):>12,} rows {peak:6.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", action="store_true", help="needs 2 GB of temporary space")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.memory:
            grow(Path(folder))
        else:
            race(Path(folder), arguments.rows, arguments.repeats)


if __name__ == "__main__":
    main()
