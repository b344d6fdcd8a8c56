"""Which of a file's columns is which of the model's."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._runtime.errors import InputError, parts_of
from ..inputs.schema import Inputs, abridged

CHUNK_CELLS = 1 << 19


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to take from a file of rows, and what the user said about its form."""

    inputs: Inputs | None = None  # None: every column that is not set aside holds numbers
    missing_values: tuple[str, ...] = ()  # for when there are no inputs to hold them
    finds_text: bool = False  # whether a column of words is categories that the inputs do not know of yet
    keep: tuple[str, ...] = ()
    target: str | None = None
    roles: tuple[tuple[str, str], ...] = ()  # other flags that name a column to keep, each with its word
    format: str | None = None
    encoding: str = "utf-8-sig"
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header: bool | None = None
    skip: int = 0
    zero_based: bool | None = None

    @property
    def set_aside(self) -> tuple[str, ...]:
        kept = tuple(dict.fromkeys([*self.keep, *(word for _, word in self.roles)]))
        return kept if self.target is None else (*kept, self.target)


class Layout(NamedTuple):
    """Positions are the file's."""

    names: list[str]
    has_names: bool
    inputs: Inputs
    features: dict[int, int]  # position -> the model's column
    others: list[int]
    target: int | None

    def describe(self, position: int) -> str:
        if self.has_names and self.names[position]:
            return f"column {self.names[position]!r}"
        return f"column {position} (counted from 0)"


class Chunk(NamedTuple):
    cells: Any  # rows as the model takes them
    others: dict[int, Any]  # position -> Arrow column
    place: Callable[[int], str]  # from a row of the chunk to "FILE, line 7"
    n_bytes: int  # about how much of the file it was
    decimal: str = "."  # the mark that its features have shown


Table = tuple[Layout, Iterator[Chunk]]


@contextmanager
def blaming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{place}: ", *parts_of(error)) from None


def tidied(text: str) -> str:
    """Without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(name: str) -> str:
    return tidied(name).casefold()


def is_position(word: str) -> bool:
    return re.fullmatch(r"-?[0-9]{1,9}", word) is not None


def find(word: str, names: Sequence[str]) -> int | None:
    """Where a name stands. Case and surrounding spaces count only to tell two names apart."""
    alike = [i for i, name in enumerate(names) if folded(name) == folded(word)]
    return _only(word, alike, names)


def column_of(word: str, names: Sequence[str], flag: str) -> int:
    """The column that a flag's word means: a name, else a position from 0, or from -1 backwards."""
    if (position := find(word, names)) is not None:
        return position
    if is_position(word) and -len(names) <= int(word) < len(names):
        return int(word) % len(names)
    raise ValueError(f"{flag} names the column {word!r}, but the columns are {abridged(names)}.")


def column_names(inputs: Inputs) -> list[str]:
    return list(map(str, inputs.keys))


def with_markers(inputs: Inputs, words: Sequence[str]) -> Inputs:
    """Apply each --missing-values VALUE or COLUMN=VALUE."""
    for word in words:
        name, equals, text = word.rpartition("=")
        chosen = (
            [column_of(name, column_names(inputs), "--missing-values")]
            if equals
            else range(len(inputs.columns))
        )
        try:
            number: float | str = float(text)
        except ValueError:
            number = text.strip()
        inputs = inputs.with_markers({i: text if inputs.columns[i].is_text else number for i in chosen})
    return inputs


def lay_out(request: Request, header: Sequence[str] | None, width: int, index: Sequence[Any] = ()) -> Layout:
    """Match by name where both the file and the model have names, else by position.

    `index` has the names of columns that only label the rows.
    """
    names = [str(i) for i in range(width)] if header is None else [name.strip() for name in header]
    aside = {column_of(word, names, "--keep") for word in request.keep}
    aside |= {column_of(word, names, flag) for flag, word in request.roles}
    target = None if request.target is None else column_of(request.target, names, "--target")
    inputs = request.inputs
    if inputs is not None and inputs.has_names and header is not None:
        features = _by_name(inputs, names)
        if target in features:
            raise ValueError(f"--target names {request.target!r}, which is one of the model's columns.")
    else:
        labels = {i for i, name in enumerate(names) if name in index or _is_row_number(i, name)}
        free = [i for i in range(width) if i not in aside and i not in labels and i != target]
        if inputs is None or len(free) != len(inputs.columns):
            free = [i for i in free if names[i]]
        if inputs is None:
            distinct = len({names[i] for i in free}) == len(free)
            inputs = Inputs.plain(len(free), [names[i] for i in free] if distinct else None)
            inputs = with_markers(inputs, request.missing_values)
        if len(free) != len(inputs.columns):
            raise _width_error(inputs, [names[i] for i in free])
        features = {position: column for column, position in enumerate(free) if inputs.used[column]}
    others = [i for i in range(width) if i not in features or i in aside]
    return Layout(names, header is not None, inputs, features, others, target)


def _by_name(inputs: Inputs, names: list[str]) -> dict[int, int]:
    renamings = inputs.renamings(names)
    names = [renamings.get(name, name) for name in names]
    alike: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        alike.setdefault(folded(name), []).append(position)
    features, absent = {}, []
    for column, key in enumerate(inputs.keys):
        if inputs.used[column]:
            found = _only(key, alike.get(folded(key), []), names)
            if found is None and inputs.columns[column].optional:
                continue
            if found is None or found in features:
                absent.append(key)
            else:
                features[found] = column
    if absent or not features:
        absent = absent or inputs.keys
        raise ValueError(
            f"There is no column {abridged(absent)}; the header has {abridged(names)}. Check the spelling; "
            "if it really is missing, add it with empty cells or NaN, or pass --absent missing."
        )
    return features


def _only(word: str, alike: list[int], names: Sequence[str]) -> int | None:
    exact = [i for i in alike if names[i] == word.strip()]
    if len(alike) > 1 and len(exact) != 1:
        raise ValueError(f"More than one column is called {word!r}. Rename or remove all but one.")
    return next(iter(exact or alike), None)


def _is_row_number(position: int, name: str) -> bool:
    """How pandas and R head them."""
    return bool(re.fullmatch(r"Unnamed: 0(\.\d+)?|__index_level_\d+__", name)) if name else position == 0


def _width_error(inputs: Inputs, names: list[str]) -> ValueError:
    advice = (
        "Name those that are not features, such as an id or the label, with --keep."
        if len(names) > len(inputs.columns)
        else "Keep a missing feature's place, with an empty cell or NaN."
    )
    if inputs.width_hint:
        advice += " The model's file may not show its whole width: check --n-features and --zero-based."
    return ValueError(
        f"There are {len(names)} columns ({abridged(names)}), but the model takes {len(inputs.columns)}, "
        f"by position. {advice}"
    )
