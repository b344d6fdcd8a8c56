"""Sensors that are down, stuck or out of line."""

import copy

import numpy as np
import pytest

import rtbe

from .logs import down, fitted, linear_model, plant, rms, slow

X = plant(3200)[0]


@pytest.fixture(scope="module")
def model():
    return rtbe.adapt(fitted())


def flags(stream, rows):
    """Rows x sensors x (stuck, disagrees)."""
    found = []
    for row in rows:
        stream.predict_one(row)
        found.append([sensor[1:] for sensor in stream.health().values()])
    return np.array(found)


def faulty(sensor, kind, start=3000, stop=3100):
    rows = X.copy()
    rows[start:stop, sensor] = (
        X[start, sensor] if kind == "frozen" else X[start:stop, sensor] + 3 * X[:, sensor].std()
    )
    return rows


def test_health_counts_the_rows_down(model):
    stream = model.stream()
    assert stream.health() == dict.fromkeys(range(6), (0, False, False))
    stream.predict(down(down(X[:20], slice(13, None), 1), slice(None), 4))
    assert [sensor.down for sensor in stream.health().values()] == [0, 7, 0, 0, 20, 0]


def test_a_healthy_plant_is_not_flagged(model):
    assert flags(model.stream(), X).any(axis=(1, 2)).mean() < 0.01


@pytest.mark.parametrize("sensor", [0, 3, 4, 5])
@pytest.mark.parametrize("kind", ["frozen", "shifted"])
def test_the_faulty_sensor_alone_is_flagged_until_it_recovers(model, sensor, kind):
    rows, stream = faulty(sensor, kind, stop=3060), model.stream()
    stream.predict(rows[:3000])
    found = flags(stream, rows[3000:])
    own = found[:, sensor, int(kind == "shifted")]
    assert own[:50].any() and not own[90:].any()
    assert found.sum() == own.sum()


@pytest.mark.parametrize("kind", ["frozen", "shifted"])
def test_a_flagged_sensor_counts_as_missing_only_if_asked(model, kind):
    rows, complete = faulty(0, kind), model.predict(X)
    kept, dropped = (model.stream(drop_faulty=drop).answer(rows) for drop in (False, True))
    np.testing.assert_allclose(kept.value, model.predict(rows), atol=1e-9)
    assert rms((dropped.value - complete)[3030:3100]) < 0.3 * rms((kept.value - complete)[3030:3100])
    assert (dropped.std[3030:3100] > 0).all()
    np.testing.assert_allclose(dropped.value[3130:], complete[3130:], atol=1e-9)


def test_what_is_rightly_constant_is_not_flagged():
    t, random = np.arange(4000), np.random.default_rng(0)
    constant, flag = np.full(4000, 7.0), (random.random(4000) < 0.5) & (t < 1000)
    setpoint = np.array([20, 21.5, 19, 23, 22])[np.searchsorted([300, 340, 900, 1000], t)]
    lamp = np.where(t % 1000 < 400, 5 + slow(4000, 1)[:, 0], 0) * np.minimum(t % 1000 / 50, 1)
    found = flags(linear_model([1, 1, 1, 1]).stream(), np.c_[constant, flag + 1, setpoint, lamp])
    assert not found[:, :, 0].any() and not found[:, :3].any()


def test_a_coarse_sensor_may_repeat_itself_but_not_for_ever():
    rows = np.round(2 * slow(6000, 2)) + 20
    rows[5500:, 0] = rows[5500, 0]
    stuck = flags(linear_model([1, 1]).stream(), rows)[:, :, 0]
    assert stuck[:5500].any(axis=1).mean() < 0.02 and stuck[5650:, 0].all()


def test_a_shift_that_outlasts_the_memory_becomes_the_new_level():
    rows, stream = slow(3000, 2, keeps=0), linear_model([1, 1]).stream(memory=200)
    rows[2000:, 0] += 8
    disagrees = flags(stream, rows)[:, 0, 1]
    assert disagrees[2020:2190].all() and not disagrees[2220:].any()
    assert stream.predict_one([np.nan, 0]) == pytest.approx(8, abs=0.6)


def test_an_outage_just_after_a_real_jump_goes_on_from_the_new_reading():
    rows, stream = slow(2000, 2, keeps=0.99), linear_model([1, 0]).stream()
    stream.predict(rows)
    jumped = copy.copy(stream)
    jumped.predict(rows[-2:] + np.array([5, 0]))
    hole = [np.nan, rows[-1, 1]]
    assert jumped.predict_one(hole) - stream.predict_one(hole) == pytest.approx(5, abs=0.5)


def test_a_sensor_that_jumps_and_saturates_as_a_habit_is_not_flagged():
    random = np.random.default_rng(0)
    lengths = np.c_[random.integers(100, 200, 40), random.choice([3, 3, 3, 40], 40)].ravel()
    no_echo = np.repeat(np.arange(80) % 2 == 1, lengths)
    sonar = np.where(no_echo, 5, 1 + 0.1 * slow(len(no_echo), 1)[:, 0])
    found = flags(linear_model([1, 1]).stream(), np.c_[sonar, slow(len(sonar), 1, seed=1)])
    assert found[2000:].any(axis=(1, 2)).mean() < 0.01


def test_a_fault_that_comes_back_is_flagged_each_time(model):
    rows = X.copy()
    for start in range(1500, 3000, 250):
        rows[start : start + 30, 0] += 4
    assert flags(model.stream(), rows)[1525:3000:250, 0, 1].all()
