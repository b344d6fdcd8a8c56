import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import csgraph_from_dense, floyd_warshall

from rtbe import dataset
from rtbe._runtime import _cpu
from rtbe.dataset import _graph
from tests.dataset import reference

seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(params=_cpu.AVAILABLE)
def level(request, monkeypatch):
    monkeypatch.setattr(_cpu, "LEVEL", _cpu.AVAILABLE.index(request.param))


def symmetric(matrix):
    return np.triu(matrix) + np.triu(matrix, 1).T


@settings(max_examples=40)
@given(n=st.integers(1, 200), n_exemplars=st.integers(1, 90), power=st.sampled_from([0, 1, 40]), seed=seeds)
def test_max_min_product_is_exact(level, n, n_exemplars, power, seed):
    rng = np.random.default_rng(seed)
    scores = rng.random((n, n_exemplars)) ** power * rng.choice([0, 1e-4, 1, 1], (n, 1))
    assert_array_equal(_graph.max_min_product(scores), reference.max_min_product(scores))


@pytest.mark.parametrize("n", [2, 3, 63, 64, 65, 200, 321])
def test_costs_equal_scipys(level, n, rng):
    K = symmetric(rng.random((n, n)))
    expected = floyd_warshall(csgraph_from_dense(1 - K, null_value=np.inf))
    assert_allclose(dataset.shortest_paths(K)[0], expected, rtol=0, atol=1e-8)


@settings(max_examples=15)
@given(n=st.integers(2, 150), steps=st.sampled_from([1, 3, 10, 1000]), seed=seeds)
def test_ties_take_the_fewest_hops_whatever_the_order_or_noise(level, n, steps, seed):
    rng = np.random.default_rng(seed)
    weights = symmetric(np.where(rng.random((n, n)) < 4 / n, rng.integers(0, steps, (n, n)), steps))
    expected_costs, expected_hops = reference.shortest_paths(weights)
    K = 1 - weights / steps
    costs, hops = dataset.shortest_paths(K)
    assert_allclose(costs, expected_costs / steps, rtol=0, atol=1e-8)
    assert_array_equal(hops, expected_hops)

    shuffle = np.ix_(*[rng.permutation(n)] * 2)
    assert_array_equal(dataset.shortest_paths(K[shuffle])[0], costs[shuffle])
    assert_array_equal(
        dataset.shortest_paths(K[shuffle] + rng.uniform(-1e-13, 1e-13, (n, n)))[1], hops[shuffle]
    )


def test_a_long_chain_of_free_edges(level, rng):
    place = rng.permutation(300)
    gaps = abs(place[:, None] - place)
    costs, hops = dataset.shortest_paths(gaps <= 1)
    assert not costs.any()
    assert_array_equal(hops, gaps)


def test_points_on_a_line_are_one_hop_apart(rng):
    x = rng.random(300)
    assert dataset.shortest_paths(1 - abs(x[:, None] - x))[1].max() == 1


@pytest.mark.parametrize("form", [list, np.float32, np.asfortranarray, sparse.csr_array, np.ma.array])
def test_moments_by_hand(form):
    K = form([[1, 0.9, 0.1], [0.9, 1, 0.8], [0.1, 0.8, 1]])
    assert dataset.moments(K) == pytest.approx((2.6 / 3, 6.6 / 9, 1.2 / 9, 8 / 9))


def test_moments_use_the_diagonal_only_in_the_mean(rng):
    K = symmetric(rng.random((300, 300)))
    K.flags.writeable = False
    found = dataset.moments(K)
    assert found.local == pytest.approx((K - np.eye(300)).max(axis=1).mean())
    assert found.semi_global == pytest.approx(K.mean())
    assert found[2:] == dataset.moments(np.maximum(K, np.eye(300)))[2:]


@pytest.mark.parametrize(
    ("K", "message"),
    [
        (np.ones((2, 3)), "square"),
        (np.ones(4), "square"),
        (np.ones((1, 1)), "2 to 10,000"),
        (np.broadcast_to(1.0, (10**5, 10**5)), "2 to 10,000"),
        ([[1, 0.2], [0.3, 1]], r"symmetric, but K\[0, 1\] is 0.2"),
        (np.eye(400) + np.eye(400, k=390), r"symmetric, but K\[390, 0\]"),
        ([[1, np.nan], [np.nan, 1]], r"K\[0, 1\] is nan"),
        ([[1, 0], [0, np.inf]], r"K\[1, 1\] is inf"),
        ([[1, -0.1], [-0.1, 1]], r"within \[0, 1\]"),
        (np.ma.masked_equal(np.eye(2), 0), "finite"),
    ],
)
def test_bad_matrices_are_refused(K, message):
    with pytest.raises(ValueError, match=message):
        dataset.moments(K)


def test_complex_matrices_are_refused():
    with pytest.raises(TypeError, match="real numbers"):
        dataset.moments(np.eye(2, dtype=complex))


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("function", [_graph.shortest_paths, _graph.max_min_product])
def test_ctrl_c_stops_a_long_call(function, monkeypatch):
    monkeypatch.setattr(_cpu, "LEVEL", 0)
    matrix = np.eye(3500) / 2 + np.linspace(0, 0.5, 3500)
    start = time.process_time()
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            while True:
                function(matrix)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert time.process_time() - start < 2


def test_importing_does_not_load_matplotlib():
    script = "import sys, rtbe.dataset; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
