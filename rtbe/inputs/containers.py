"""Rows of numbers back into the container and the types that a model was fitted on."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Array, Flags, Floats, Indices
from .rows import NUMERIC_KINDS, as_table, is_frame
from .schema import Column, Inputs, is_missing

FRAMES = ("pandas", "polars")
PLAIN = Column()


class Cells(NamedTuple):
    """How one column is written."""

    texts: tuple[str, ...] = ()  # what its codes stand for
    is_strict: bool = False  # whether the model refuses any other category
    number_type: str = "float64"
    frame_type: Any = None  # pandas' or polars' own, where NumPy has none like it
    blank: Any = math.nan  # what the model takes for a hole
    constant: Any = None  # what a column that the model ignores is filled with


@dataclass(frozen=True, eq=False)
class Container:
    kind: str  # "array", "objects", "documents", "csr_matrix", "csr_array", "pandas" or "polars"
    names: tuple[Any, ...] | None
    columns: tuple[Cells, ...]

    @classmethod
    def like(cls, X: Any, inputs: Inputs, number_type: str = "float64") -> Container:
        """That of the user's rows `X`. Where they are None or do not say, the plainest that fits."""
        if inputs.is_one_document and not inputs.has_names:
            return cls("documents", None, (Cells(),))
        alike = Cells(number_type=X.dtype.name if hasattr(X, "tocsr") else number_type)
        says_no_more = X is None or hasattr(X, "tocsr")  # which saves much time with a million columns
        columns = tuple(
            alike
            if says_no_more and is_used and column == PLAIN
            else _cells_like(column_of(X, inputs, i), inputs, i, number_type)
            for i, (column, is_used) in enumerate(zip(inputs.columns, inputs.used.tolist(), strict=True))
        )
        names = tuple(inputs.keys) if inputs.has_names else None
        if is_frame(X) and not names and not any(isinstance(name, str) for name in X.columns):
            names = tuple(X.columns)  # scikit-learn records only names that are text
        if names:
            is_polars = not hasattr(X, "iloc") if is_frame(X) else find_spec("pandas") is None
            return cls(FRAMES[is_polars], names, columns)
        if hasattr(X, "tocsr"):
            return cls(type(X.tocsr()).__name__, None, columns)
        has_text = inputs.has_text or any(isinstance(cells.constant, str) for cells in columns)
        return cls("objects" if has_text or getattr(X, "dtype", None) == "O" else "array", None, columns)

    @property
    def is_available(self) -> bool:
        return self.kind not in FRAMES or find_spec(self.kind) is not None

    def tables(self, numbers: Floats) -> Iterator[tuple[Indices, Any]]:
        """The rows' numbers and their tables. A row that a narrow type would change gets float64 for it."""
        widened = ~self._holds(numbers, "iub") + 2 * ~self._holds(numbers, "f")
        for way in np.unique(widened):
            rows = np.flatnonzero(widened == way)
            yield rows, self.table(numbers[rows])

    def table(self, numbers: Floats) -> Any:
        """One new table. Whole or narrow types become float64 if they would change any of its rows."""
        wide_kinds = "".join(kinds for kinds in ("iub", "f") if not self._holds(numbers, kinds).all())
        types = [np.dtype(float) if own.kind in wide_kinds else own for own in self._types]
        if self.kind == "documents":
            return _written(numbers[:, 0], self.columns[0], types[0])
        if self.kind in FRAMES or self.kind == "objects":
            columns = [_written(*parts) for parts in zip(numbers.T, self.columns, types, strict=True)]
            return self._frame(columns, types) if self.kind in FRAMES else np.array(columns, object).T
        numbers = numbers.copy()
        for column, cells in self._special_columns:
            numbers[:, column] = _written(numbers[:, column], cells, np.dtype(float))
        table = numbers.astype(np.result_type(*set(types)), copy=False)
        return table if self.kind == "array" else getattr(import_module("scipy.sparse"), self.kind)(table)

    @cached_property
    def _types(self) -> list[np.dtype[Any]]:
        types = {name: np.dtype(name) for name in {cells.number_type for cells in self.columns}}
        return [types[cells.number_type] for cells in self.columns]

    @cached_property
    def _special_columns(self) -> list[tuple[int, Cells]]:
        return [(i, c) for i, c in enumerate(self.columns) if c.constant is not None or c.blank == c.blank]

    @cached_property
    def _narrow_columns(self) -> dict[np.dtype[Any], list[int]]:
        narrow: dict[np.dtype[Any], list[int]] = {}
        for column, (cells, own) in enumerate(zip(self.columns, self._types, strict=True)):
            if own != np.float64 and cells.constant is None:
                narrow.setdefault(own, []).append(column)
        return narrow

    def _holds(self, numbers: Floats, kinds: str) -> Flags:
        holds = np.ones(len(numbers), bool)
        for own, columns in self._narrow_columns.items():
            if own.kind in kinds:
                values = numbers[:, columns]
                with np.errstate(invalid="ignore", over="ignore"):
                    same = values.astype(own).astype(float) == values
                holds &= (same | (np.isnan(values) & (own.kind == "f"))).all(axis=1)
        return holds

    def _frame(self, columns: list[Array], types: list[np.dtype[Any]]) -> Any:
        library, series = import_module(self.kind), []
        for values, cells, used in zip(columns, self.columns, types, strict=True):
            frame_type = cells.frame_type if used == cells.number_type else None
            if self.kind == "polars":
                listed = [None if is_missing(cell) else cell for cell in values] if cells.texts else values
                series.append(
                    library.Series(listed).cast(frame_type) if frame_type else library.Series(listed)
                )
            elif frame_type is None:
                series.append(values)
            elif frame_type == "category":
                series.append(_categorical(library, values, frame_type))
            else:
                series.append(library.Series(values, dtype=frame_type))
        return library.DataFrame(dict(zip(self.names or (), series, strict=True)))


def column_of(X: Any, inputs: Inputs, column: int) -> Any:
    """One of the model's columns in the user's rows, or None. A sparse matrix shows only its type."""
    if X is None:
        return None
    if is_frame(X):
        names = list(X.columns)
        if inputs.has_names and any(isinstance(name, str) for name in names):
            column = names.index(inputs.keys[column]) if inputs.keys[column] in names else len(names)
        return None if column >= len(names) else (X.iloc if hasattr(X, "iloc") else X)[:, column]
    if hasattr(X, "tocsr"):
        return np.empty(0, X.dtype)
    table = as_table(X, len(inputs.columns))
    if isinstance(table, list | tuple):
        key = inputs.keys[column] if hasattr(table[0], "keys") else column
        return np.array(
            [dict(row if hasattr(row, "keys") else enumerate(row)).get(key) for row in table], object
        )
    return table[:, column] if column < table.shape[1] else None


def present_cells(series: Any) -> list[Any]:
    cells = [] if series is None else series.to_list() if hasattr(series, "to_list") else series.tolist()
    return [cell for cell in cells if not is_missing(cell)]


def is_categorical(series: Any) -> bool:
    return type(getattr(series, "dtype", None)).__name__ in ("CategoricalDtype", "Categorical", "Enum")


def _cells_like(series: Any, inputs: Inputs, position: int, number_type: str) -> Cells:
    column, frame_type = inputs.columns[position], getattr(series, "dtype", None)
    if column.is_pandas_category and series is None and find_spec("pandas"):
        named = column.categories if column.is_text else [int(x) if x % 1 == 0 else x for x in column.codes]
        series = import_module("pandas").Series(named, dtype="category")
        frame_type = series.dtype
    if not inputs.used[position]:
        usable = [*column.categories, *(cell for cell in present_cells(series) if not column.is_marker(cell))]
        own = (
            frame_type.name if isinstance(frame_type, np.dtype) and frame_type.kind in "fiub" else number_type
        )
        return Cells(number_type=own, constant=usable[0] if usable else 1)
    if column.is_text or is_categorical(series):
        number_type = "float64"
    elif series is not None:
        number_type = _number_type(series)
    is_own = frame_type is not None and not isinstance(frame_type, np.dtype)
    is_kept = is_own and (column.is_text or is_categorical(series) or getattr(frame_type, "kind", "O") != "O")
    texts = tuple(map(str, column.categories)) if column.is_text else ()
    return Cells(texts, column.strict, number_type, frame_type if is_kept else None)


def _number_type(series: Any) -> str:
    own = getattr(series.dtype, "numpy_dtype", None) or np.asarray(series[:0]).dtype
    if own.kind in NUMERIC_KINDS:
        return str(own.name) if own.itemsize <= 8 else "float64"
    kinds = {np.dtype(kind).kind for kind in set(map(type, present_cells(series)))}
    return "bool" if kinds == {"b"} else "int64" if kinds == {"i"} else "float64"


def _written(numbers: Floats, cells: Cells, number_type: np.dtype[Any]) -> Array:
    if cells.constant is not None:
        is_number = isinstance(cells.constant, int | float)
        return np.full(len(numbers), cells.constant, number_type if is_number else object)
    holes = np.isnan(numbers)
    if cells.texts:
        texts = np.array([*cells.texts, cells.blank, "(unknown) " + max(cells.texts, key=len)], object)
        return texts.take(np.where(holes, -2, numbers).astype(np.intp))
    if isinstance(cells.blank, int | float):
        return np.where(holes, cells.blank, numbers).astype(number_type)
    return np.where(holes, cells.blank, numbers.astype(number_type).astype(object))


def _categorical(pandas: Any, values: Array, frame_type: Any) -> Any:
    """A value outside the categories becomes one more, as it would in the user's own frame."""
    known = pandas.Index(np.asarray(frame_type.categories, values.dtype))
    new = pandas.Index(values).dropna().unique().difference(known, sort=False)
    categories = frame_type.categories
    if len(new):
        is_whole = categories.dtype.kind in "iu" and (new % 1 == 0).all()
        categories = categories.append(new.astype(np.int64) if is_whole else new)
    return pandas.Categorical.from_codes(
        known.append(new).get_indexer(values), categories, frame_type.ordered
    )
