"""A model with a memory, for rows that come in time order."""

from __future__ import annotations

import io
import math
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO, Literal, NamedTuple, overload
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from ._runtime.errors import Argument, InputError
from ._runtime.types import Array, Floats
from .answers import ANSWERS, Answers, one_answer
from .inputs import batch
from .inputs.rows import Rows
from .inputs.schema import abridged
from .predictor import Predictor
from .streaming import state
from .streaming._runner import Runner
from .streaming._tracker import Tracker
from .streaming.layout import Layout, draw_design, lay_out
from .streaming.times import UNTIMED, read_times, seconds

LEAST_MEMORY, MOST_MEMORY = 32, 10**9
_LAYOUTS: WeakKeyDictionary[Predictor, Layout] = WeakKeyDictionary()
_STREAMS: WeakSet[Stream] = WeakSet()
_ODDITIES = "is missing", "is the same as the last", "is earlier than the last"


class SensorHealth(NamedTuple):
    """One column, as of the stream's last row.

    Attributes
    ----------
    down : int
        The steps since its last reading; 0 if the last row had one. Without times, a step is a row.
    stuck : bool
        It has repeated one value for longer than it is known to.
    disagrees : bool
        It has jumped or drifted away from what its past and the other sensors say, and is still away.
    """

    down: int
    stuck: bool
    disagrees: bool


class OddTimes(NamedTuple):
    """How many of a stream's rows had a time of each odd kind. Each such row was taken as one step on.

    Attributes
    ----------
    missing : int
        NaN, NaT, NA or infinity; or None, once a row has had a time.
    repeated : int
        The same as the last.
    backward : int
        Earlier than the last: one of the two is wrong, or the clock was set back.
    """

    missing: int
    repeated: int
    backward: int


class Stream:
    """Answers one machine's rows in time order, and bridges a sensor's outage with what came before.

    Get one from `AdaptedModel.stream`. Every row that it answers is also learned from, so give it each row
    once. A call that raises an error leaves it as it was. Calls from several threads take turns.

    A time is a number, a datetime or a timedelta. Without times, rows are one step apart. A row whose time
    is missing, repeated or earlier than the last is one step on: the first gives a warning, and `odd_times`
    counts them.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.svm import SVC
    >>> import rtbe
    >>> X = np.sin(np.arange(500)[:, np.newaxis] / [40, 55, 70])
    >>> stream = rtbe.adapt(SVC().fit(X, X[:, 0] > 0)).stream()
    >>> labels = stream.predict(X[:300])
    >>> stream.answer_one([None, *X[300, 1:]])["label"]
    True
    >>> stream.health()[0]
    SensorHealth(down=1, stuck=False, disagrees=False)
    """

    def __init__(
        self, predictor: Predictor, memory: int, step: Any, drop_faulty: bool, make: Callable[..., Stream]
    ) -> None:
        if not isinstance(memory, int | np.integer) or not LEAST_MEMORY <= memory <= MOST_MEMORY:
            raise InputError(
                Argument("memory"), f" must be from {LEAST_MEMORY} to {MOST_MEMORY:,} rows, not {memory!r}."
            )
        self._predictor, self._memory, self._drop_faulty = predictor, int(memory), bool(drop_faulty)
        self._step = 0 if step is None else _positive_seconds(step)
        self._labels = () if predictor.labels is None else tuple(predictor.labels)
        self._is_classifier = predictor.can("decide")
        # Python code may fail after a row has been learned from. Compiled code refuses it before.
        self._may_fail = not predictor.can("RowPredictor")
        self._lock = threading.RLock()
        self._make_another = partial(make, memory, step=step, drop_faulty=drop_faulty)
        self._runner = self._build(_layout_of(predictor))
        self._before_call: Floats | None = None  # the state, while a call that may fail is changing it
        _STREAMS.add(self)

    @overload
    def predict(
        self, X: Any, *, times: Any = None, return_std: Literal[False] = False, progress: bool = False
    ) -> Array: ...
    @overload
    def predict(
        self, X: Any, *, times: Any = None, return_std: Literal[True], progress: bool = False
    ) -> tuple[Floats, Floats]: ...
    def predict(self, X: Any, *, times: Any = None, return_std: bool = False, progress: bool = False) -> Any:
        """Return each of the next rows' labels, or their values for regression.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The next rows, oldest first.
        times : array-like of shape (n_rows,), optional
            When each was read.
        return_std : bool, default False
            For regression, also return how far the holes may have moved each value from that of the
            complete row, as a standard deviation.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        predicted : ndarray of shape (n_rows,)
            Labels in the source's own type, or values.
        std : ndarray of shape (n_rows,)
            Only with `return_std`.
        """
        if return_std:
            self._predictor.require("return_std")
        first, second = self._answer(X, times, progress)
        if self._predictor.source.predicts_column:
            first, second = first[:, np.newaxis], second[:, np.newaxis]
        return (first, second) if return_std else first

    def answer(self, X: Any, *, times: Any = None, progress: bool = False) -> Answers:
        """Return each of the next rows' answers and how far to trust it, from one pass.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The next rows, oldest first.
        times : array-like of shape (n_rows,), optional
            When each was read.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        named tuple of two ndarrays of shape (n_rows,)
            ``label`` and ``risk`` for a classifier, ``value`` and ``std`` for regression, and ``label`` and
            ``score`` for a one-class model.
        """
        return self._answer(X, times, progress)

    def predict_one(self, x: Any, time: Any = None) -> Any:
        """Return the next row's label, or its value for regression.

        Parameters
        ----------
        x : sequence or mapping
            One row: its values in order, or by column name. NaN or None marks a hole.
        time : number, datetime or timedelta, optional
            When it was read.

        Returns
        -------
        object
            A label in the source's own type, or a float.
        """
        index, score, _ = self._next(x, time)
        return self._labels[index] if self._labels else score

    def decide(self, x: Any, time: Any = None) -> tuple[Any, float]:
        """Return the next row's label and its risk.

        Parameters
        ----------
        x : sequence or mapping
            One row: its values in order, or by column name. NaN or None marks a hole.
        time : number, datetime or timedelta, optional
            When it was read.

        Returns
        -------
        label : object
            In the source's own type.
        risk : float
            The probability that it is wrong.
        """
        if not self._is_classifier:
            self._predictor.require("decide")
        index, _, risk = self._next(x, time)
        return self._labels[index], risk

    def answer_one(self, x: Any, time: Any = None) -> dict[str, Any]:
        """Return what `answer` does for the next row, as plain Python values.

        Parameters
        ----------
        x : sequence or mapping
            One row: its values in order, or by column name. NaN or None marks a hole.
        time : number, datetime or timedelta, optional
            When it was read.

        Returns
        -------
        dict
            With the names that `answer` uses. JSON takes it as it is: a label for which JSON has no type,
            such as a date, becomes text.
        """
        index, score, doubt = self._next(x, time)
        task = self._predictor.source.task
        if not self._labels:
            return one_answer(task, score, doubt)
        return one_answer(task, self._labels[index], doubt if self._is_classifier else score)

    def health(self) -> dict[Any, SensorHealth]:
        """Return which sensors are down, stuck or at odds with the others.

        Returns
        -------
        dict
            A `SensorHealth` for each column that the model uses: by name where known, else by index.
        """
        with self._lock:
            sensors = sorted(self._runner.tracker.health())
        keys = self._predictor.inputs.keys
        return {keys[column]: SensorHealth(int(down), *flags) for column, down, *flags in sensors}

    def odd_times(self) -> OddTimes:
        """Return how many times were missing, repeated or earlier than the last.

        Returns
        -------
        OddTimes
            The counts since the stream's first row. They are saved with its state.
        """
        with self._lock:
            return OddTimes(*map(int, self._runner.odd_times()))

    def reset(self) -> None:
        """Forget every row, and the last time."""
        with self._lock:
            self._runner = self._build(_layout_of(self._predictor))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write what the stream has learned, with no pickle.

        The file holds recent readings, and neither the model nor the stream's options.

        Parameters
        ----------
        path : str or path
            The file to write. A failure leaves an existing one whole.
        """
        from ._runtime.files import replacing

        with replacing(path) as temporary, open(temporary, "wb") as file:
            self._write(file)

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Go on from where the stream that was saved left off. This one keeps its own options.

        Parameters
        ----------
        path : str or path
            A file from `save`, of any model with the same columns.

        Raises
        ------
        ValueError
            If the file is damaged, or was saved for a model with other columns.
        """
        with open(path, "rb") as file:
            self._read(file, os.fspath(path))

    def __repr__(self) -> str:
        health = self.health()
        facts = {
            field: abridged([key for key, sensor in health.items() if getattr(sensor, field)])
            for field in SensorHealth._fields
        }
        lines = [f"  {name}: {columns}" for name, columns in facts.items() if columns]
        return "\n".join([f"Stream of {len(health)} sensors, with a memory of {self._memory:,} rows", *lines])

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles go through the file format. A copy shares the model."""
        self._write(file := io.BytesIO())
        return self._make_another, (), file.getvalue()

    def __setstate__(self, content: bytes) -> None:
        self._read(io.BytesIO(content), "the pickle")

    def _answer(self, X: Any, times: Any, progress: bool) -> Answers:
        predictor = self._predictor
        rows = X if isinstance(X, Rows) else Rows(X, predictor.inputs, predictor.encoder)
        stamps = read_times(times, len(rows))

        def task(numbers: Floats, first_row: int, stop: bytearray) -> list[Array]:
            chunk = stamps[first_row : first_row + len(numbers)]
            indices, scores, doubts = self._runner.answer(numbers, chunk, first_row)
            if predictor.labels is None:
                return [scores, doubts]
            return [predictor.labels.take(indices), doubts if self._is_classifier else scores]

        with self._lock, self._transaction():
            row_bytes = 8 * max(len(predictor.inputs.columns), 8)
            arrays = batch.run(rows, task, row_bytes=row_bytes, block_rows=1, n_threads=1, progress=progress)
        return ANSWERS[predictor.source.task](*arrays)

    def _next(self, x: Any, time: Any) -> tuple[int, float, float]:
        stamp = UNTIMED if time is None else seconds(time)
        with self._lock:
            if not (self._may_fail or self._runner.is_first_odd(stamp)):
                return self._runner.answer_one(x, stamp)
            with self._transaction():
                return self._runner.answer_one(x, stamp)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """Warn of the first odd time, and undo a call that fails. The user may make that warning an error."""
        has_warned = any(self._runner.odd_times())
        self._before_call = np.concatenate(self._runner.state)
        try:
            yield
            if not has_warned and any(counts := self._runner.odd_times()):
                oddity = next(words for words, count in zip(_ODDITIES, counts, strict=True) if count)
                warnings.warn(
                    f"A row's time {oddity}. Such a row is taken as one step on, and a clock that was set "
                    "anew is followed. A stream says this only once.",
                    stacklevel=5,
                )
        except BaseException:
            self._undo()
            raise
        finally:
            self._before_call = None

    def _undo(self) -> None:
        if self._before_call is not None:
            state.fill(self._runner.state, self._before_call)

    def _drop_lost_call(self) -> None:
        """A fork's child has no other threads, so a call that one of them was making will never end."""
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._undo()
            self._lock, self._before_call = threading.RLock(), None

    def _build(self, layout: Layout) -> Runner:
        predictor = self._predictor
        tracker = Tracker(layout, self._memory, self._drop_faulty)
        # A std takes more completions than a label does, and more of them where holes can be many.
        n_pairs = 2 if self._labels else 8 if tracker.n_sensors <= 16 else 16
        design = draw_design(n_pairs, tracker.n_sensors)
        lacks_std = predictor.labels is None and not predictor.engine.strategy.gives_std
        mask_std = partial(_mask_std, predictor) if lacks_std else None
        return Runner(predictor.engine, tracker, design, self._step, mask_std)

    def _write(self, file: BinaryIO) -> None:
        with self._lock:
            state.write(file, self._predictor.inputs, self._runner)

    def _read(self, file: BinaryIO, name: str) -> None:
        try:
            runner = state.read(file, self._predictor.inputs, _layout_of(self._predictor), self._build)
        except ValueError as problem:
            raise ValueError(f"Cannot restore a stream from {name}: {problem}.") from None
        with self._lock:
            self._runner = runner


def _layout_of(predictor: Predictor) -> Layout:
    """Worked out once for all of a model's streams."""
    if predictor not in _LAYOUTS:
        _LAYOUTS[predictor] = lay_out(predictor.source, predictor.parts.sample.rows)
    return _LAYOUTS[predictor]


def _after_fork() -> None:
    for stream in list(_STREAMS):
        stream._drop_lost_call()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _mask_std(predictor: Predictor, numbers: Floats) -> Floats:
    return predictor.answer_chunk(numbers, 0, bytearray(1))[1]


def _positive_seconds(step: Any) -> float:
    try:
        value = seconds(step)
    except (TypeError, ValueError):
        value = 0
    if not 0 < value < math.inf:
        raise InputError(Argument("step"), f" must be a positive number or timedelta, not {step!r}.")
    return value
