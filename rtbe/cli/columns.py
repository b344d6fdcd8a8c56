"""A file's columns, as Arrow holds them -> rows as the model takes them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .._runtime.types import Array
from ..inputs.schema import Column, abridged
from .cells import MISSING, Notation, are_booleans, is_hole, looks_numeric
from .layout import Chunk, Layout, Request, tidied


def is_text(array: Any) -> bool:
    return array.type in (pa.string(), pa.large_string(), pa.string_view())


def as_text(array: Any) -> Any:
    """Any Arrow column as text, with nothing for a null."""
    try:
        text = array.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, records and bytes
        text = pa.array([None if value is None else str(value) for value in array.to_pylist()], pa.string())
    return text.fill_null("") if text.null_count else text


def _as_numbers(array: Any, column: Column) -> Array:
    if pa.types.is_decimal(array.type):  # Arrow's own cast misses the float nearest to 0.3
        array = array.cast(pa.string())
    elif array.type in (pa.float16(), pa.float32()):
        narrow = array.to_numpy(False)
        return np.where(np.isin(narrow, list(column.numeric_markers(narrow.dtype))), np.nan, narrow)
    numbers: Array = (array if array.type == pa.float64() else array.cast(pa.float64(), False)).to_numpy(
        False
    )
    return numbers


def keep_pandas_out() -> None:
    """Arrow looks for pandas once, on its first conversion. Importing it would double a small file's time.

    None in sys.modules would be the usual way, but Arrow's compiled import takes that for the module.
    """
    if "pandas" in sys.modules or (spec := find_spec("pandas")) is None or spec.origin is None:
        return
    folder, path = Path(spec.origin).parents[1], sys.path
    sys.path = [entry for entry in path if Path(entry) != folder]
    try:
        pa.array([0.0])
    finally:
        sys.path = path


class Converter:
    """Makes the chunks of one file."""

    def __init__(self, layout: Layout, request: Request, point_is_usual: bool) -> None:
        self.layout, self._finds_text = layout, request.finds_text
        self.notation = Notation(request.decimal, request.thousands, point_is_usual)
        self.rules = {position: layout.inputs.columns[column] for position, column in layout.features.items()}
        self._warned: set[int] = set()
        self._numeric: set[int] = set()  # the columns that have shown a number

    def chunk(self, columns: Sequence[Any], place: Callable[[int], str], n_bytes: int) -> Chunk:
        """Each column is numbers or text."""
        layout, rules = self.layout, self.rules
        written = {i: columns[i].to_pylist() for i in rules if is_text(columns[i]) and not rules[i].is_text}
        self.notation.settle(text for texts in written.values() for text in texts if text)
        shape = len(columns[0]), len(layout.inputs.columns)
        new_text = {i for i, texts in written.items() if self._is_new_text(texts, i)}
        cells = np.zeros(shape, object if layout.inputs.has_text or new_text else float, order="F")
        cells[:, np.setdiff1d(np.flatnonzero(layout.inputs.used), list(layout.features.values()))] = np.nan
        faults = []
        for position, column in layout.features.items():
            if rules[position].is_text:
                cells[:, column] = self._categories(columns[position], position, place)
            elif position in new_text:
                words = [tidied(text or "") for text in written[position]]
                cells[:, column] = [None if is_hole(word, rules[position]) else word for word in words]
            elif position in written:
                is_boolean = position not in self._numeric and are_booleans(
                    written[position], rules[position]
                )
                if not is_boolean:
                    self._numeric.add(position)
                for row, text in enumerate(written[position]):
                    try:
                        cells[row, column] = self.notation.number(text or "", rules[position], is_boolean)
                    except ValueError as objection:
                        faults.append((row, position, str(objection)))
                        break
            else:
                cells[:, column] = _as_numbers(columns[position], rules[position])
                if columns[position].null_count < len(cells):
                    self._numeric.add(position)
        if faults:
            row, position, problem = min(faults)
            raise ValueError(f"{place(row)}, {layout.describe(position)} {problem}")
        for position, column in layout.features.items():
            if rules[position].categories and not rules[position].is_text and self._may_warn(position):
                self._check_categories(cells[:, column].astype(float), position, place)
        return Chunk(cells, {i: columns[i] for i in layout.others}, place, n_bytes)

    def _is_new_text(self, texts: list[str | None], position: int) -> bool:
        """A word among numbers is still an error."""
        column = self.rules[position]
        if not self._finds_text or column.categories or are_booleans(texts, column):
            return False
        return not any(looks_numeric(text) for text in texts if text and not is_hole(text.strip(), column))

    def _categories(self, array: Any, position: int, place: Callable[[int], str]) -> Array:
        """A category keeps its meaning even where it is spelled like a hole, as North America's NA is."""
        column = self.rules[position]
        if column.is_document:
            return np.array(
                [None if text.strip() in MISSING else text for text in as_text(array).to_pylist()], object
            )
        texts = [text for text in (*column.categories, *column.markers) if isinstance(text, str)]
        known: dict[str, str | None] = dict.fromkeys(MISSING)
        known |= {spell(text): text for spell in (tidied, str) for text in texts if tidied(text)}
        encoded = as_text(array).dictionary_encode()
        codes, meanings = encoded.indices.to_numpy(), []
        for code, text in enumerate(encoded.dictionary.to_pylist()):
            word = text if text in known else tidied(text)
            meanings.append(known.get(word, word))
            if word not in known and self._may_warn(position):
                self._warn(word[:60], position, place(int(np.argmax(codes == code))))
        return np.asarray(np.array(meanings, object)[codes])

    def _check_categories(self, numbers: Array, position: int, place: Callable[[int], str]) -> None:
        column = self.rules[position]
        known = np.array([*column.categories, *column.numeric_markers(float)], float)
        if len(rows := np.flatnonzero(np.isfinite(numbers) & ~np.isin(numbers, known))):
            self._warn(float(numbers[rows[0]]), position, place(int(rows[0])))

    def _may_warn(self, position: int) -> bool:
        """Once for each column, unless an unknown category is an error there."""
        return not self.rules[position].strict and position not in self._warned

    def _warn(self, value: str | float, position: int, place: str) -> None:
        self._warned.add(position)
        print(
            f"Warning: {place}, {self.layout.describe(position)} holds {value!r}, not one of "
            f"{abridged(self.rules[position].categories)}. It and any others count as unknown categories, "
            "not as missing.",
            file=sys.stderr,
            flush=True,
        )
