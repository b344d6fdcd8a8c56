"""`python -m bench.startup`: from process start to the first prediction of a saved digits model."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.svm import SVC

import rtbe

from .datasets import split
from .tables import print_table

PASSES = 41


def milliseconds(script, folder):
    # With compiled bytecode, as in any installed package.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)
    return 1e3 * (time.perf_counter() - start)


def main():
    X, _, y, _ = split("digits")
    svm, scripts = SVC(C=10).fit(X, y), {"`import numpy`": "import numpy"}
    with tempfile.TemporaryDirectory() as folder:
        for strategy in "rtbe", "conditional":
            path = Path(folder, strategy)
            rtbe.adapt(svm, strategy=strategy).save(path)
            scripts[strategy] = (
                f"import sys, rtbe; rtbe.load({str(path)!r}).predict_one([None] * 20 + [0.5] * 44); "
                "assert 'sklearn' not in sys.modules"
            )
        times = np.array(
            [[milliseconds(script, folder) for script in scripts.values()] for _ in range(PASSES)]
        )
    # Differences within a pass, since the machine's speed drifts between passes.
    medians = np.median([times, times - times[:, :1]], axis=1).T
    rows = [
        [name, f"{total:.0f}", f"{extra:.0f}"] for name, (total, extra) in zip(scripts, medians, strict=True)
    ]
    print_table("Start-up", ["", "milliseconds", "beyond NumPy"], rows)


if __name__ == "__main__":
    main()
