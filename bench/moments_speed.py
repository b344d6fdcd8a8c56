"""Time the cubic steps against SciPy and NumPy, or `describe` on MNIST: python -m bench.moments_speed"""

import argparse
import resource
import sys
import time

import numpy as np
from scipy.sparse.csgraph import csgraph_from_dense, floyd_warshall
from threadpoolctl import threadpool_limits

from bench import datasets
from rtbe import dataset
from rtbe._runtime import _cpu
from rtbe.dataset import _graph
from rtbe.dataset._calibration import calibrate
from rtbe.dataset._detectors import ClosedFormDetectors
from rtbe.dataset._rows import Standardiser
from rtbe.dataset._similarity import mutual_similarity


def numpy_max_min(scores):
    """The fastest NumPy found: one triangle, along contiguous rows, in blocks that stay in the cache."""
    n, n_exemplars = scores.shape
    step = max(1, 2**16 // n_exemplars)
    product, smaller = np.empty((n, n)), np.empty((step, n_exemplars))
    for start in range(0, n, step):
        block = scores[start : start + step]
        work, found = smaller[: len(block)], product[:, start : start + step]
        for x in range(start, n):
            np.maximum.reduce(np.minimum(block, scores[x], out=work), axis=1, out=found[x])
    return np.tril(product) + np.tril(product, -1).T


def mnist_detections(n):
    """Calibrated scores of n fives on each other, a row for each exemplar."""
    X, _, y, _ = datasets.raw_split("mnist")
    positives, negatives = X[y == 5][:n], X[y != 5][:2000]
    standardise = Standardiser(positives, negatives)
    detectors = ClosedFormDetectors(standardise(negatives))
    exemplars = detectors.place(standardise(positives))
    scores = detectors.score(exemplars, exemplars)
    own, shared = calibrate(scores, detectors.score_negatives(exemplars))
    return own.then(shared).probabilities(scores)


def race(title, ours, theirs, repeats):
    """Print the best times of interleaved runs. Each contender is a function and its argument."""
    times, results = np.empty((repeats, 2)), [None, None]
    for repeat in range(repeats):
        for side, (function, argument) in enumerate((ours, theirs)):
            start = time.perf_counter()
            results[side] = function(argument)
            times[repeat, side] = time.perf_counter() - start
    fast, slow = times.min(axis=0)
    print(f"{title:58} {fast:7.3f} s against {slow:7.3f} s  {slow / fast:5.1f}x")
    return results


def time_kernels(n, repeats):
    detections = mnist_detections(n)
    K = mutual_similarity(detections)
    graph = csgraph_from_dense(1 - K, null_value=np.inf)
    _, costs = race(
        f"n = {n}: moments, SciPy's costs", (dataset.moments, K), (floyd_warshall, graph), repeats
    )
    print(f"  largest difference in cost: {abs(dataset.shortest_paths(K)[0] - costs).max():.1e}")

    random = np.random.default_rng(0).random((n, n))
    inputs = {"MNIST": np.ascontiguousarray(detections.T), "uniform": random}
    for name, scores in inputs.items():
        title = f"n = {n}: (max, min) product of {name} scores, NumPy"
        ours, theirs = race(title, (_graph.max_min_product, scores), (numpy_max_min, scores), repeats)
        np.testing.assert_array_equal(ours, theirs)


def time_describe():
    arrays = datasets.read("mnist")
    start = time.process_time()
    description = dataset.describe(arrays["X_train"], arrays["y_train"], progress=True)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{description}\n\n{seconds:.0f} s of CPU time; the process peaked at {peak / 1e9:.2f} GB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--describe", action="store_true", help="time describe on all of MNIST instead")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 2000])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(f"One thread, {_cpu.NAME}")
    with threadpool_limits(1):
        if arguments.describe:
            time_describe()
        else:
            for n in arguments.sizes:
                time_kernels(n, arguments.repeats)


if __name__ == "__main__":
    main()
