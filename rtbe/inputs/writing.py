"""A copy of the user's rows, in the same container and types, with values written into some cells."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, MutableMapping
from importlib import import_module
from typing import Any

import numpy as np

from .._runtime.types import Array, Floats, Indices
from .grids import Pixels, is_xarray
from .rows import NUMERIC_KINDS, is_frame, names_of, places_among
from .schema import Inputs, is_missing


def copy_of(X: Any, inputs: Inputs) -> Copy:
    """Of rows that `Rows` takes."""
    if is_frame(X):
        return (_Pandas if hasattr(X, "iloc") else _Polars)(X, inputs)
    if isinstance(X, list | tuple):
        return _Listed(X, inputs)
    if inputs.is_one_document:  # in whatever sequence, there is nothing to write
        return Copy(X[:] if isinstance(X, Pixels) else X, inputs)
    return (_Sparse if hasattr(X, "tocsr") else _Array)(X, inputs)


def rounded(values: Floats, columns: Indices, inputs: Inputs) -> Floats:
    """Whole numbers, but none that marks a hole. `columns` are those of the values, along their last axis."""
    whole = np.rint(values) + 0.0  # and no -0
    marked = np.unique(columns).tolist() if inputs.has_markers else []
    for marker in {marker for column in marked for marker in inputs.columns[column].numeric_markers()}:
        owners = [column for column in marked if marker in inputs.columns[column].markers]
        is_marker = (whole == marker) & np.isin(columns, owners)
        whole[is_marker] += np.where(values >= whole, 1, -1)[is_marker]
    return whole


class Copy:
    """`put` takes cells by their rows and the model's columns, from any thread; `result` ends the work."""

    def __init__(self, X: Any, inputs: Inputs) -> None:
        self._given, self._inputs = X, inputs
        places = places_among(names_of(X), inputs)
        self._places = np.arange(len(inputs.columns)) if places is None else places
        self._cells: list[tuple[Indices, Indices, Floats]] = []

    def put(self, rows: Indices, columns: Indices, values: Floats) -> None:
        self._cells.append((rows, columns, values))

    def result(self) -> Any:
        return copy.copy(self._given)

    def _all(self) -> list[Array]:
        return [np.concatenate(part) for part in zip(*self._cells, strict=True)]

    def _by_column(self) -> Iterator[tuple[int, Indices, Floats]]:
        rows, columns, values = self._all()
        order = np.lexsort((rows, columns))
        for some in np.split(order, np.flatnonzero(np.diff(columns[order])) + 1) if len(order) else ():
            yield int(columns[some[0]]), rows[some], values[some]

    def _as_type(self, values: Floats, columns: Any, dtype: np.dtype[Any]) -> Array:
        """Numbers as the nearest that a numeric type holds."""
        if dtype.kind == "f":
            return values.astype(dtype)
        if dtype.kind == "b":
            return values > 0.5
        ends = np.iinfo(dtype)
        inside = values.clip(ends.min, ends.max)
        return rounded(inside, np.asarray(columns), self._inputs).clip(ends.min, ends.max).astype(dtype)

    def _as_cells(self, values: Floats, column: int, dtype: Any = None) -> list[Any]:
        """Names of categories, or numbers of that type."""
        if (own := self._inputs.columns[column]).is_text:
            return [own.categories[code] for code in values.astype(int).tolist()]
        return list((values if dtype is None else self._as_type(values, column, np.dtype(dtype))).tolist())


class _Array(Copy):
    """Cells are written as they come, so that a raster takes no memory besides its copy."""

    def __init__(self, X: Any, inputs: Inputs) -> None:
        super().__init__(X, inputs)
        given = np.asanyarray(X.array if isinstance(X, Pixels) else X)
        is_numeric = given.dtype.kind in NUMERIC_KINDS and not inputs.has_text
        make: Any = np.ma.array if hasattr(given, "mask") else np.array
        self._table = make(given, given.dtype if is_numeric else object, copy=True, order="C")
        self._table = self._table.reshape(X.shape if isinstance(X, Pixels) else given.shape)
        self._is_text = given.dtype.kind == "U"
        if hasattr(given, "mask"):  # threads then unmask cells of one whole mask
            self._table.mask = np.ma.getmaskarray(self._table)
            self._table.soften_mask()

    def put(self, rows: Indices, columns: Indices, values: Floats) -> None:
        if self._table.dtype == object:
            super().put(rows, columns, values)
            return
        has_place = self._places[columns] >= 0
        rows, columns, values = rows[has_place], columns[has_place], values[has_place]
        self._table[rows, self._places[columns]] = self._as_type(values, columns, self._table.dtype)

    def result(self) -> Any:
        for column, rows, values in self._by_column() if self._cells else ():
            if (place := self._places[column]) >= 0:
                cells = self._as_cells(values, column, _flag_type(self._table[:, place]))
                self._table[rows, place] = np.array(cells, object)
        table = self._table.astype(str) if self._is_text else self._table
        return Pixels(table, self._given.names) if isinstance(self._given, Pixels) else table


class _Sparse(Copy):
    def result(self) -> Any:
        (rows, columns, values), table = self._all(), self._given.tocsr(copy=True)
        table.sum_duplicates()
        if len(values):
            table[rows, columns] = self._as_type(values, columns, table.dtype)
        return table.asformat(self._given.format)


class _Listed(Copy):
    """Each row keeps its own type. A mapping gains the columns that it lacked."""

    def result(self) -> Any:
        changes: dict[int, dict[int, Any]] = {}
        for column, rows, values in self._by_column():
            for row, cell in zip(rows.tolist(), self._as_cells(values, column), strict=True):
                changes.setdefault(row, {})[column] = cell
        return type(self._given)(self._row(row, changes.get(i, {})) for i, row in enumerate(self._given))

    def _row(self, row: Any, cells: dict[int, Any]) -> Any:
        inputs = self._inputs
        if not cells:
            return copy.copy(row)
        if is_xarray(row):  # which gains no band
            return row.copy(data=self._row(row.to_pandas(), cells).to_numpy()[: len(row)])
        if hasattr(row, "scatter"):  # a Series of polars
            return type(row)(row.name, self._row(row.to_list(), cells), strict=False)
        if isinstance(row, Mapping):
            spelled = {key: name for name, key in inputs.renamings(row).items()}
            row = copy.copy(row) if isinstance(row, MutableMapping) else dict(row)
            row.update({spelled.get(inputs.keys[i], inputs.keys[i]): cell for i, cell in cells.items()})
            return row
        dtype = _numeric_type(row)
        if dtype is None or inputs.has_text:
            written = row.astype(object) if hasattr(row, "astype") else list(row)
        else:
            written, values = row.copy(), np.array(list(cells.values()))
            cells = dict(zip(cells, self._as_type(values, list(cells), dtype), strict=True))
        is_named = hasattr(row, "iloc") or set(getattr(row, "_fields", ())) & set(inputs.keys)
        places = places_among(list(getattr(row, "_fields", None) or row.index) if is_named else (), inputs)
        for column, cell in cells.items():
            if (place := column if places is None else places[column]) >= 0:
                getattr(written, "iloc", written)[place] = cell
            elif hasattr(written, "loc"):
                written.loc[inputs.keys[column]] = cell
        return getattr(row, "_make", tuple)(written) if isinstance(row, tuple) else written


class _Pandas(Copy):
    """An absent column is added. One whose type cannot hold its values, being all NaN, gets another."""

    def result(self) -> Any:
        pandas, frame = import_module("pandas"), self._given.copy()
        for column, rows, values in self._by_column():
            if (place := self._places[column]) < 0:
                frame[self._inputs.keys[column]] = self._as_cells(values, column)
                continue
            series = frame.iloc[:, place]
            if is_category := series.dtype == "category":
                known = series.cat.categories
                cells = self._like(values, column, known)
                series = series.cat.add_categories(pandas.Index(cells).difference(known))
            else:
                cells = self._like(values, column, series)
            is_text = self._inputs.columns[column].is_text
            is_void = str(series.dtype) == "null[pyarrow]"
            if is_void or (is_text and not is_category and series.dtype.kind in NUMERIC_KINDS):
                series = series.astype(object)
            array = (series.sparse.to_dense() if hasattr(series, "sparse") else series).array.copy()
            array[rows] = pandas.array(cells, array.dtype)
            frame.isetitem(place, pandas.Series(array, frame.index, series.dtype))
        return frame

    def _like(self, values: Floats, column: int, others: Any) -> list[Any]:
        if (dtype := _numeric_type(others)) is not None:
            return self._as_cells(values, column, dtype)
        cells = self._as_cells(values, column, _flag_type(others))
        holds_text = others.dtype != object and import_module("pandas").api.types.is_string_dtype(
            others.dtype
        )
        return list(map(str, cells)) if holds_text else cells


class _Polars(Copy):
    """As for pandas."""

    def result(self) -> Any:
        polars, frame = import_module("polars"), self._given.clone()
        for column, rows, values in self._by_column():
            if (place := int(self._places[column])) < 0 or frame.dtypes[place] == polars.Null:
                name = self._inputs.keys[column] if place < 0 else frame.columns[place]
                frame = frame.with_columns(polars.Series(name, self._as_cells(values, column)))
                continue
            series, own = frame.to_series(place), frame.dtypes[place]
            cells = self._as_cells(values, column, _numeric_type(series[:0].to_numpy()))
            if (
                own in (polars.String, polars.Categorical, polars.Enum)
                or self._inputs.columns[column].is_text
            ):
                cells = list(map(str, cells))
                if own == polars.Enum:
                    own = polars.Enum(list(dict.fromkeys([*own.categories, *cells])))
                own = own if own in (polars.Categorical, polars.Enum) else polars.String
                series = series.cast(polars.String)
            series = series.clone().scatter(rows, polars.Series(cells).cast(series.dtype))
            frame = frame.with_columns(series.cast(own))
        return frame


def _numeric_type(cells: Any) -> np.dtype[Any] | None:
    """Of an array, or of any of pandas' kinds of column."""
    dtype = getattr(cells, "dtype", None)
    dtype = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    return dtype if isinstance(dtype, np.dtype) and dtype.kind in NUMERIC_KINDS else None


def _flag_type(cells: Any) -> type[bool] | None:
    """Booleans with holes among them are kept as objects, and what joins them should be a boolean too."""
    first = next((cell for cell in cells if not is_missing(cell)), None)
    return bool if isinstance(first, bool | np.bool_) else None
