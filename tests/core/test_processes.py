"""Threads, forks, signals and memory."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVC

import rtbe
from tests.rounding import ESTIMATED

from .samples import blobs, classifier, with_holes

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.mark.parametrize("strategy", ["rtbe", "auto"])
def test_many_threads_while_the_cache_evicts(strategy):
    svm, X, _ = classifier(n_features=8)
    rows = with_holes(np.tile(X, (3, 1)))
    expected = rtbe.adapt(svm, strategy=strategy).risk(rows)
    model = rtbe.adapt(svm, strategy=strategy, cache_bytes=4000)

    def check(seed):
        order = np.random.default_rng(seed).permutation(len(rows))
        assert_allclose(model.risk(rows[order]), expected[order], atol=ESTIMATED)
        assert_allclose([model.decide(rows[i])[1] for i in order], expected[order], atol=ESTIMATED)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(check, range(32)))


def test_views_and_bound_methods_can_be_pickled():
    svm, X, _ = classifier()
    model, present = rtbe.adapt(svm, strategy="rtbe"), np.arange(6) > 1
    for call, rows in [
        (model.predict_one, X[0]),
        (model.decide, X[0]),
        (model.for_mask(present).decision_function, X[:, present]),
        (model.for_transform(X[:2]).decision_function, X @ X[:2].T),
    ]:
        assert_allclose(pickle.loads(pickle.dumps(call))(rows), call(rows))


@posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forking_while_another_thread_predicts():
    svm, X, _ = classifier()
    model, rows = rtbe.adapt(svm, n_jobs=2, cache_bytes=2000), with_holes(np.tile(X, (5, 1)))
    expected, done = model.predict(rows), threading.Event()

    def keep_busy():
        while not done.is_set():
            model.predict_one(rows[np.random.default_rng().integers(len(rows))])

    thread = threading.Thread(target=keep_busy)
    thread.start()
    try:
        for _ in range(3):
            child = multiprocessing.get_context("fork").Process(
                target=lambda: os._exit(int((model.predict(rows) != expected).any())), daemon=True
            )
            child.start()
            child.join(60)
            assert child.exitcode == 0
    finally:
        done.set()
        thread.join()


@posix
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("method", ["predict", "mask_risk"])
def test_ctrl_c_stops_a_long_call_and_leaves_the_model_usable(n_jobs, method):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 200)), rng.integers(2, size=1500)
    svm = SVC().fit(X, y)
    model, rows = rtbe.adapt(svm, strategy="rtbe", n_jobs=n_jobs), with_holes(np.tile(X, (10, 1)))
    model.mask_risk(X[:1])
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.process_time()  # work done, which a busy machine does not inflate
    with pytest.raises(KeyboardInterrupt):
        getattr(model, method)(rows)  # minutes of work
    assert time.process_time() - start < 1.2 * n_jobs
    assert_allclose(
        model.decision_function(rows[:2]), rtbe.adapt(svm, strategy="rtbe").decision_function(rows[:2])
    )


@pytest.mark.skipif(sys.platform != "linux" or "LD_PRELOAD" in os.environ, reason="reads Linux's figures")
def test_a_million_masks_leave_memory_flat():
    script = """
import resource, numpy as np, rtbe
from sklearn.svm import SVC
rng = np.random.default_rng(0)
model = rtbe.adapt(SVC().fit(rng.normal(size=(4, 40)), [0, 1] * 2), strategy="rtbe", cache_bytes=1 << 20)
for _ in range(100):
    model.predict(np.where(rng.random((10_000, 40)) < 0.5, np.nan, 1.0))
    print(open("/proc/self/statm").read().split()[1])
"""
    pages = np.array(subprocess.check_output([sys.executable, "-c", script], text=True).split(), int)
    assert (pages[-1] - pages[10]) * os.sysconf("SC_PAGE_SIZE") < 8 << 20


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("strategy", ["conditional", "average", "rtbe"])
def test_a_mask_seen_before_allocates_nothing(strategy):
    svm, X, _ = classifier(n_features=8)
    decide, rows = rtbe.adapt(svm, strategy=strategy).decide, list(with_holes(X[:10]))
    expected = [decide(row) for row in rows]
    assert [decide(row) for row in rows] == expected  # the second sighting stores a mask
    assert [peak_bytes(partial(decide, row)) for row in rows] == [0] * len(rows)
    assert [decide(row) for row in rows] == expected


def test_memory_does_not_grow_with_the_rows():
    svm, X, _ = classifier(n_features=50)
    model, rows = rtbe.adapt(svm, strategy="rtbe"), np.tile(X.astype(np.float32), (2000, 1))
    assert peak_bytes(lambda: model.predict(rows)) < 8 * len(rows) + (16 << 20) < rows.nbytes / 2


def test_a_new_mask_holds_no_kernel_matrix():
    X, y = blobs(2, 4, 3000)
    svm = SVC(C=1e-4).fit(X, y)
    model = rtbe.adapt(svm, strategy="rtbe", cache_bytes=0)
    assert peak_bytes(lambda: model.for_mask(np.arange(4) > 0).mask_risk) < len(svm.support_) ** 2 * 8 / 20
