"""A stream survives its logger's clock."""

import copy
import warnings
from datetime import timedelta
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rounding import ESTIMATED

from .logs import down, linear_model, rms, slow

pytestmark = pytest.mark.filterwarnings("ignore:A row's time")

AT = np.arange(600)
SECONDS = 1.7e9 + 600 * AT
ROWS = down(slow(600, 2), slice(290, 320), 0)
BERLIN = pd.date_range("2025-10-24", periods=600, freq="10min", tz="Europe/Berlin")


@cache
def model():
    return linear_model([1, 1])


def with_one(time):
    return [time if i == 300 else usual for i, usual in enumerate(SECONDS)]


CLOCKS = {
    "one time in 1970": (with_one(36), (0, 0, 1)),
    "one a little behind": (with_one(SECONDS[296]), (0, 0, 1)),
    "a restart": (600.0 * (AT % 300), (0, 0, 1)),
    "1970 until it is set": (np.where((AT >= 295) & (AT < 310), 600 * AT, SECONDS), (0, 0, 1)),
    "the end of summer time": (BERLIN.tz_localize(None), (0, 0, 1)),
    "stopped": (np.minimum(SECONDS, SECONDS[299]), (0, 300, 0)),
    **{repr(hole): (with_one(hole), (1, 0, 0)) for hole in (None, np.nan, np.inf, pd.NaT, pd.NA)},
    "NaT in an array": (np.where(AT == 300, np.datetime64("NaT", "s"), SECONDS.astype("M8[s]")), (1, 0, 0)),
    "masked": (np.ma.array(SECONDS, mask=AT == 300), (1, 0, 0)),
    "nullable": (pd.Series(with_one(None), dtype="Int64"), (1, 0, 0)),
    "all missing": (np.full(600, np.nan), (600, 0, 0)),
}


def one_by_one(stream, rows, times):
    return np.transpose([list(stream.answer_one(*pair).values()) for pair in zip(rows, times, strict=True)])


@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize("name", CLOCKS)
def test_an_odd_time_is_one_step_on_counted_and_said_once(name, alone):
    (times, counts), stream = CLOCKS[name], model().stream()
    with pytest.warns(UserWarning, match="A row's time is") as said:
        answers = one_by_one(stream, ROWS, times) if alone else stream.answer(ROWS, times=times)
        assert stream.odd_times() == copy.copy(stream).odd_times() == counts
        stream.predict(ROWS[:2], times=[np.nan, 0])
    np.testing.assert_allclose(answers, model().stream().answer(ROWS, times=SECONDS), atol=1e-7)
    assert [warning.filename for warning in said] == [__file__]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("times", [None, [None] * 600, SECONDS, SECONDS + 1e7 * (AT > 300), BERLIN])
def test_a_sound_clock_or_none_is_not_odd(times):
    stream = model().stream()
    stream.predict(ROWS, times=times)
    assert stream.odd_times() == (0, 0, 0)


@pytest.mark.parametrize("ahead", [3000, 1e9, 1e300])
def test_a_time_ahead_is_a_gap_only_until_the_next_row(ahead):
    stream, clean = model().stream(), model().stream().answer(ROWS[:320], times=SECONDS[:320])
    times = with_one(SECONDS[300] + ahead)
    stream.predict(ROWS[:301], times=times[:301])
    stream = copy.copy(stream)
    value, std = stream.answer(ROWS[301:320], times=times[301:320])
    np.testing.assert_allclose([value, std], np.array(clean)[:, 301:], atol=0.01)
    assert stream.health()[0].down == 30 and stream.odd_times() == (0, 0, 1)


@pytest.mark.parametrize("name", ["a restart", "one time in 1970", "the end of summer time"])
@pytest.mark.parametrize("gap", [20, 400, 100_000])
def test_a_real_gap_is_still_a_gap(name, gap):
    times, stream = pd.Series(CLOCKS[name][0]), model().stream()
    times[310:] += timedelta(minutes=10 * gap) if times.dtype.kind == "M" else 600 * gap
    stream.predict(ROWS[:320], times=times[:320])
    assert stream.health()[0].down == 30 + gap


def test_one_time_in_a_hundred_wrong_costs_little():
    random, at = np.random.default_rng(0), np.arange(10_000)
    rows, hidden = slow(10_000, 2, keeps=0.999), (at % 200 >= 150) & (at > 1000)
    times = np.where(random.random(10_000) < 0.01, random.uniform(0, 2**32, 10_000), 1.7e9 + at)
    wrong, clean = (
        rms((model().stream().predict(down(rows, hidden, 0), times=each) - rows.sum(axis=1))[hidden])
        for each in (times, at)
    )
    assert wrong < 1.3 * clean


def test_the_warning_as_an_error_leaves_the_stream_as_it_was():
    stream = model().stream()
    stream.predict(ROWS[:300], times=SECONDS[:300])
    before = stream.__reduce__()[2]
    for call in lambda: stream.predict_one(ROWS[300], 0), lambda: stream.predict(ROWS, times=SECONDS):
        with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="earlier"):
            call()
    assert stream.__reduce__()[2] == before


@pytest.mark.parametrize(("unit", "size"), [("s", 60), ("ms", 5), ("us", 5), ("ns", 5)])
def test_durations_keep_their_unit(unit, size):
    step = np.timedelta64(size, unit)
    durations = np.array([0, 1, 2, 12]) * step
    series = pd.Series(durations)
    for times in durations, list(durations), series, list(series), pa.array(durations):
        stream = model().stream(step=step)
        stream.predict(ROWS[290:294], times=times)
        assert stream.health()[0].down == 13


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.none() | st.floats() | st.integers(0, 40), min_size=20, max_size=20))
def test_any_times_get_the_same_finite_answers_alone_and_in_a_batch(times):
    batch, alone = model().stream(), model().stream()
    for stream in batch, alone:
        stream.predict(ROWS[:285])
    answers = batch.answer(ROWS[285:305], times=times)
    assert np.isfinite(answers).all()
    np.testing.assert_allclose(one_by_one(alone, ROWS[285:305], times), answers, atol=ESTIMATED)
    assert batch.odd_times() == alone.odd_times() and batch.health() == alone.health()
