"""`rtbe predict --stream`: a stream for each machine in a file."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import click
import numpy as np

from .._runtime.errors import InputError, Part, Place, reworded
from .._runtime.types import Array, Indices
from ..inputs.rows import NumberRows, Rows
from ..model import AdaptedModel, predictor_of
from ..stream import Stream
from .arrays import stripped
from .layout import Chunk, Layout, Request, column_of
from .times import ORDERS, Clock

FLAGS = {
    "stream": click.option(
        "--stream", is_flag=True, help="The rows are in time order: use the past for holes."
    ),
    "time": click.option("--time", metavar="COLUMN", help="With --stream: numbers, or dates."),
    "date_order": click.option(
        "--date-order", type=click.Choice(ORDERS), help="With --time: of 03/04/2024.  [default: found]"
    ),
    "machine": click.option("--machine", metavar="COLUMN", help="With --stream: one stream for each value."),
    "memory": click.option("--memory", type=int, metavar="ROWS", help="With --stream.  [default: 1000]"),
    "step": click.option("--step", type=float, metavar="SECONDS", help="With --time.  [default: the median]"),
    "health": click.option(
        "--health", is_flag=True, help="With --stream: add 'faults', the flagged sensors."
    ),
    "drop_faulty": click.option("--drop-faulty", is_flag=True, help="With --stream: those count as missing."),
}
MAX_BYTES, BYTES_PER_SENSOR = 1 << 31, 12_000  # for all the machines' streams
ODDITIES = "missing or unreadable", "repeated", "earlier than the last"


class StreamFlags(NamedTuple):
    time: str | None
    date_order: str | None
    machine: str | None
    health: bool
    options: dict[str, Any]  # of AdaptedModel.stream

    @property
    def columns(self) -> tuple[tuple[str, str], ...]:
        """Each flag that names a column, with its word."""
        named = ("--time", self.time), ("--machine", self.machine)
        return tuple((flag, word) for flag, word in named if word is not None)


def stream_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `stream`, which is None without --stream."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in FLAGS}
        given = {name: value for name, value in values.items() if value is not None and value is not False}
        for name, needed in [*((name, "stream") for name in given), ("step", "time"), ("date_order", "time")]:
            if name in given and needed not in given:
                raise click.UsageError(f"--{name.replace('_', '-')} needs --{needed}.")
        options: dict[str, Any] = {
            name: given[name] for name in ("memory", "step", "drop_faulty") if name in given
        }
        flags = StreamFlags(
            values["time"], values["date_order"], values["machine"], values["health"], options
        )
        command(stream=flags if given else None, **arguments)

    decorated: Callable[..., None] = wrapper
    for flag in reversed(FLAGS.values()):
        decorated = flag(decorated)
    return decorated


class Machines:
    def __init__(
        self, model: AdaptedModel, flags: StreamFlags, layout: Layout, path: str, request: Request
    ) -> None:
        self._model, self._flags, self._has_warned = model, flags, False
        self._is_file = path != "-" and os.path.isfile(path)
        self._positions = {flag: column_of(word, layout.names, flag) for flag, word in flags.columns}
        self._clock = None
        if flags.time is not None:
            self._clock = Clock(
                path if self._is_file else None, request, self._positions["--time"], flags.date_order
            )
        self._streams: dict[str, Stream] = {}
        warnings.filterwarnings("ignore", "A row's time")  # each stream would say it
        n_sensors = len(model.stream(**flags.options).health())  # which also refuses bad options at once
        self._limit = MAX_BYTES // (BYTES_PER_SENSOR * (n_sensors + 2))

    def answer(self, chunk: Chunk) -> list[Array]:
        """The two arrays of `Stream.answer`, and with --health the flagged sensors after each row."""
        predictor = predictor_of(self._model)
        numbers = Rows(chunk.cells, predictor.inputs, predictor.encoder).numbers()
        times = self._clock.seconds(chunk) if self._clock else None
        order, parts, is_odd = [], [], False
        for stream, rows in self._by_machine(chunk):
            for run in rows[:, np.newaxis] if self._flags.health else [rows]:
                with _among(run):
                    answers = stream.answer(
                        NumberRows(numbers[run]), times=None if times is None else times[run]
                    )
                order.append(run)
                parts.append(
                    [*answers, np.array([_faults(stream)], object)] if self._flags.health else [*answers]
                )
            is_odd |= any(stream.odd_times())
        if is_odd and not self._is_file and not self._has_warned:  # a pipe's end may never come
            self.warn_of_odd_times()
        in_file_order = np.argsort(np.concatenate(order))
        return [np.concatenate(column)[in_file_order] for column in zip(*parts, strict=True)]

    def warn_of_odd_times(self) -> None:
        """Once, for all the machines."""
        counts = np.sum([stream.odd_times() for stream in self._streams.values()], axis=0)
        if self._clock and counts.any() and not self._has_warned:
            self._has_warned = True
            kinds = ", ".join(f"{n:,} {kind}" for n, kind in zip(counts, ODDITIES, strict=True) if n)
            warnings.warn(
                f"Odd times{'' if self._is_file else ' so far'}: {kinds}. Each such row is taken as one step "
                f"on, and a clock that was set anew is followed. {self._clock.first_word}".strip(),
                stacklevel=1,
            )

    def _by_machine(self, chunk: Chunk) -> Iterator[tuple[Stream, Indices]]:
        names = ["-"] * len(chunk.cells)
        if self._flags.machine is not None:
            names = stripped(chunk.others[self._positions["--machine"]])
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(names):
            rows.setdefault(name, []).append(row)
        if "" in rows:
            raise InputError(Place(rows[""][0]), " names no machine.")
        if (
            len(self._streams) + len(new := [name for name in rows if name not in self._streams])
            > self._limit
        ):
            raise ValueError(
                f"--machine names a column with more than {self._limit:,} different values, and each needs a "
                "stream of its own. Check that it is the right column, or split the file."
            )
        self._streams |= {name: self._model.stream(**self._flags.options) for name in new}
        return ((self._streams[name], np.array(mine)) for name, mine in rows.items())


@contextmanager
def _among(rows: Indices) -> Iterator[None]:
    """Make a complaint about one of a machine's rows count the chunk's."""

    def in_the_chunk(part: Part) -> Part:
        return part._replace(row=int(rows[part.row])) if isinstance(part, Place) else part

    try:
        yield
    except InputError as error:
        raise reworded(error, in_the_chunk) from None


def _faults(stream: Stream) -> str:
    faults = (
        f"{key} {'is stuck' if sensor.stuck else 'disagrees'}"
        for key, sensor in stream.health().items()
        if sensor.stuck or sensor.disagrees
    )
    return "; ".join(faults)
