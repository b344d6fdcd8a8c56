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

from .peers import PEERS
from .tables import print_table
from .test_speed import BATCH_ROWS, CASES, DATA, GROWTH, latency

ONE_ROW_TARGETS = {"cancer": "8x", "digits": "10x", "usps": "4x"}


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


def main():
    machine, passes = measure(sys.argv[1:])
    print(f"{machine}, {_cpu.NAME} loops. Medians, in microseconds.")

    def times(case, who, per_row=False):
        medians = [np.median([np.median(one) for one in passes[case, name, who]] or np.nan) for name in DATA]
        return np.array(medians) / [BATCH_ROWS[name] if per_row else 1 for name in DATA]

    def line(label, values):
        return [label, *map(figure, values)]

    def ratio(label, values):
        return [
            f"**{label}**",
            *(f"**{value:.2f}x**" if value < 3 else f"**{value:.1f}x**" for value in values),
        ]

    def fastest(case, precisions, per_row=False):
        return np.min(
            [times(case, who, per_row) for who, (_, dtype) in PEERS.items() if dtype in precisions], axis=0
        )

    header, targets = ["", *DATA], ", ".join(ONE_ROW_TARGETS[name] for name in DATA)
    rows = [line(who, times("one_row", who)) for who in ("rtbe", "rtbe complete", *PEERS)]
    best = fastest("one_row", ("float32", "float64"))
    rows.append(ratio(f"fastest peer / rtbe (targets {targets})", best / times("one_row", "rtbe")))
    rows.append(ratio("the same, rtbe on complete rows", best / times("one_row", "rtbe complete")))
    print_measured("One row", header, rows)

    runners = ("rtbe 64", "rtbe 64 complete", "rtbe 32", "rtbe 32 complete", *PEERS)
    rows = [line(who, times("batch", who, True)) for who in runners]
    for bits in 64, 32:
        best = fastest("batch", (f"float{bits}",), True)
        rows.append(
            ratio(
                f"float{bits}: fastest peer / rtbe (target 3x)", best / times("batch", f"rtbe {bits}", True)
            )
        )
        rows.append(
            ratio("the same, rtbe on complete rows", best / times("batch", f"rtbe {bits} complete", True))
        )
    print_measured("A batch that shares a mask, per row", header, rows)

    ours, product = times("new_mask", "rtbe"), times("new_mask", "NumPy")
    rows = [line("rtbe", ours), line("NumPy's `S @ S.T`", product)]
    rows.append(ratio("rtbe / NumPy (target on digits and usps: 2x at most)", ours / product))
    print_measured("A new mask", header, rows)
    speedup = times("threads", "1") / times("threads", "2")
    print_measured("Threads", header, [ratio("one thread / two (target 1.7x)", speedup)])

    works = ["one row", "batch", "new mask"]
    rows = [
        line(size, [np.median(np.concatenate(passes["growth", size, work] or [[np.nan]])) for work in works])
        for size in GROWTH
    ]
    print_measured("Growth from 1,000 rows, 50 features and 500 support vectors", ["", *works], rows)

    def percentiles(name, who):
        rounds = np.concatenate(passes["latency", name, who] or [[np.nan]])
        return " / ".join(map(figure, np.percentile(rounds, [50, 99, 99.9])))

    rows = [[who, *(percentiles(name, who) for name in DATA)] for who in CASES[latency][1]]
    print_measured("Latency: 50th / 99th / 99.9th percentile, with the timer's own cost", header, rows)


if __name__ == "__main__":
    main()
