"""Users' batches (arrays, lists, sparse matrices, frames) as chunks of numbers.

Only one chunk is converted at a time, so memory does not grow with the rows.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._runtime.types import Array, Floats
from ._encoder import Encoder
from .schema import Inputs, abridged, cells_by_position, dense, with_terms

NUMERIC_KINDS = "fiub"


class Rows:
    """A batch whose shape and names have been checked against the model's columns."""

    def __init__(self, X: Any, inputs: Inputs, encoder: Encoder) -> None:
        self._whole, inputs, encoder = inputs, inputs.given, encoder.given
        self._inputs, self._encoder = inputs, encoder
        if inputs.is_one_document and not is_frame(X) and not isinstance(X, str):
            X = as_column(X)
        if hasattr(X, "column_names"):
            raise TypeError(
                "An Arrow table must first become a frame: use its to_pandas, or polars.from_arrow."
            )
        self._is_frame = is_frame(X)
        if self._is_frame:
            X = _with_absent_columns(X, inputs)
            self._frame_positions = _match_columns(list(X.columns), inputs)
        else:
            X = as_table(X, len(inputs.columns))
            width = len(self._in_order(X[0])) if isinstance(X, list | tuple) else X.shape[1]
            if width != len(inputs.columns):
                raise inputs.width_error(width)
            # One row of float zeros, where there should be text, is how MAPIE asks whether a model is fitted.
            if inputs.has_text and type(X) is np.ndarray and X.dtype == float and len(X) == 1 and not X.any():
                X = np.full(X.shape, np.nan)
        self._table = X

    def __len__(self) -> int:
        return len(self._table) if isinstance(self._table, list | tuple) else int(self._table.shape[0])

    def numbers(self, start: int = 0, stop: int | None = None) -> Floats:
        """Those rows, with NaN for a missing cell and a code for text. Unused columns hold anything."""
        # Each column of documents leaves its cells here.
        documents: dict[int, list[Any]] = {}
        numbers = (self._frame_numbers if self._is_frame else self._table_numbers)(start, stop, documents)
        return with_terms(numbers, documents, self._whole, start) if documents else numbers

    def _table_numbers(self, start: int, stop: int | None, documents: dict[int, list[Any]]) -> Floats:
        chunk = self._table[start:stop]
        if isinstance(chunk, list | tuple):
            chunk = self._sequence_cells(chunk, start)
        elif hasattr(chunk, "toarray"):
            chunk = dense(chunk, self._inputs)
        if chunk.dtype.kind in NUMERIC_KINDS and not self._inputs.has_text:
            return self._encoder.read_array(_unmasked(chunk), chunk.dtype)
        numbers = np.zeros(chunk.shape)
        for column in np.flatnonzero(self._inputs.used).tolist():
            numbers[:, column] = self._read_column(chunk[:, column], start, column, documents)
        return numbers

    def _sequence_cells(self, chunk: Any, start: int) -> Array:
        cells = np.empty((len(chunk), len(self._inputs.columns)), object)
        for i, row in enumerate(chunk):
            row = self._in_order(row) if hasattr(row, "__len__") else ()
            if len(row) != cells.shape[1]:
                raise ValueError(f"Row {start + i} does not have the {cells.shape[1]} features of the first.")
            cells[i] = row
        return cells

    def _in_order(self, row: Any) -> Any:
        """A row in a list is read as it would be alone: by name, if it has names."""
        return row if type(row) in (list, tuple) else cells_by_position(row, self._inputs)

    def _frame_numbers(self, start: int, stop: int | None, documents: dict[int, list[Any]]) -> Floats:
        used = np.flatnonzero(self._inputs.used).tolist()
        is_pandas = hasattr(self._table, "iloc")
        frame = (self._table.iloc if is_pandas else self._table)[start:stop, self._frame_positions]
        numbers = np.zeros((frame.shape[0], len(self._inputs.columns)))
        dtypes = list(set(frame.dtypes)) if is_pandas and not self._inputs.has_text else []
        is_numeric = bool(dtypes) and all(dtype.kind in NUMERIC_KINDS for dtype in dtypes)
        if is_numeric and (len(dtypes) == 1 or not self._inputs.has_markers):  # those go by a column's type
            numbers[:, used] = frame.to_numpy(np.float64, na_value=np.nan)
            return self._encoder.read_array(numbers, dtypes[0])
        for i, column in enumerate(used):
            series = frame.iloc[:, i] if is_pandas else frame[:, i]
            numbers[:, column] = self._read_column(series.to_numpy(), start, column, documents)
        return numbers

    def _read_column(self, values: Array, start: int, column: int, documents: dict[int, list[Any]]) -> Array:
        if self._inputs.columns[column].is_document:
            documents[column] = values.tolist()
        if values.dtype.kind in "mMc":
            raise ValueError(
                f"{'Complex data' if values.dtype.kind == 'c' else 'Dates are'} not supported: "
                f"{self._inputs.describe(column)} has the type {values.dtype}."
            )
        if values.dtype.kind in NUMERIC_KINDS and not self._inputs.columns[column].is_text:
            return self._encoder.read_array(_unmasked(values), values.dtype, column)
        return self._encoder.read_cells(values.tolist(), start, column)


class NumberRows(Rows):
    """Rows that have been read already, so that text categories are not read as numbers twice."""

    def __init__(self, numbers: Floats) -> None:
        self._table = numbers

    def numbers(self, start: int = 0, stop: int | None = None) -> Floats:
        chunk: Floats = self._table[start:stop]
        return chunk


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "shape") and not hasattr(X, "column_names")


def as_column(X: Any) -> Any:
    """A plain sequence of documents, which is what a vectoriser takes, as a table."""
    is_nested = isinstance(X, list | tuple) and X and isinstance(X[0], list | tuple | Mapping)
    cells = X if is_nested or (hasattr(X, "mask") and isinstance(X, np.ndarray)) else np.asarray(X, object)
    return cells[:, np.newaxis] if not is_nested and cells.ndim == 1 else cells


def holds_cells(X: Any) -> bool:
    """Whether these are rows of Python values, text or masked entries, and not of plain numbers."""
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "OU" or hasattr(X, "mask")
    return isinstance(X, list | tuple)


def _unmasked(values: Array) -> Array:
    # Asked first, since numpy.ma is slow to import.
    return values if type(values) is np.ndarray else np.ma.filled(values.astype(float), np.nan)


def _with_absent_columns(frame: Any, inputs: Inputs) -> Any:
    """The frame under the model's names, with an empty column for each that it may lack and does."""
    names = set(frame.columns)
    if not inputs.has_names or not any(isinstance(name, str) for name in names):
        return frame
    if renamings := inputs.check_names(names):
        frame = frame.rename(columns=renamings) if hasattr(frame, "iloc") else frame.rename(renamings)
        names = set(frame.columns)
    absent = [key for key, used in zip(inputs.keys, inputs.used, strict=True) if used and key not in names]
    if not absent:
        return frame
    if not hasattr(frame, "iloc"):
        return frame.hstack(type(frame)({key: np.full(len(frame), np.nan) for key in absent}))
    frame = frame.copy(deep=False)
    frame[absent] = np.nan
    return frame


def _match_columns(names: list[Any], inputs: Inputs) -> list[int]:
    """Where each column that the model uses stands in a frame."""
    used = np.flatnonzero(inputs.used).tolist()
    if not inputs.has_names or not any(isinstance(name, str) for name in names):
        if len(names) != len(inputs.columns):
            raise inputs.width_error(len(names))
        return used
    position = {name: i for i, name in enumerate(names)}
    wanted = [inputs.keys[column] for column in used]
    if len(position) < len(names) and (twice := [name for name in wanted if names.count(name) > 1]):
        raise ValueError(f"The rows have more than one column called {abridged(twice)}.")
    return [position[name] for name in wanted]


def as_table(X: Any, width: int) -> Any:
    """Something two-dimensional that can be sliced by row."""
    if isinstance(X, list | tuple):
        if not X:
            return np.empty((0, width))
        if isinstance(X[0], list | tuple | Mapping) or np.ndim(X[0]) == 1:
            return X
    table = X.tocsr() if hasattr(X, "tocsr") else np.asanyarray(X)
    if table.ndim != 2:
        raise ValueError(
            f"Expected a 2D array of rows, but got {type(X).__name__} with the shape {table.shape}. "
            "Reshape your data, or use predict_one or answer_one for one row."
        )
    return np.asarray(table) if isinstance(table, np.matrix) else table
