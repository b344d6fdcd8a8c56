"""A file's columns, as Arrow holds them -> rows as the model takes them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .._runtime.types import Array
from ..inputs.schema import abridged
from .cells import MISSING, Notation, looks_numeric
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


def _as_numbers(array: Any) -> Any:
    return (array if array.type == pa.float64() else array.cast(pa.float64(), safe=False)).to_numpy(False)


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def keep_pandas_out() -> None:
    """Arrow looks for pandas once, on its first conversion. Importing it would double a small file's time."""
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pa.array([0.0])
    finally:
        sys.meta_path.remove(finder)


class Converter:
    """Makes the chunks of one file."""

    def __init__(self, layout: Layout, request: Request, point_is_usual: bool) -> None:
        self.layout, self._finds_text = layout, request.finds_text
        self.notation = Notation(request.decimal, request.thousands, point_is_usual)
        self.rules = {position: layout.inputs.columns[column] for position, column in layout.features.items()}
        self._warned: set[int] = set()

    def chunk(self, columns: Sequence[Any], place: Callable[[int], str], n_bytes: int) -> Chunk:
        """Each column is numbers or text."""
        layout, rules = self.layout, self.rules
        written = {i: columns[i].to_pylist() for i in rules if is_text(columns[i]) and not rules[i].is_text}
        self.notation.settle(text for texts in written.values() for text in texts if text)
        shape = len(columns[0]), len(layout.inputs.columns)
        cells = np.zeros(shape, object if layout.inputs.has_text or self._finds_text else float, order="F")
        faults = []
        for position, column in layout.features.items():
            if rules[position].is_text:
                cells[:, column] = self._categories(columns[position], position, place)
            elif position in written and self._is_new_text(written[position], position):
                words = [tidied(text or "") for text in written[position]]
                cells[:, column] = [None if word in MISSING else word for word in words]
            elif position in written:
                for row, text in enumerate(written[position]):
                    try:
                        cells[row, column] = self.notation.number(text or "", rules[position])
                    except ValueError as objection:
                        faults.append((row, position, str(objection)))
                        break
            else:
                cells[:, column] = _as_numbers(columns[position])
        if faults:
            row, position, problem = min(faults)
            raise ValueError(f"{place(row)}, {layout.describe(position)} {problem}")
        return Chunk(cells, {i: as_text(columns[i]) for i in layout.others}, place, n_bytes)

    def _is_new_text(self, texts: list[str | None], position: int) -> bool:
        """A word among numbers is still an error."""
        words = (text for text in texts if text and text.strip() not in MISSING)
        return self._finds_text and not self.rules[position].categories and not any(map(looks_numeric, words))

    def _categories(self, array: Any, position: int, place: Callable[[int], str]) -> Array:
        """A category keeps its meaning even where it is spelled like a hole, as North America's NA is."""
        column = self.rules[position]
        texts = [text for text in (*column.categories, *column.markers) if isinstance(text, str)]
        known: dict[str, str | None] = dict.fromkeys(MISSING)
        known |= {spell(text): text for spell in (tidied, str) for text in texts if tidied(text)}
        encoded = as_text(array).dictionary_encode()
        codes, meanings = encoded.indices.to_numpy(), []
        for code, text in enumerate(encoded.dictionary.to_pylist()):
            word = text if text in known else tidied(text)
            meanings.append(known.get(word, word))
            if word not in known and not column.strict and position not in self._warned:
                self._warned.add(position)
                print(
                    f"Warning: {place(int(np.argmax(codes == code)))}, {self.layout.describe(position)} "
                    f"holds {word[:60]!r}, not one of {abridged(column.categories)}. It and any others count "
                    "as unknown categories, not as missing.",
                    file=sys.stderr,
                )
        return np.asarray(np.array(meanings, object)[codes])
