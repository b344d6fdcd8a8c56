"""Watching the rows that a deployed model answers."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ._runtime.checks import check_count
from ._runtime.files import replacing
from ._runtime.types import Floats
from .answers import Answers, one_answer
from .inputs.batch import CHUNK_BYTES
from .inputs.grids import flattened, gridded
from .inputs.labels import read_targets
from .inputs.rows import Rows
from .monitoring import alerts, display, state
from .monitoring._counter import Counter, RowCounter
from .monitoring.evidence import FEWEST_VALUES
from .monitoring.tallies import ERROR, HOLE, WINDOWS, History, Layout, without_thin
from .predictor import Predictor

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Monitor:
    """Answers rows as its model does, counts them, and says what has changed. Get one from `model.monitor`.

    It keeps tallies and no rows, so its memory is fixed. It can be pickled, and threads can share it.
    Printing it shows its `status`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> import rtbe
    >>> X, y = load_iris(return_X_y=True)
    >>> monitor = rtbe.adapt(SVC().fit(X, y)).monitor(window=150)
    >>> answers = monitor.answer(X)
    >>> answers = monitor.answer(X * [np.nan, 1, 1, 1])
    >>> monitor.status()["alerts"][0]["text"]
    'Column 0 is missing in 100.0% of rows, up from 0.0%. Check what supplies it.'
    """

    def __init__(self, predictor: Predictor, window: int, baseline: Any, make: Callable[[], Monitor]) -> None:
        check_count("window", window, WINDOWS[0], WINDOWS[-1])
        self._predictor, self._task, self._make_another = predictor, predictor.source.task, make
        self._layout, self._columns = Layout(predictor.inputs.given), state.fingerprint(predictor)
        self._has_doubt = self._task != "one_class"  # whose second answer is a score
        self._given = self._learned() if baseline is None else self._tallies_of(baseline)
        self._rows, self._labels = self._row_counter(window), Counter(2, window)

    @property
    def window(self) -> int:
        """How many of the latest rows `status` is about."""
        return self._rows.window

    @gridded(is_lazy=False)
    def answer(self, X: Any, *, progress: bool = False) -> Answers:
        """Return the model's `answer`, and count the rows. If the model refuses one, none is counted.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows, in the order that they came. NaN or None marks a hole.
        progress : bool, default False
            Whether to show a progress bar.

        Returns
        -------
        named tuple of two ndarrays of shape (n_rows,)
            As from the model.
        """
        return self._answer(X, self._rows, progress)

    def answer_one(self, x: Any) -> dict[str, Any]:
        """Return the model's `answer_one`, and count the row.

        Parameters
        ----------
        x : sequence or mapping
            One row: its values in order, or by column name. NaN or None marks a hole.

        Returns
        -------
        dict
            As from the model.
        """
        first, second = self._predictor.answer_one(x)
        self._rows.add_row(x, second if self._has_doubt else np.nan)
        return one_answer(self._task, first, second)

    def add_labels(self, X: Any, y: Any) -> None:
        """Compare the model's answers with labels that have arrived. The rows do not count as traffic again.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows as they were answered, with the holes that they had then.
        y : array-like
            Their true labels or values. For a one-class model, 1 for an inlier and -1 for an outlier.
        """
        X, y = flattened(X, y)
        (answers, doubts), labels = self._predictor.answer(X), self._predictor.labels
        truths = read_targets(y, len(answers), labels, "the labelled set")
        errors = abs(answers - truths) if labels is None else answers != labels[truths]
        self._labels.add_values(np.column_stack([errors, doubts if self._has_doubt else errors * np.nan]))

    def status(self) -> dict[str, Any]:
        """Return what the last window of rows shows. The window moves on in steps of a tenth of its length.

        Returns
        -------
        dict
            JSON takes it as it is. ``rows`` is their number, and ``missing`` the share of holes in each
            column that the model uses. ``expected_error`` is the mean risk, or a regressor's mean std.
            ``observed_error`` is the share of wrong labels, or the mean absolute error, in the last window
            of labelled rows. Both are None where there is nothing to tell. Each of the ``alerts`` is a dict
            with a ``kind``, a ``column`` (its name or index, or None) and a ``text``.
        """
        (rows, labels), layout, task = self._histories(), self._layout, self._task
        before, now, labelled = rows.baseline(), rows.latest(), labels.latest()
        holes = layout.measures(now)[HOLE]
        return {
            "rows": int(holes[:, 0].max(initial=0)),
            "missing": dict(zip(layout.keys, holes[:, 1].clip(0, 1).tolist(), strict=True)),
            "expected_error": _mean(now[-1]),
            "observed_error": _mean(labelled[ERROR]),
            "alerts": [
                *alerts.label_alerts(task, labels.baseline(), labelled),
                *alerts.doubt_alerts(task, before[-1], now[-1]),
                *alerts.column_alerts(layout, before, now),
            ],
        }

    def merge(self, other: Monitor) -> Monitor:
        """Return one monitor for the rows of both, as from two workers. Neither is changed.

        Parameters
        ----------
        other : Monitor
            Of a model with the same columns, and with a window of the same length.

        Returns
        -------
        Monitor
            Its last window holds the last windows of both, and its baseline both baselines.
        """
        if not isinstance(other, Monitor):
            raise TypeError(f"A monitor merges with another monitor, not with {type(other).__name__}.")
        if other._columns != self._columns:
            raise ValueError("These monitors' models have different tasks, columns or categories.")
        if self.window != other.window:
            raise ValueError(f"These monitors' windows differ: {self.window:,} and {other.window:,} rows.")
        merged = self._make_another()
        merged._take(*map(History.merged, self._histories(), other._histories()))
        return merged

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each column's share of holes beside its baseline, with its alerts. It needs the `plot` extra.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        matplotlib Axes
            It shows up to 30 columns, those with alerts first.
        """
        usual = self._layout.measures(self._histories()[0].baseline())[HOLE, :, 1]
        return display.plot(ax, self.status(), usual)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tallies for `restore`, but for any that stands for fewer than five values.

        Parameters
        ----------
        path : str or path
            The file to write. A failure leaves an existing one whole.
        """
        rows, labels = (own._replace(panes=without_thin(own.panes)) for own in self._histories())
        with replacing(path) as temporary, open(temporary, "wb") as file:
            state.write(file, self._columns, rows, labels)

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Take the tallies, the baseline and the window's length from a file that `save` wrote.

        Parameters
        ----------
        path : str or path
            The file, from a model with the same columns. If it is refused, this monitor is unchanged.
        """
        with open(path, "rb") as file:
            self._read(file, os.fspath(path))

    def __repr__(self) -> str:
        return display.as_text(self._title(), self.status(), self._task)

    def _repr_html_(self) -> str:
        return display.as_html(self._title(), self.status(), self._task)

    def __reduce__(self) -> tuple[Any, ...]:
        file = io.BytesIO()
        state.write(file, self._columns, *self._histories())
        return _unpickle, (self._make_another, file.getvalue())

    def _title(self) -> str:
        is_new = not self._given.any() and self._histories()[0].seen <= self.window
        return f"Monitor, window {self.window:,}" + ", taking its first rows as its baseline" * is_new

    def _answer(self, X: Any, counter: RowCounter, progress: bool = False) -> Answers:
        predictor = self._predictor
        rows = Rows(X, predictor.inputs, predictor.encoder)
        answers = predictor.answer(rows, progress)
        doubts = answers[1] if self._has_doubt else np.full(len(rows), np.nan)
        for start, stop in _chunks(len(rows), len(predictor.inputs.columns)):
            counter.add_rows(rows.numbers(start, stop), doubts[start:stop])
        return answers

    def _learned(self) -> Floats:
        """Where the model has learned too few values to compare with, the first window serves."""
        layout, learned = self._layout, self._predictor.recipe.baseline
        tallies = np.zeros((layout.width, 3)) if learned is None else layout.checked(learned)
        has_enough = tallies[:, 0].max() >= WINDOWS[0]
        return np.where(has_enough & (tallies[:, :1] >= FEWEST_VALUES), tallies, 0.0)

    def _tallies_of(self, baseline: Any) -> Floats:
        counter = self._row_counter(WINDOWS[-1])
        if (n_rows := len(self._answer(flattened(baseline)[0], counter)[0])) < WINDOWS[0]:
            raise ValueError(f"A baseline needs at least {WINDOWS[0]} rows, and this has {n_rows}.")
        return without_thin(counter.first_pane())

    def _row_counter(self, window: int) -> RowCounter:
        return RowCounter(self._layout, self._predictor.encoder.given, window)

    def _histories(self) -> tuple[History, History]:
        rows, labels = self._rows, self._labels
        return (
            History(*rows.read(), rows.window, self._given),
            History(*labels.read(), labels.window, np.zeros((2, 3))),
        )

    def _take(self, rows: History, labels: History) -> None:
        counters = self._row_counter(rows.window), Counter(2, labels.window)
        for counter, history in zip(counters, (rows, labels), strict=True):
            counter.write(history.seen, history.panes)
        self._given, (self._rows, self._labels) = rows.given, counters

    def _read(self, file: io.BufferedIOBase, name: str) -> None:
        try:
            self._take(*state.read(file, self._columns, self._layout))
        except ValueError as problem:
            raise ValueError(f"Cannot restore a monitor from {name}: {problem}.") from None


def _chunks(n_rows: int, n_columns: int) -> Iterator[tuple[int, int]]:
    size = CHUNK_BYTES // (8 * n_columns) + 1
    return ((start, start + size) for start in range(0, n_rows, size))


def _mean(tally: Floats) -> float | None:
    return float(tally[1]) if tally[0] else None


def _unpickle(make: Callable[[], Monitor], content: bytes) -> Monitor:
    # Pickles name this function: it must keep its name and place.
    monitor = make()
    monitor._read(io.BytesIO(content), "a pickle")
    return monitor
