"""Users' timestamps as seconds. A time that is missing or infinite becomes NaN."""

from __future__ import annotations

import math
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from .._runtime.types import Floats
from ..inputs.schema import is_missing

UNTIMED = math.inf  # for None, which is no mishap in a stream that has never had a time
SECOND = timedelta(seconds=1)


def seconds(time: Any) -> float:
    """A number stays as it is. A date with no zone is taken as UTC, so that summer time cannot repeat it."""
    if time is None:
        return UNTIMED
    if type(time) is float:
        value = time
    elif is_missing(time):
        value = math.nan
    elif isinstance(time, np.datetime64 | np.timedelta64):
        value = float(_numpy_seconds(time))
    elif isinstance(time, float | int | np.floating | np.integer) and not isinstance(time, bool):
        value = math.inf if isinstance(time, int) and time.bit_length() > 1000 else float(time)
    elif isinstance(time, timedelta):
        value = time / SECOND  # total_seconds would drop pandas' nanoseconds
    elif isinstance(time, date):
        moment = time if isinstance(time, datetime) else datetime(time.year, time.month, time.day)
        value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    else:
        raise TypeError(f"A time must be a number, a datetime or a timedelta, not {time!r:.60}.")
    return value if math.isfinite(value) else math.nan


def read_times(times: Any, n_rows: int) -> Floats:
    """What `seconds` gives for each row's time."""
    if times is None:
        return np.broadcast_to(UNTIMED, n_rows)
    given = np.asarray(times, object if isinstance(times, list | tuple) else None)
    if given.shape != (n_rows,):
        raise ValueError(
            f"times must hold one time for each of the {n_rows:,} rows, not the shape {given.shape}."
        )
    if given.dtype.kind not in "fiumM":
        return np.array([seconds(time) for time in given.tolist()], float)
    values: Floats = _numpy_seconds(given) if given.dtype.kind in "mM" else given.astype(float)
    values[np.isinf(values) | getattr(times, "_mask", False)] = np.nan
    return values


def _numpy_seconds(times: Any) -> Any:
    elapsed = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
    return elapsed / np.timedelta64(1, "s")
