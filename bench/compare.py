"""`python -m bench.compare CHECKOUT [WORD ...]`: rtbe's own timings, here and in another built checkout.

Each runs in a process of its own, and the two take turns. Words choose the cases whose names hold one.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from .peers import IMPUTERS, PEERS
from .speed_cases import CASES
from .tables import print_table

TURNS, SECONDS = 15, 0.01

# It runs in either checkout, with that one's rtbe and this one's cases.
WORKER = """
import sys, time, rtbe
sys.path.insert(0, sys.argv[1])
from bench.speed_cases import CASES
cases, known = {case.__name__: case for case in CASES}, None
for line in sys.stdin:
    *key, count = line.strip().split("|")
    if key != known:
        known, call = key, cases[key[0]](*key[1:])
        call()
    start = time.perf_counter()
    for _ in range(int(count)):
        call()
    print((time.perf_counter() - start) / int(count), flush=True)
"""


def start_worker(checkout):
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    command = [sys.executable, "-c", WORKER, Path(__file__).resolve().parents[1]]
    return subprocess.Popen(command, cwd=checkout, env=environment, **pipes)


def seconds(worker, key, count):
    print(*key, count, sep="|", file=worker.stdin)
    return float(worker.stdout.readline())


def main(other, *words):
    workers, rows = [start_worker(Path(path).resolve()) for path in (other, Path(__file__).parents[1])], []
    for case, (names, runners) in CASES.items():
        for key in ((case.__name__, name, who) for name in names for who in runners):
            if key[2] in (*PEERS, *IMPUTERS) or (words and not any(word in " ".join(key) for word in words)):
                continue
            count = int(SECONDS / min(seconds(worker, key, 2) for worker in workers)) + 1
            times = np.array([[seconds(worker, key, count) for worker in workers] for _ in range(TURNS)])
            before, after = 1e6 * np.median(times, axis=0)
            ratio = np.median(times[:, 1] / times[:, 0])
            rows.append([*key, f"{before:.4g}", f"{after:.4g}", f"{ratio:.2f}"])
    print_table("Microseconds", ["", "", "", "there", "here", "ratio"], rows)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not Path(sys.argv[1], "rtbe").is_dir():
        sys.exit("Name another built checkout: python -m bench.compare CHECKOUT [WORD ...]")
    main(*sys.argv[1:])
