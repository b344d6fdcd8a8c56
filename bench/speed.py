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

from . import speed_cases
from .peers import IMPUTERS, PEERS
from .speed_cases import BATCH_ROWS, CASES, DATA, GROWTH
from .tables import print_table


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
    return [f"**{label}**", *(f"**{value:.2f}x**" if value < 3 else f"**{value:.1f}x**" for value in values)]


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

    def race(title, case, best, per=1):
        runners = CASES[getattr(speed_cases, case)][1]
        rows = [line(who, times(case, who) / per) for who in runners]
        for who in (who for who in runners if who not in PEERS | IMPUTERS):
            rows.append(ratio(f"fastest peer / {who}", best / times(case, who)))
        print_measured(title, header, rows)

    race("One row, by `decide`", "one_row", fastest("one_row"))
    race("A batch, per row, against float64 peers", "batch", fastest("batch", ["float64"]), batch_rows)
    race("One row of a regression, with its std", "regression", fastest("regression"))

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
