"""A file's columns, as Arrow holds them -> rows as the model takes them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._runtime.types import Array, Flags, Floats
from ..inputs.schema import TRUTH, Column, abridged
from .arrays import as_flags, as_floats, as_text, from_texts, is_text, stripped
from .cells import MISSING, Notation, is_hole, looks_numeric
from .layout import Chunk, Layout, Request, tidied


def _as_numbers(array: Any, column: Column) -> Array:
    if pa.types.is_decimal(array.type):  # Arrow's own cast misses the float nearest to 0.3
        array = array.cast(pa.string())
    elif array.type in (pa.float16(), pa.float32()):
        narrow = array.to_numpy(False)
        return np.where(np.isin(narrow, list(column.numeric_markers(narrow.dtype))), np.nan, narrow)
    return as_floats(array)


class Converter:
    """Makes the chunks of one file."""

    def __init__(self, layout: Layout, request: Request, usual_decimal: str | None = ".") -> None:
        self.layout, self._finds_text = layout, request.finds_text
        self.notation = Notation(request.decimal, request.thousands)
        self._usual_decimal = usual_decimal
        self.rules = {position: layout.inputs.columns[column] for position, column in layout.features.items()}
        self._absent = [*{*np.flatnonzero(layout.inputs.used)} - {*layout.features.values()}]
        self._warned: set[int] = set()
        self._numeric: set[int] = set()  # the columns that have shown a number

    def chunk(self, columns: Sequence[Any], place: Callable[[int], str], n_bytes: int) -> Chunk:
        """Each column is numbers or text."""
        layout, rules = self.layout, self.rules
        written = [i for i in rules if is_text(columns[i]) and not rules[i].is_text]
        new_text = {i for i in written if self._is_new_text(columns[i], rules[i])}
        read = self._read({i: as_text(columns[i]) for i in written if i not in new_text}, place)
        shape = len(columns[0]), len(layout.inputs.columns)
        cells = np.zeros(shape, object if layout.inputs.has_text or new_text else float, order="F")
        cells[:, self._absent] = np.nan
        for position, column in layout.features.items():
            array, rule = columns[position], rules[position]
            if rule.is_text:
                cells[:, column] = self._categories(array, position, place)
            elif position in new_text:
                words = map(tidied, as_text(array).to_pylist())
                cells[:, column] = [None if is_hole(word, rule) else word for word in words]
            else:
                cells[:, column] = read[position] if position in read else _as_numbers(array, rule)
                if position not in read and array.null_count < len(array):
                    self._numeric.add(position)
                if rule.categories and self._may_warn(position):
                    self._check_categories(cells[:, column].astype(float), position, place)
        return Chunk(
            cells, {i: columns[i] for i in layout.others}, place, n_bytes, self.notation.decimal or "."
        )

    def _read(self, texts: dict[int, Any], place: Callable[[int], str]) -> dict[int, Floats]:
        """Columns of text as numbers. They are read together, since any of them may show the decimal mark."""
        if not texts:
            return {}
        numbers, is_unread = self.notation.read(pa.concat_arrays([*texts.values()]), self._usual_decimal)
        numbers, is_unread = numbers.reshape(len(texts), -1), is_unread.reshape(len(texts), -1)
        for position, values, unread in zip(texts, numbers, is_unread, strict=True):
            self._read_words(texts[position], position, values, unread)
        for row, i in np.argwhere(is_unread.T)[:1].tolist():
            position = [*texts][i]
            objection = self.notation.objection(texts[position][row].as_py())
            raise ValueError(f"{place(row)}, {self.layout.describe(position)} {objection}")
        return dict(zip(texts, numbers, strict=True))

    def _read_words(self, texts: Any, position: int, values: Floats, is_unread: Flags) -> None:
        """Fill in the words that this column may hold: its markers, and true and false."""
        column = self.rules[position]
        if not np.isnan(values).all():
            self._numeric.add(position)
        markers = [marker for marker in column.markers if isinstance(marker, str)]
        if not markers and not is_unread.any():
            return
        words = pc.utf8_trim_whitespace(texts)
        meanings = [(pc.is_in(words, from_texts(markers)), np.nan)]
        if position not in self._numeric or (column.categories and {*column.categories} <= {0, 1}):
            meanings[:0] = [
                (pc.is_in(pc.utf8_lower(words), from_texts([word])), value) for word, value in TRUTH.items()
            ]
        for is_word, value in meanings:
            rows = as_flags(is_word)
            values[rows], is_unread[rows] = value, False

    def _is_new_text(self, texts: Any, column: Column) -> bool:
        """A word among numbers is still an error, and booleans are numbers."""
        if not self._finds_text or column.categories:
            return False
        words = [word for word in stripped(texts.unique()) if not is_hole(word, column)]
        return not any(map(looks_numeric, words)) and not all(word.lower() in TRUTH for word in words)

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
        codes, meanings = as_floats(encoded.indices).astype(int), []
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
        warnings.warn(
            f"{place}, {self.layout.describe(position)} holds {value!r}, not one of "
            f"{abridged(self.rules[position].categories)}. It and any others count as unknown categories, "
            "not as missing.",
            stacklevel=1,
        )
