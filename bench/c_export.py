"""Exported models on an emulated Cortex-M4: python -m bench.c_export

Needs what .ci/firmware installs. The firmware is that of examples/cortex-m4. Instructions are counted by
QEMU, so they are the same on any computer, and they are not cycles.
"""

import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR

import rtbe
from bench import datasets

emulate = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "cortex-m4" / "run.py"))["emulate"]
K = 1024
N_ROWS = 400
N_HELD_OUT = 100
STEPS = {
    "RBF": lambda: [SVC(C=10)],
    "PCA, RBF": lambda: [PCA(10), SVC(C=10)],
    "logistic": lambda: [LogisticRegression()],
    "SVR": lambda: [SVR(C=100)],
    "PCA, SVR": lambda: [PCA(), SVR(C=100)],
}
MODELS = [
    ("cancer", "RBF", "conditional", "float32"),
    ("cancer", "RBF", "conditional", "float64"),
    ("cancer", "RBF", "average", "float32"),
    ("cancer", "RBF", "rtbe", "float32"),
    ("cancer", "RBF", "calibrated", "float32"),
    ("cancer", "PCA, RBF", "conditional", "float32"),
    ("cancer", "logistic", "conditional", "float32"),
    ("digits", "RBF", "conditional", "float32"),
    ("concrete", "SVR", "conditional", "float32"),
    ("concrete", "PCA, SVR", "conditional", "float32"),
]
BUDGETS = [("cancer", 16, 4), ("digits", 128, 16), ("digits", 64, 16), ("digits", 40, 8), ("usps", 256, 32)]


def problem(name, steps):
    """The source; and test rows, complete and with holes of their own, and their targets."""
    if name == "concrete":
        arrays = datasets.read(name)
        is_test = np.arange(len(arrays["y"])) % 5 < 2
        X, tests, y, truth = (arrays[key][part] for key in "Xy" for part in (~is_test, is_test))
    else:
        X, tests, y, truth = datasets.raw_split(name)
    scaler = MinMaxScaler() if name in datasets.IMAGE_RANGES else StandardScaler()
    source, rng = make_pipeline(scaler, *STEPS[steps]()).fit(X.astype(float), y), np.random.default_rng(0)
    order = rng.permutation(len(tests))
    tests = tests[order].astype(float)
    return source, tests, np.where(rng.random(tests.shape) < 0.3, np.nan, tests), truth[order]


def adapted(source, strategy, tests, truth, dtype="float64"):
    if strategy == "calibrated":
        return rtbe.adapt(source, dtype=dtype).calibrate(tests[-N_HELD_OUT:], truth[-N_HELD_OUT:])
    return rtbe.adapt(source, strategy=strategy, dtype=dtype)


def print_costs(header, names):
    print("| model | strategy | type | flash | RAM | complete | seen mask | new mask | labels | gap |")
    print("|---|---|---|---:|---:|---:|---:|---:|---:|---:|")
    for name, steps, strategy, dtype in MODELS:
        if name not in names:
            continue
        source, tests, holed, truth = problem(name, steps)
        adapted(source, strategy, tests, truth, dtype).export_c(header)
        holed = holed[:N_ROWS]
        rows = np.r_[np.repeat(holed, 2, axis=0), tests[:21]]
        run = emulate(header, rows.astype(dtype), flash="4M", ram="1M")
        answers, doubts = adapted(source, strategy, tests, truth).answer(rows)
        gap, same = abs(run.doubts - doubts).max(), f"{np.mean(run.answers == answers):.1%}"
        if steps.endswith("SVR"):
            gap, same = max(gap, abs(run.answers - answers).max()), ""
        new, seen = run.instructions[: 2 * len(holed)].reshape(-1, 2).T
        counts = (f"{np.median(some):,.0f}" for some in (run.instructions[-21:], seen, new))
        cells = f"{name}, {steps}", strategy, dtype, f"{run.flash:,}", f"{run.ram:,}", *counts, same
        print("|", " | ".join(cells), f"| {gap:.0e} |", flush=True)


def print_losses(header, names):
    print("| model | limits | flash | RAM | stated | with `rows` | found | accuracy | whole model's |")
    print("|---|---|---:|---:|---:|---:|---:|---:|---:|")
    for name, flash, ram in BUDGETS:
        if name not in names:
            continue
        source, tests, holed, truth = problem(name, "RBF")
        model, half = rtbe.adapt(source, dtype="float32"), len(tests) // 2
        limits = {"max_flash": flash * K, "max_ram": ram * K}
        stated = [model.export_c(header, **limits, rows=rows).with_holes for rows in (None, tests[:half])]
        run = emulate(header, holed[half:].astype(np.float32), flash=flash * K, ram=ram * K)
        labels, truth = model.predict(holed[half:]), truth[half:]
        shares = [change.answer for change in stated]
        shares += [np.mean(run.answers != labels), np.mean(run.answers == truth), np.mean(labels == truth)]
        cells = name, f"{flash}K, {ram}K", f"{run.flash:,}", f"{run.ram:,}", *(f"{s:.1%}" for s in shares)
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    if not all(map(shutil.which, ("make", "arm-none-eabi-gcc", "qemu-system-arm"))):
        sys.exit("This needs make, arm-none-eabi-gcc and qemu-system-arm, which .ci/firmware installs.")
    names = datasets.available(dict.fromkeys(name for name, *_ in MODELS + BUDGETS))
    with tempfile.TemporaryDirectory() as folder:
        print_costs(Path(folder) / "model.h", names)
        print()
        print_losses(Path(folder) / "model.h", names)
