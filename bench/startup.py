"""`python -m bench.startup`: from process start to the first prediction of a saved digits model."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.svm import SVC

import rtbe

from .datasets import split

PASSES = 21


def milliseconds(script):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], check=True)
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
        times = np.median(
            [[milliseconds(script) for script in scripts.values()] for _ in range(PASSES)], axis=0
        )
    print("| | milliseconds | beyond NumPy (target: 50) |\n| --- | --- | --- |")
    for name, value in zip(scripts, times, strict=True):
        print(f"| {name} | {value:.0f} | {value - times[0]:.0f} |")


if __name__ == "__main__":
    main()
