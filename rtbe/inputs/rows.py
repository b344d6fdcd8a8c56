"""Users' batches (arrays, lists, sparse matrices, frames) as chunks of numbers.

Only one chunk is converted at a time, so memory does not grow with the rows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._runtime.types import Array, Floats, Indices
from ._encoder import Encoder
from .entries import Entries
from .grids import Pixels
from .schema import Inputs, abridged, cells_by_position, dense, terms_of, with_terms

NUMERIC_KINDS = "fiub"


class Rows:
    """A batch whose shape and names have been checked against the model's columns."""

    def __init__(self, X: Any, inputs: Inputs, encoder: Encoder) -> None:
        self._whole, inputs, encoder = inputs, inputs.given, encoder.given
        self._inputs, self._encoder = inputs, encoder
        if inputs.is_one_document and not is_frame(X) and not isinstance(X, str | Pixels):
            X = as_column(X)
        if hasattr(X, "column_names"):
            raise TypeError(
                "An Arrow table must first become a frame: use its to_pandas, or polars.from_arrow."
            )
        self._is_frame = is_frame(X)
        # Where each of the model's columns stands in the rows, if that goes by their names.
        self._places = places_among(names_of(X), inputs)
        if self._places is None:
            X = X if self._is_frame else as_table(X, len(inputs.columns))
            width = len(self._in_order(X[0])) if isinstance(X, list | tuple) else X.shape[1]
            if width != len(inputs.columns):
                raise _grid_error(X, inputs) if isinstance(X, Pixels) else inputs.width_error(width)
            # One row of float zeros, where there should be text, is how MAPIE asks whether a model is fitted.
            if inputs.has_text and type(X) is np.ndarray and X.dtype == float and len(X) == 1 and not X.any():
                X = np.full(X.shape, np.nan)
        self._table = X

    def __len__(self) -> int:
        return len(self._table) if isinstance(self._table, list | tuple) else int(self._table.shape[0])

    def numbers(self, start: int = 0, stop: int | None = None) -> Floats:
        """Those rows, with NaN for a missing cell and a code for text. Unused columns hold anything."""
        numbers, documents = self._given(start, stop)
        return with_terms(numbers, documents, self._whole, start) if documents else numbers

    @property
    def are_sparse(self) -> bool:
        inputs = self._whole
        is_matrix = hasattr(self._table, "tocoo") and self._table.dtype.kind in NUMERIC_KINDS
        is_literal = is_matrix and not (inputs.has_text or inputs.has_markers or inputs.tells_absent.any())
        return is_literal or bool(inputs.vectorisers)

    def entries(self, start: int, stop: int | None) -> tuple[Floats, Entries]:
        """The `numbers` of rows that `are_sparse`: their first columns whole, and the others' entries."""
        if not self._whole.vectorisers:
            chunk = self._table[start:stop]
            return np.empty((chunk.shape[0], 0)), Entries.of(chunk)
        numbers, documents = self._given(start, stop)
        return numbers, terms_of(numbers, documents, self._whole, start)

    def _given(self, start: int, stop: int | None) -> tuple[Floats, dict[int, list[Any]]]:
        """The user's own columns as numbers, and the cells of each that holds documents."""
        documents: dict[int, list[Any]] = {}
        numbers = (self._frame_numbers if self._is_frame else self._table_numbers)(start, stop, documents)
        return numbers, documents

    def _table_numbers(self, start: int, stop: int | None, documents: dict[int, list[Any]]) -> Floats:
        chunk = self._table[start:stop]
        if isinstance(chunk, list | tuple):
            chunk = self._sequence_cells(chunk, start)
        elif hasattr(chunk, "toarray"):
            chunk = dense(chunk, self._inputs)
        elif self._places is not None:
            chunk = chunk[:, self._places]
            if (is_absent := self._places < 0).any():
                chunk = np.ma.masked_where(np.broadcast_to(is_absent, chunk.shape), chunk)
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
        inputs, is_pandas = self._inputs, hasattr(self._table, "iloc")
        places = np.arange(len(inputs.columns)) if self._places is None else self._places
        found = np.flatnonzero(inputs.used & (places >= 0)).tolist()
        frame = (self._table.iloc if is_pandas else self._table)[start:stop, places[found].tolist()]
        numbers = np.zeros((len(range(len(self))[start:stop]), len(inputs.columns)))
        for column in np.flatnonzero(inputs.used & (places < 0)).tolist():
            numbers[:, column] = self._read_column(np.full(len(numbers), np.nan), start, column, documents)
        dtypes = list(set(frame.dtypes)) if is_pandas and not inputs.has_text else []
        is_numeric = bool(dtypes) and all(dtype.kind in NUMERIC_KINDS for dtype in dtypes)
        if is_numeric and (len(dtypes) == 1 or not inputs.has_markers):  # those go by a column's type
            numbers[:, found] = frame.to_numpy(np.float64, na_value=np.nan)
            return self._encoder.read_array(numbers, dtypes[0])
        for i, column in enumerate(found):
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


def is_one_row(X: Any, inputs: Inputs) -> bool:
    """For a method that takes either a row or many."""
    if isinstance(X, Mapping | str):
        return True
    if inputs.is_one_document:
        return False
    if isinstance(X, list | tuple):
        return bool(X) and not isinstance(X[0], list | tuple | Mapping) and not np.ndim(X[0])
    return len(getattr(X, "shape", ())) == 1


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
    return np.ma.filled(values.astype(float), np.nan) if hasattr(values, "mask") else values


def names_of(X: Any) -> Sequence[Any]:
    """Of the columns of a frame or a grid."""
    return list(X.columns) if is_frame(X) else (X.names or ()) if isinstance(X, Pixels) else ()


def places_among(names: Sequence[Any], inputs: Inputs) -> Indices | None:
    """Where each of the model's columns stands, or -1 if it is absent and may be. None without names."""
    if not (names and inputs.has_names and any(isinstance(name, str) for name in names)):
        return None
    renamings = inputs.check_names(set(names))
    names = [renamings.get(name, name) for name in names]
    places = {name: i for i, name in enumerate(names)}
    if len(places) < len(names):
        wanted = [key for key, used in zip(inputs.keys, inputs.used, strict=True) if used]
        if twice := [key for key in wanted if names.count(key) > 1]:
            raise ValueError(f"The rows have more than one column called {abridged(twice)}.")
    return np.array([places.get(key, -1) for key in inputs.keys], np.intp)


def _grid_error(X: Pixels, inputs: Inputs) -> ValueError:
    return ValueError(
        f"X has the shape {X.array.shape}, but its last axis must be the {len(inputs.columns)} columns. "
        'If its bands come first, pass np.moveaxis(X, 0, -1), or in xarray X.transpose(..., "band").'
    )


def as_table(X: Any, width: int) -> Any:
    """Something two-dimensional that can be sliced by row."""
    if isinstance(X, Pixels):
        return X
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
