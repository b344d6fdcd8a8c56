"""The timings behind `python -m bench.speed`, for pytest-benchmark.

Each case is timed briefly in each of several passes, so that a slow spell of the machine falls on all.
"""

import itertools
import os
from functools import cache, partial

import numpy as np
import pytest
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import rtbe

from . import datasets
from .peers import PEERS

PASSES = int(os.environ.get("RTBE_PASSES", 5))
DATA = ["cancer", "digits", *(["usps"] if (datasets.FOLDER / "usps.npz").exists() else [])]
BATCH_ROWS = {"cancer": 10_000, "digits": 2_000, "usps": 500}
LARGE_BATCH_ROWS = {"cancer": 500_000, "digits": 50_000, "usps": 10_000}
MISSING = 0.3


@cache
def problem(name):
    X, X_test, y, _ = datasets.split(name)
    return SVC(C=10).fit(X, y), X, y, X_test


@cache
def peer(name, who):
    build, dtype = PEERS[who]
    svm, X, y, X_test = problem(name)
    predict = build(svm, X.astype(dtype), y)
    assert np.mean(predict(X_test[:200].astype(dtype)) == svm.predict(X_test[:200])) > 0.97
    return predict


@cache
def ours(name, strategy="rtbe", **options):
    return rtbe.adapt(problem(name)[0], strategy=strategy, **options)


def mask(width, seed=0):
    return np.random.default_rng(seed).permutation(width) >= round(MISSING * width)


def rows_for(name, count, who):
    X = problem(name)[3]
    X = np.resize(X, (count, X.shape[1])).astype(PEERS[who][1] if who in PEERS else float)
    return X if who in PEERS or "complete" in who else np.where(mask(X.shape[1]), X, np.nan)


def one_row(name, who):
    rows = rows_for(name, 1, who)
    return partial(peer(name, who), rows) if who in PEERS else partial(ours(name).predict_one, rows[0])


def batch(name, who):
    predict = peer(name, who) if who in PEERS else ours(name, dtype=f"float{who[5:7]}").predict
    return partial(predict, rows_for(name, BATCH_ROWS[name], who))


def new_mask(name, who):
    vectors = problem(name)[0].support_vectors_
    if who == "NumPy":
        selected = np.ascontiguousarray(vectors[:, mask(vectors.shape[1])])
        return lambda: selected @ selected.T
    # With no cache, each of two alternating masks is new every time.
    masks, model = (
        itertools.cycle([mask(vectors.shape[1], seed) for seed in (0, 1)]),
        ours(name, cache_bytes=0),
    )
    return lambda: model.for_mask(next(masks)).bias


def threads(name, who):
    return partial(ours(name, n_jobs=int(who)).predict, rows_for(name, LARGE_BATCH_ROWS[name], who))


@cache
def synthetic(n_vectors, n_features):
    """A model of which every training row is a support vector."""
    rng = np.random.default_rng(0)
    svm = SVC(C=1e-3).fit(rng.normal(size=(n_vectors, n_features)), np.arange(n_vectors) % 2)
    return rtbe.adapt(svm, strategy="rtbe", cache_bytes=0)


GROWTH = {
    "base": (1000, 50, 500),
    "10x rows": (10_000, 50, 500),
    "10x features": (1000, 500, 500),
    "10x support vectors": (1000, 50, 5000),
}


def growth(name, who):
    n_rows, n_features, n_vectors = GROWTH[name]
    model, X = synthetic(n_vectors, n_features), np.random.default_rng(1).normal(size=(n_rows, n_features))
    X[:, ~mask(n_features)] = np.nan
    masks = itertools.cycle([mask(n_features, seed) for seed in (1, 2)])
    return {
        "one row": partial(model.predict_one, X[0]),
        "batch": partial(model.predict, X),
        "new mask": lambda: model.for_mask(next(masks)),
    }[who]


def latency(name, who):
    """Different rows each call, with a mask seen before."""
    strategy, method = who.split()
    rows, call = itertools.cycle(list(rows_for(name, 500, who))), getattr(ours(name, strategy), method)
    return lambda: call(next(rows))


CASES = {
    one_row: (DATA, ["rtbe", "rtbe complete", *PEERS]),
    batch: (DATA, ["rtbe 64", "rtbe 32", "rtbe 64 complete", "rtbe 32 complete", *PEERS]),
    new_mask: (DATA, ["rtbe", "NumPy"]),
    threads: (DATA, ["1", "2"]),
    growth: (GROWTH, ["one row", "batch", "new mask"]),
    latency: (
        DATA,
        [f"{s} {method}" for s in ("rtbe", "conditional") for method in ("predict_one", "decide")],
    ),
}


@pytest.mark.benchmark(max_time=0.05, min_rounds=2, min_time=2e-5, warmup=False)
@pytest.mark.parametrize(
    ("case", "name", "who"),
    [
        pytest.param(case, name, who, id=f"{case.__name__}-{name}-{who}-{number}".replace(" ", "_"))
        for number in range(PASSES)
        for case, (names, runners) in CASES.items()
        for name in names
        for who in runners
    ],
)
def test_speed(benchmark, case, name, who):
    benchmark.group = f"{case.__name__}, {name}"
    benchmark.extra_info["key"] = case.__name__, name, who
    with threadpool_limits(1):
        call = case(name, who)
        call()
        if case is latency:
            benchmark.pedantic(call, rounds=3000)
        else:
            benchmark(call)
