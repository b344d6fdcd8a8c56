"""Tables that come with no model and may have columns of text, which are read as categories."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array
from ._encoder import Encoder
from .containers import is_categorical
from .rows import Rows, as_table, holds_cells, is_frame
from .schema import TRUTH, Column, Inputs, abridged, cells_by_position, is_missing
from .sets import blanked, check_dense_size, read_table

MAX_CATEGORIES = 100  # of one column
RARE = -1  # the code of a value that occurs once, or is not among the commonest


class TextColumn(NamedTuple):
    key: str | int  # its name, else its position
    n_categories: int  # their codes count from 0


class MixedTable(NamedTuple):
    numbers: Array  # with NaN in the holes, and codes in the columns of text
    text: dict[int, TextColumn]  # by position


def read_mixed(X: Any, name: str, missing_values: object = None) -> MixedTable:
    """An array of numbers without markers is not copied."""
    if hasattr(X, "column_names"):  # an Arrow table
        X = X.to_pylist() if len(set(X.column_names)) == X.num_columns else np.asarray(X)
    if not (is_frame(X) or holds_cells(X)):
        X = read_table(X, name)
        if missing_values is None:
            return MixedTable(X, {})
    try:
        table = X if is_frame(X) else as_table(X, 0)
        inputs = _inputs_of(table).with_markers(missing_values)
        codes = {}
        for position, cells in enumerate(_columns(table, inputs)):
            if _holds_categories(cells, inputs, position):
                codes[position] = _codes(_listed(cells), inputs.columns[position])
        inputs = replace(inputs, features=tuple(f for f in inputs.features if f.column not in codes))
        encoder = Encoder(inputs)
        numbers = blanked(Rows(table, inputs, encoder).numbers(), inputs, encoder)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a table of numbers and text, with a row for each item. {error}"
        ) from error
    text = {}
    for position, values in codes.items():
        numbers[:, position] = values
        text[position] = TextColumn(inputs.keys[position], len({code for code in values if code >= 0}))
    return MixedTable(numbers, text)


def _inputs_of(table: Any) -> Inputs:
    """In a list of dicts or Series the first row gives the columns."""
    if isinstance(table, list | tuple):
        width, names = len(table[0]), list(table[0].keys()) if hasattr(table[0], "keys") else []
    else:
        width, names = table.shape[1], list(getattr(table, "columns", ()))
    if not width:
        raise ValueError("It has no columns.")
    check_dense_size(len(table), width)
    has_names = all(isinstance(name, str) for name in names) and len(set(names)) == width
    return Inputs.plain(width, names if has_names else None)


def _columns(table: Any, inputs: Inputs) -> list[Any]:
    if isinstance(table, list | tuple):
        rows = [cells_by_position(row, inputs) for row in table]
        return list(zip(*rows, strict=False))[: len(inputs.columns)]  # Rows refuses ragged ones
    return [(table.iloc if hasattr(table, "iloc") else table)[:, i] for i in range(table.shape[1])]


def _listed(cells: Any) -> Any:
    if isinstance(cells, tuple):
        return cells
    return cells.to_list() if hasattr(cells, "to_list") else cells.tolist()


def _holds_categories(cells: Any, inputs: Inputs, position: int) -> bool:
    if is_categorical(cells):
        return True
    if getattr(getattr(cells, "dtype", None), "kind", "O") not in "OUT":
        return False
    column, cells = inputs.columns[position], _listed(cells)
    texts = {cell for cell in cells if isinstance(cell, str)}
    words = {text for text in texts if not (_is_number(text) or column.is_marker(text))}
    if not words:
        return False
    if len({cell for cell in set(cells) if _is_present(cell, column)}) >= 2 * len(words):
        raise ValueError(
            f"The {inputs.describe(position)} holds numbers, and also {abridged(sorted(words), 3)}. "
            "Pass what marks a hole as missing_values. If the numbers are categories, give the column "
            "a categorical type."
        )
    return True


def _is_number(text: str) -> bool:
    try:
        float(TRUTH.get(text.lower(), text))
    except ValueError:
        return False
    return True


def _is_present(cell: Any, column: Column) -> bool:
    # NumPy writes "nan" for a hole in an array of text.
    return not (is_missing(cell) or column.is_marker(cell) or cell == "nan")


def _codes(cells: Any, column: Column) -> list[float]:
    """The commonest category first. Ties go by name, so that the rows' order changes nothing."""
    counts = {value: count for value, count in Counter(cells).items() if _is_present(value, column)}
    ranked = sorted(counts, key=lambda value: (-counts[value], str(value)))
    codes = {v: i if i < MAX_CATEGORIES and counts[v] > 1 else RARE for i, v in enumerate(ranked)}
    return [codes.get(cell, math.nan) for cell in cells]
