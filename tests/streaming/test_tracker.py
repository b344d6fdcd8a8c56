"""The filter and its backtest, with no model behind them."""

import os
import subprocess
import sys

import numpy as np
import pytest

from rtbe._runtime import _cpu
from rtbe.streaming._tracker import Tracker
from rtbe.streaming.layout import Layout, draw_design, group_columns

from . import reference
from .logs import down, rms, slow


def follow(X, steps=None, memory=1000):
    n = X.shape[1]
    tracker = Tracker(Layout(n, [list(range(n))], [], {}, [], {}), memory, False)
    return tracker.follow(np.ascontiguousarray(X), np.ones(len(X)) if steps is None else steps)


def coupled(n_rows, n, seed):
    random = np.random.default_rng(seed)
    X = slow(n_rows, n, 0.97, seed) @ random.normal(size=(n, n)) * 10.0 ** random.integers(-3, 4, n)
    X += 1e4 * X.std(axis=0)
    holes = random.random(X.shape) < 0.05
    holes[100:170, : n // 2 + 1], holes[:32] = True, False
    return np.where(holes, np.nan, X), np.where(random.random(n_rows) < 0.05, 3.0, 1.0)


@pytest.mark.parametrize(("n", "seed"), [(1, 0), (4, 1), (9, 2)])
def test_the_tracker_matches_a_textbook_filter(n, seed):
    X, steps = coupled(260 if n < 9 else 180, n, seed)
    (means, variances), expected = follow(X, steps, 200), reference.follow(X, steps, 200)
    assert (np.isnan(means) == ~np.isnan(X)).all()
    np.testing.assert_allclose(
        (means - expected[0])[np.isnan(X)] / np.sqrt(variances[np.isnan(X)]), 0, atol=1e-6
    )
    np.testing.assert_allclose(variances, expected[1], rtol=1e-6)


@pytest.mark.parametrize("level", _cpu.AVAILABLE)
def test_every_instruction_set_gives_the_same_fills(level, tmp_path):
    X, steps = coupled(200, 29, 0)
    np.savez(tmp_path / "log.npz", X=X, steps=steps)
    script = (
        "import sys, numpy as np; from rtbe.streaming import _tracker as t, layout as l;"
        "log = np.load(sys.argv[1]); layout = l.Layout(29, [range(29)], [], {}, [], {});"
        "tracker = t.Tracker(layout, 1000, False);"
        "np.save(sys.argv[2], tracker.follow(np.ascontiguousarray(log['X']), log['steps']))"
    )
    files = [str(tmp_path / "log.npz"), str(tmp_path / "out.npy")]
    subprocess.run([sys.executable, "-c", script, *files], env=os.environ | {"RTBE_SIMD": level}, check=True)
    np.testing.assert_allclose(np.load(files[1]), follow(X, steps), rtol=1e-6)


def outages(X, length, columns, period):
    rows = np.flatnonzero((np.arange(len(X)) % period < length) & (np.arange(len(X)) >= 1000))
    return down(X, rows[:, np.newaxis], columns), rows


def test_a_known_process_gets_its_own_forecast_and_variance():
    X = slow(20_000, 1, keeps=0.8)
    holed, rows = outages(X, 6, [0], 40)
    means, variances = follow(holed)[:, rows, 0].reshape(2, -1, 6)
    ages, last = np.arange(1, 7), X[rows[::6] - 1]
    assert rms(means - X[rows].reshape(-1, 6)) < 1.06 * rms(last * 0.8**ages - X[rows].reshape(-1, 6))
    np.testing.assert_allclose(variances.mean(axis=0), 1 - 0.64**ages, rtol=0.2)


def test_a_sensor_that_stays_and_jumps_is_held_where_a_filter_would_drift():
    random = np.random.default_rng(0)
    X = np.repeat(random.normal(size=(30, 1)), 300, axis=0) + 0.02 * random.normal(size=(9000, 1))
    rows = (np.arange(1520, 9000, 300)[:, np.newaxis] + np.arange(100, 200)).ravel()
    assert rms(follow(down(X, rows, 0))[0, rows, 0] - X[rows, 0]) < 0.05


def test_it_learns_from_a_log_with_no_complete_row():
    random = np.random.default_rng(0)
    X = np.repeat(slow(4000, 3, keeps=0.5), 2, axis=1) + 0.1 * random.normal(size=(4000, 6))
    lost = random.integers(6, size=4000)
    means, variances = follow(down(X, np.arange(4000), lost))[:, np.arange(2000, 4000), lost[2000:]]
    errors = means - X[np.arange(2000, 4000), lost[2000:]]
    assert rms(errors) < 0.3  # its twin gives 0.14, and its own past 0.87
    assert np.mean(abs(errors) < 2 * np.sqrt(variances)) > 0.9


def test_a_long_outage_teaches_no_confidence():
    """A filter that learned from its own guesses would find the dead sensor ever calmer."""
    X = slow(4000, 3, keeps=0.9)
    variances = follow(down(X, slice(1000, None), 0))[1, :, 0]
    assert variances[1050:3500].min() > 0.6


@pytest.mark.parametrize("seed", range(6))
def test_awkward_logs_get_finite_fills(seed):
    random = np.random.default_rng(seed)
    t = np.arange(1500.0)
    walk = random.normal(size=1500).cumsum()
    spiky = np.where(
        random.random(1500) < 0.01, 10.0 ** random.integers(0, 300, 1500), random.normal(size=1500)
    )
    X = np.c_[walk, walk, 3 * walk + 1e9, 0 * t, t > 700, t, 1.02**t, 1e-200 * walk, spiky, (-1) ** t]
    X[random.random(X.shape) < random.choice([0.01, 0.3, 0.8])] = np.nan
    X[900:1300, random.random(10) < 0.5] = np.nan
    means, variances = follow(
        X, random.choice([1, 1, 1, 1, 2, 1e12], 1500, p=[0.245] * 4 + [0.019, 0.001]), 200
    )
    assert (np.isnan(means) == np.isnan(variances)).all()
    assert not np.isinf([means, variances]).any() and not (variances < 0).any()
    assert not np.isnan(means[300:900][np.isnan(X[300:900])]).any()


def test_blocks_keep_correlated_columns_together():
    random = np.random.default_rng(0)
    cause = random.permutation(np.arange(96) // 8)
    blocks = group_columns(random.normal(size=(300, 12))[:, cause] + 0.5 * random.normal(size=(300, 96)))
    assert sorted(np.concatenate(blocks)) == list(range(96))
    assert [len(set(cause[block])) for block in blocks] == [4, 4, 4]


def test_draws_have_the_covariance_of_standard_normal_numbers():
    design = draw_design(8, 100)
    np.testing.assert_allclose(design[:, :8].T @ design[:, :8] / 8, np.eye(8), atol=1e-12)
    np.testing.assert_allclose((design**2).mean(axis=0), 1)
    assert 0.3 < np.mean(design.sum(axis=1) ** 2) / 100 < 3  # the repeats neither pile up nor cancel
