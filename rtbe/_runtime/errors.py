"""Errors whose messages come in parts, so that the command can name its own flags, files and lines.

As in ``InputError("It is too large. Pass ", Argument("dtype", "float64"), ".")``.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple


class Argument(NamedTuple):
    """An argument that a message names, with the value that it advises, if any."""

    name: str
    value: str | int | None = None

    def __str__(self) -> str:
        if self.value is None:
            return "data=(X, y)" if self.name == "data" else self.name
        return f'{self.name}="{self.value}"' if isinstance(self.value, str) else f"{self.name}={self.value}"


class Place(NamedTuple):
    """A row, or a cell of it, to start a message. A row given alone has the number -1."""

    row: int
    column: int | None = None
    column_words: str = ""  # as in "column 'age'"

    def __str__(self) -> str:
        if self.column is None:
            return f"Row {self.row}" if self.row >= 0 else "The row"
        return f"Row {self.row}, {self.column_words}" if self.row >= 0 else f"The row's {self.column_words}"


Part = str | Argument | Place


class InputError(ValueError):
    """A `ValueError` that names the row, column or argument at fault. Other refusals are plain ones."""

    __module__ = "rtbe"  # so that a traceback shows the name to import

    def __init__(self, *parts: Part) -> None:
        super().__init__("".join(map(str, parts)))
        self.parts = parts


def parts_of(error: BaseException) -> tuple[Part, ...]:
    """Any error's message, to go into another's."""
    return error.parts if isinstance(error, InputError) else (str(error),)


def reworded(error: BaseException, word: Callable[[Part], Part]) -> InputError:
    return InputError(*map(word, parts_of(error)))
