"""`python -m bench.speed`: time rtbe beside its peers and print the tables of docs/performance.md.

Arguments go to pytest, so `-k one_row` runs a part.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from rtbe._runtime import _cpu

from . import limits, speed_cases
from .peers import PEERS
from .speed_cases import BATCH_ROWS, CASES, DATA, GRAMS, GROWTH, MISSING, N_DOCUMENTS, ours
from .tables import print_table

HEADLINES = {
    "one complete row": ("one_row", "complete"),
    "one row, a mask seen before": ("one_row", "one mask"),
    "one row, a new mask": ("one_row", "new masks"),
    "a complete batch": ("batch", "complete"),
    "a batch with one mask": ("batch", "one mask"),
    "a batch, each row with its own": ("batch", "new masks"),
    "a regression's value and `std`": ("regression", "answer_one"),
}


def measure(arguments):
    """The machine, and for each case the microseconds of every round of every pass."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "timings.json")
        command = [sys.executable, "-m", "pytest", "-q", str(Path(__file__).with_name("test_speed.py"))]
        command += [f"--benchmark-json={path}", "--benchmark-quiet", "--disable-warnings", *arguments]
        run = subprocess.run(
            command, env={**os.environ, "OMP_NUM_THREADS": "1"}, capture_output=True, text=True
        )
        if run.returncode:
            sys.exit(run.stdout + run.stderr)
        report = json.loads(path.read_text())
    passes = defaultdict(list)
    for entry in report["benchmarks"]:
        passes[tuple(entry["extra_info"]["key"])].append(1e6 * np.array(entry["stats"]["data"]))
    return report["machine_info"]["cpu"]["brand_raw"], passes


def print_measured(title, header, rows):
    rows = [row for row in rows if not any("nan" in cell for cell in row)]  # cases that were not run
    if rows:
        print_table(title, header, rows)


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def line(label, values):
    return [label, *map(figure, values)]


def ratio(label, values):
    return [label, *(f"{value:.2f}x" if value < 3 else f"{value:.1f}x" for value in values)]


def geometric_mean(values):
    return np.exp(np.log(values).mean())


def main():
    machine, passes = measure(sys.argv[1:])
    print(f"{machine}, {_cpu.NAME} loops. Medians, in microseconds.")
    header, batch_rows = ["", *DATA], np.array([BATCH_ROWS[name] for name in DATA])

    def times(case, who, names=DATA):
        return np.array(
            [np.median([np.median(one) for one in passes[case, name, who]] or np.nan) for name in names]
        )

    def fastest(case, precisions=("float32", "float64")):
        return np.min([times(case, who) for who, (_, dtype) in PEERS.items() if dtype in precisions], axis=0)

    def race(title, case, per=1):
        runners = CASES[getattr(speed_cases, case)][1]
        print_measured(title, header, [line(who, times(case, who) / per) for who in runners])

    race("One row, by `decide`", "one_row")
    race("A batch, per row", "batch", batch_rows)
    race("One row of a regression, with its std", "regression")

    rows, shares = [], []
    rate = limits.SIDE**3 / times("limit", "arithmetic")
    for label, (case, who) in HEADLINES.items():
        is_batch, task = case == "batch", "regression" if case == "regression" else "classification"
        ratios = (fastest(case, ["float64"]) if is_batch else fastest(case)) / times(case, who)
        rows.append(ratio(label, [*ratios, geometric_mean(ratios)]))
        if who != "complete" and not np.isnan(rate).any():
            models = [ours(name, regression=case == "regression") for name in DATA]
            products = np.array([limits.work(model, MISSING, who == "new masks")[0] for model in models])
            # A batch reads the model once for many rows.
            least = products / rate, times("limit", task) / limits.REPEATS * (not is_batch)
            spent = times(case, who) / (batch_rows if is_batch else 1)
            cells = zip(np.max(least, axis=0) / spent, np.argmax(least, axis=0), strict=True)
            shares.append([label, *(f"{share:.0%} {'AB'[kind]}" for share, kind in cells)])
    print_measured("The fastest peer's time for complete rows / rtbe's", [*header, "geometric mean"], rows)
    print_measured("The share reached of the limit by arithmetic (A) or bandwidth (B)", header, shares)

    rows = [ratio(who, times("novelty", who) / times("one_row", who)) for who in ("one mask", "new masks")]
    print_measured("`novelty_one` / `decide`", header, rows)
    rows = [line(who, times("reading", who, ["30 columns"])) for who in ("an array", "a dict")]
    print_measured("`answer_one`, with ten columns of categories", ["", "30 columns"], rows)
    rows = [line(who, times("documents", who, GRAMS) / N_DOCUMENTS) for who in ("rtbe", "scikit-learn")]
    print_measured("A batch of documents through a linear model, per document", ["", *GRAMS], rows)

    rows = [
        ratio(masks, times("threads", f"1, {masks}") / times("threads", f"2, {masks}"))
        for masks in ("one mask", "new masks")
    ]
    print_measured("One thread / two", header, rows)

    def percentiles(name, who):
        rounds = np.concatenate(passes["latency", name, who] or [[np.nan]])
        return " / ".join(map(figure, np.percentile(rounds, [50, 99, 99.9])))

    rows = [[who, *(percentiles(name, who) for name in DATA)] for who in ("one mask", "new masks")]
    print_measured("Latency: 50th / 99th / 99.9th percentile, with the timer's own cost", header, rows)
    print_measured("Adapting", header, [line("seconds", times("adapt", "conditional") / 1e6)])

    rows = [line(who, times("growth", who, GROWTH)) for who in ("one mask", "new masks")]
    rows.append(line("`adapt`, seconds", times("growth", "adapt", GROWTH) / 1e6))
    print_measured("Growth from 50 features, 500 support vectors and 2 classes", ["", *GROWTH], rows)

    one = times("bias_estimation", "one row")
    rows = [line("one row", one), ratio("fastest peer / rtbe", fastest("one_row") / one)]
    for dtype in "float64", "float32":
        whole = times("bias_estimation", dtype)
        rows.append(line(f"a batch in {dtype}, per row", whole / batch_rows))
        rows.append(ratio(f"fastest {dtype} peer / rtbe", fastest("batch", [dtype]) / whole))
    rows.append(line("a new mask", times("bias_estimation", "a new mask")))
    print_measured('The strategy "rtbe"', header, rows)


if __name__ == "__main__":
    main()
