"""A file's column of times -> seconds, with NaN for a cell that is no time."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from .._runtime.errors import InputError, Place
from .._runtime.types import Floats
from ..streaming.times import seconds
from .arrays import as_floats, from_numpy, stripped
from .cells import NO_NUMBER, Notation, looks_numeric
from .layout import Chunk, Request
from .tables import open_table

ORDERS = ("dmy", "mdy", "ymd")
PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
# 03/04/2024 or 3.4.24, which only other dates can put in order.
SHORT_DATE = re.compile(r"(?<![\w:./-])(\d\d?)[/.-] ?(\d\d?)[/.-] ?(\d{4}|\d\d)(?![\d:])")
COMPACT_DATE = re.compile(r"((?:19|20)\d{6})((?:\d\d){0,3})(\.\d+)?")  # 20240131, up to 20240131235959
ELAPSED = re.compile(r"(?:(\d{1,9}) days?,? )?(\d{1,9}):(\d\d)(?::(\d\d(?:\.\d+)?))?")
SHOWS_ITS_ORDER = re.compile(r"\d{4}\D|\d+:|.*[A-Za-z]{3}")  # of 3/4, dateutil would guess it
LEAP_YEAR = datetime(2000, 1, 1)  # for dates that have no year
MAX_WORDS = 10  # so many cells that are no time, and none that is, mean the wrong column

Fields = tuple[str, ...]


class Clock:
    """How one file writes times. `path` is None for a pipe, which cannot be read ahead."""

    def __init__(self, path: str | None, request: Request, position: int, order: str | None) -> None:
        self._path, self._request, self._position, self._order = path, request, position, order
        self._notation = Notation(request.decimal, request.thousands)
        self._n_times = self._n_words = self._n_numbers = self._n_compact = 0
        self.first_word = ""  # a sentence on the first cell that was neither a time nor a hole

    def seconds(self, chunk: Chunk) -> Floats:
        cells = chunk.others[self._position]
        times = self._read(cells, chunk.decimal)
        rows = np.flatnonzero(np.isnan(times))
        self._n_times += len(times) - len(rows)
        for row, text in zip(rows.tolist(), stripped(cells.take(from_numpy(rows))), strict=True):
            if text not in NO_NUMBER:
                self._n_words += 1
                self.first_word = self.first_word or f"{chunk.place(row)} has {text[:60]!r} for a time."
        if self._n_words >= MAX_WORDS and not self._n_times:
            raise ValueError(f"{self.first_word} Give --time numbers, or dates such as 2024-05-31 14:03:00.")
        return times

    def _read(self, array: Any, usual_decimal: str) -> Floats:
        if pa.types.is_temporal(array.type) and hasattr(array.type, "unit"):
            ticks = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
            return as_floats(ticks) / PER_SECOND[array.type.unit]
        texts = stripped(array)
        times, is_unread = self._notation.read(array, usual_decimal)
        self._read_compact_dates(texts, times)
        days = self._days(texts)
        for row in np.flatnonzero(is_unread).tolist():
            text = texts[row]
            if days and (found := SHORT_DATE.search(text)):
                text = f"{days[found.groups()]} {text[: found.start()]}{text[found.end() :].lstrip(' ,T')}"
            elif self._notation.decimal is None and looks_numeric(text):
                raise InputError(Place(row), f": the time {self._notation.objection(text)}")
            times[row] = _parsed(text.strip())
        return times

    def _read_compact_dates(self, texts: list[str], times: Floats) -> None:
        """A counter passes through 20240131 too, so it is a date only while most numbers so far are dates."""
        rows = np.flatnonzero(~np.isnan(times)).tolist()
        dates = np.array([_compact(texts[row]) for row in rows])
        self._n_numbers += len(rows)
        self._n_compact += int(np.isfinite(dates).sum())
        if 2 * self._n_compact > self._n_numbers:
            times[rows] = dates

    def _days(self, texts: list[str]) -> dict[Fields, date | None]:
        found = _short_dates(texts)
        orders = [self._order] if self._order else _likeliest_orders(found)
        if any(len({_day(fields, order) for order in orders}) > 1 for fields in found):
            orders = _likeliest_orders(found | self._all_short_dates())
        for row, text in enumerate(texts if len(orders) > 1 and found else ()):
            if len({_day(fields, order) for fields in _short_dates([text]) for order in orders}) > 1:
                raise InputError(
                    Place(row),
                    f" has the time {text[:60]!r}, which is ambiguous: no other date shows which number is "
                    f"the day. Pass --date-order {' or '.join(orders)}.",
                )
        self._order = orders[0] if len(orders) == 1 else None
        return {fields: _day(fields, orders[0]) for fields in found}

    def _all_short_dates(self) -> set[Fields]:
        if self._path is None:
            return set()
        with warnings.catch_warnings(action="ignore"), open_table(self._path, self._request) as (_, chunks):
            return _short_dates(text for chunk in chunks for text in stripped(chunk.others[self._position]))


def _short_dates(texts: Iterable[str]) -> set[Fields]:
    return {found.groups() for text in texts if (found := SHORT_DATE.search(text))}


def _likeliest_orders(dates: set[Fields]) -> list[str]:
    """Those in which the most dates exist. The year is not first if that field varies more than the last."""
    counts = {order: sum(_day(fields, order) is not None for fields in dates) for order in ORDERS}
    if len({fields[0] for fields in dates}) > len({fields[2] for fields in dates}):
        del counts["ymd"]
    return [order for order, count in counts.items() if count == max(counts.values())]


def _day(fields: Fields, order: str) -> date | None:
    day, month, year = (fields[order.index(letter)] for letter in "dmy")
    with suppress(ValueError):
        return datetime.strptime(f"{day} {month} {year}", "%d %m %Y" if len(year) == 4 else "%d %m %y").date()
    return None


def _compact(text: str) -> float:
    if found := COMPACT_DATE.fullmatch(text):
        with suppress(ValueError):
            return seconds(datetime.fromisoformat(f"{found[1]}T{found[2]:0<6}{found[3] or ''}"))
    return math.nan


def _parsed(text: str) -> float:
    with suppress(ValueError):
        return seconds(datetime.fromisoformat(text))  # dateutil is far slower
    if found := ELAPSED.fullmatch(text):
        return float(np.dot([float(part or 0) for part in found.groups()], [86400, 3600, 60, 1]))
    if SHOWS_ITS_ORDER.match(text) and len(text) < 100:
        from dateutil import parser  # slow to import

        with suppress(ValueError, ArithmeticError):
            # A zone's name counts for nothing, since several share one such as CST.
            return seconds(parser.parse(text, default=LEAP_YEAR, tzinfos=lambda name, offset: offset))
    return math.nan
