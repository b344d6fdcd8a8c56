"""`python -m bench.costs [PART ...]`: the times and the memory that bench.speed does not measure.

All is on one thread. `command_memory` needs 2 GB of temporary space.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import rtbe

from . import datasets, peers
from .harness import remember, run
from .protocol import random_masks
from .tables import print_table

N_COLUMNS, N_TIMED, ROUNDS = 30, 2000, 7  # for timing trees
PREDICT = "-m", "rtbe", "predict", "model.rtbe", "rows.csv", "-o", "ours.csv"
PEER = """
import joblib, pandas
labels = joblib.load("model.joblib").predict(pandas.read_csv("rows.csv"))
pandas.DataFrame({"label": labels}).to_csv("peer.csv", index=False)
"""
# A process inherits the peak memory of the one that starts it, so a small one stands between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(arguments, folder):
    """The seconds and peak megabytes of a Python process, with compiled bytecode as when installed."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder)}
    command = [sys.executable, "-c", MEASURE, sys.executable, *arguments]
    seconds, peak = map(float, subprocess.check_output(command, cwd=folder, env=environment).split())
    return seconds, peak / (1 << (20 if sys.platform == "darwin" else 10))


def peak_megabytes(call):
    """Beyond the result. Every buffer of the compiled code is a NumPy array, so tracemalloc sees them all."""
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1] - getattr(result, "nbytes", 0)
    tracemalloc.stop()
    return f"{peak / 1e6:.1f}"


def cpu_seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def fitted(name):
    X, X_test, y, _ = datasets.split(name)
    return SVC(C=10).fit(X, y), X_test


def startup():
    """From the start of a process to the first prediction of a saved digits model."""
    svm, scripts = fitted("digits")[0], {"`import numpy`": "import numpy"}
    with tempfile.TemporaryDirectory() as folder:
        for strategy in "conditional", "rtbe":
            rtbe.adapt(svm, strategy=strategy).save(Path(folder, f"{strategy}.rtbe"))
            scripts[strategy] = (
                f"import sys, rtbe; rtbe.load('{strategy}.rtbe').predict_one([None] * 20 + [0.5] * 44); "
                "assert 'sklearn' not in sys.modules"
            )
        times = 1e3 * np.array([[process(["-c", s], folder)[0] for s in scripts.values()] for _ in range(41)])
    # Differences within a pass, since the machine's speed drifts between passes.
    medians = np.median([times, times - times[:, :1]], axis=1).T
    lines = [[name, *(f"{x:.0f}" for x in own)] for name, own in zip(scripts, medians, strict=True)]
    print_table("Start-up", ["", "milliseconds", "beyond NumPy"], lines)


def memory():
    (svm, X), lines = fitted("digits"), []
    holed = np.where(random_masks(64, [0.3], 1), X, np.nan).astype(np.float32)
    for count in 10_000, 100_000, 1_000_000:
        call = partial(rtbe.adapt(svm).predict, np.resize(holed, (count, 64)))
        lines.append([f"{count:,}", peak_megabytes(call)])
    print_table("`predict` on digits, beyond the model, the input and the output", ["rows", "peak MB"], lines)


def float32():
    lines = []
    for name in datasets.available(["cancer", "digits", "usps", "pendigits"]):
        svm, X = fitted(name)
        X = np.vstack([X, *(np.where(mask, X, np.nan) for mask in random_masks(X.shape[1], [0.3], 20))])
        wide, narrow = (rtbe.adapt(svm, dtype=dtype).predict(X) for dtype in ("float64", "float32"))
        lines.append([name, f"{len(X):,}", np.sum(wide != narrow)])
    print_table("Labels that float32 changes, complete and under 20 masks", ["", "rows", "changed"], lines)


def sparse_rows(n_features=10**6, n_rows=5000, n_values=100):
    rng = np.random.default_rng(0)
    entries = np.repeat(np.arange(n_rows), n_values), rng.integers(n_features, size=n_rows * n_values)
    entries = tuple(part.astype(np.int32) for part in entries)
    return scipy.sparse.csr_matrix((rng.random(n_rows * n_values) / 5, entries), (n_rows, n_features))


def width():
    """SVMs of which nearly every row is a support vector."""
    tables = [make_classification(300, n, n_informative=20, random_state=0) for n in (1000, 10_000)]
    lines = []
    for X, y in [*tables, (sparse_rows(), np.arange(5000) % 2)]:
        is_sparse = scipy.sparse.issparse(X)
        adapt = partial(rtbe.adapt, SVC(gamma=1.0 if is_sparse else "scale").fit(X, y))
        rows = np.where(random_masks(X.shape[1], [0.3], 5), X[:5].toarray() if is_sparse else X[:5], np.nan)
        model = adapt()
        each = np.median([cpu_seconds(partial(model.decide, row)) for row in rows])
        name = f"{X.shape[0]:,} x {X.shape[1]:,}{', sparse' * is_sparse}"
        lines.append([name, f"{cpu_seconds(adapt):.2f}", peak_megabytes(adapt), f"{1e3 * each:.2f}"])
    print_table("Wide models", ["training set", "`adapt`, s", "its peak MB", "a new mask, ms"], lines)


def write_file_and_models(folder, n_rows, n_distinct=50_000):
    """Test rows in random order, each under one of five masks with 30% missing."""
    names = load_breast_cancer().feature_names
    X_train, X_test, y_train, _ = datasets.raw_split("cancer")
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), SVC(C=10))
    pipeline.fit(pd.DataFrame(X_train, columns=names), y_train)
    joblib.dump(pipeline, Path(folder, "model.joblib"))
    rtbe.adapt(pipeline).save(Path(folder, "model.rtbe"))
    rng, masks = np.random.default_rng(0), random_masks(len(names), [0.3], 5)
    rows = np.where(rng.choice(masks, n_distinct), rng.choice(X_test, n_distinct), np.nan)
    header, _, lines = pd.DataFrame(rows, columns=names).to_csv(index=False).partition("\n")
    with open(Path(folder, "rows.csv"), "w") as file:
        file.writelines([header, "\n", *[lines] * (n_rows // n_distinct)])


def command():
    commands = {"`rtbe predict`": PREDICT, "pandas, `SimpleImputer` and `SVC`": ["-c", PEER]}
    with tempfile.TemporaryDirectory() as folder:
        write_file_and_models(folder, 1_000_000)
        runs = np.median([[process(one, folder) for one in commands.values()] for _ in range(3)], axis=0)
    lines = [
        [name, f"{seconds:.2f}", f"{peak:.0f}"] for name, (seconds, peak) in zip(commands, runs, strict=True)
    ]
    print_table(
        "A whole process on a CSV file of a million rows and 30 columns", ["", "seconds", "peak MB"], lines
    )


def command_memory():
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in 100_000, 1_000_000, 10_000_000:
            write_file_and_models(folder, n_rows)
            lines.append([f"{n_rows:,}", f"{process(PREDICT, folder)[1]:.0f}"])
    print_table("`rtbe predict` as the file grows", ["rows", "peak MB"], lines)


def tree_runtimes(light, X, y):
    """Each as a function of rows, and the type that it takes. XGBoost grows trees of the same size."""
    from xgboost import XGBClassifier

    extreme = XGBClassifier(max_depth=0, max_leaves=31, grow_policy="lossguide", learning_rate=0.1, n_jobs=1)
    booster = extreme.fit(X, y).get_booster()
    found = {
        "LightGBM": (lambda rows: light.booster_.predict(rows, num_threads=1), float),
        "XGBoost": (booster.inplace_predict, np.float32),
        "ONNX Runtime": (peers.onnx_runtime(light, X), np.float32),
    }
    if find_spec("lleaves"):
        found["lleaves"] = (peers.compiled_trees(light, X), float)
    return found


def microseconds(jobs):
    """Of CPU time for each row, at best. The jobs take turns, so that a busy machine slows them alike."""
    best = dict.fromkeys(jobs, np.inf)
    for _ in range(ROUNDS):
        for key, (function, arguments) in jobs.items():
            start = time.process_time()
            for argument in arguments:
                function(argument)
            spent = time.process_time() - start
            best[key] = min(best[key], 1e6 * spent / len(arguments) / len(np.atleast_2d(arguments[0])))
    return best


def trees():
    from lightgbm import LGBMClassifier

    X, y = make_classification(5000 + 5 * N_TIMED, N_COLUMNS, n_informative=15, flip_y=0.1, random_state=0)
    (X, rows), y = np.split(X, [5000]), y[:5000]
    light = LGBMClassifier(n_jobs=1, verbose=-1).fit(X, y)
    model, jobs = rtbe.adapt(light), {}
    holed = np.where(np.random.default_rng(0).permutation(N_COLUMNS) < 0.3 * N_COLUMNS, np.nan, rows)
    for name, (function, dtype) in tree_runtimes(light, X, y).items():
        own = rows.astype(dtype)
        jobs |= {(name, 0): (function, list(own[:N_TIMED, np.newaxis])), (name, 1): (function, [own])}
    for name, own in ("rtbe, with its risk", rows), ("the same with 30% missing", holed):
        jobs |= {(name, 0): (model.decide, list(own[:N_TIMED])), (name, 1): (model.answer, [own])}
    times = microseconds(jobs)
    lines = [[name, f"{times[name, 0]:.1f}", f"{times[name, 1]:.2f}"] for name, way in jobs if not way]
    print_table(
        "Microseconds for a row, with 100 trees of 31 leaves",
        ["", "one row from Python", "in a batch"],
        lines,
    )


@remember
def long_booster():
    from lightgbm import LGBMClassifier

    X, y = make_classification(1000, 100, n_informative=40, flip_y=0.3, random_state=0)
    booster = LGBMClassifier(
        n_estimators=10_000, learning_rate=0.002, colsample_bytree=0.2, n_jobs=1, verbose=-1
    )
    return booster.fit(X, y).booster_


def adapting_trees():
    from lightgbm import Booster

    booster, lines = long_booster(), []
    for count in 100, 1000, 10_000:
        own = Booster(model_str=booster.model_to_string(count))
        lines.append([f"{own.num_trees():,}", f"{cpu_seconds(partial(rtbe.adapt, own)):.1f}"])
    print_table("`adapt` with no data, on 100 columns", ["trees", "seconds"], lines)


if __name__ == "__main__":
    run(__doc__, startup, memory, float32, width, command, command_memory, trees, adapting_trees)
