"""A sensor that creeps away from the others."""

import copy

import numpy as np
import pytest

from .logs import down, linear_model, rms, slow, with_outages


def agreeing(n_rows, seed):
    """Five noisy sensors of two slow causes."""
    random = np.random.default_rng(seed)
    mixing = np.array([[1, 1, 0, 0, 1], [0, 0, 1, 1, 1]])
    return slow(n_rows, 2, 0.95, seed + 100) @ mixing + 0.2 * random.normal(size=(n_rows, 5))


def drifted(rows, sensor, size=3):
    rows = rows.copy()
    rows[-1000:, sensor] += np.linspace(0, size * rows[:, sensor].std(), 1000)
    return rows


def ever_flagged(stream, rows):
    flagged = set()
    for part in np.array_split(rows, len(rows) // 30):
        stream.predict(part)
        flagged |= {column for column, sensor in stream.health().items() if sensor.disagrees}
    return flagged


@pytest.mark.parametrize("n_rows", [2000, 5000])
@pytest.mark.parametrize("spoil", [lambda X: X, with_outages, lambda X: X * [1, 1e-6, 1, 1e6, 1] + 1e3])
def test_the_drifting_sensor_and_no_other_is_flagged(n_rows, spoil):
    model, found = linear_model(np.ones(5)), []
    for seed in range(10):
        rows = spoil(drifted(agreeing(n_rows, seed), seed % 5, 3 * (-1) ** seed))
        found.append(ever_flagged(model.stream(), rows))
        assert found[-1] <= {seed % 5}
    assert sum(map(len, found)) >= 9


def test_what_the_plant_does_is_no_drift():
    model, rows = linear_model(np.ones(5)), agreeing(6000, 0)
    warming = rows + np.maximum(np.arange(6000) - 3000, 0)[:, np.newaxis] * [0.005, 0.005, 0, 0, 0.005]
    newcomer = down(rows + 50, slice(2000), 2)
    for log in rows, warming, newcomer, slow(20_000, 5, keeps=0.995):
        assert not ever_flagged(model.stream(), log)


def test_a_drifting_sensor_is_dropped_if_asked_until_it_is_mended():
    model, true = linear_model([1, 0, 0, 0, 0]), agreeing(3200, 0)
    rows = np.vstack([drifted(true[:3000], 0, 5), true[3000:]])
    kept, dropped = (model.stream(drop_faulty=drop).predict(rows) - true[:, 0] for drop in (False, True))
    assert rms(dropped[2800:3000]) < 0.3 * rms(kept[2800:3000])
    assert rms(dropped[3150:]) < 0.01


def test_a_restart_in_the_middle_of_a_drift_loses_nothing():
    rows, stream = drifted(agreeing(3000, 1), 1), linear_model(np.ones(5)).stream()
    stream.predict(rows[:2501])
    twin = copy.copy(stream)
    assert ever_flagged(twin, rows[2501:]) == ever_flagged(stream, rows[2501:]) == {1}
    assert twin.__reduce__()[2] == stream.__reduce__()[2]
