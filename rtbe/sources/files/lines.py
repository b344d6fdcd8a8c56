"""What the text formats share: numbered lines, headers of keys and values, and index:value vectors."""

from __future__ import annotations

import math
from array import array
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from ..._runtime.types import Floats
from ...inputs.schema import MAX_FEATURES, abridged
from ...scorers.sparse import SparseRows
from .content import Content

Number = TypeVar("Number", int, float)


class Line(NamedTuple):
    """The words of a line that is not blank, and where it stands."""

    content: Content
    number: int
    words: list[str]

    def error(self, problem: str) -> ValueError:
        return self.content.error(problem, self.number)

    def parse(self, words: Iterable[str], kind: type[Number]) -> list[Number]:
        try:
            numbers = list(map(kind, words))
        except ValueError as error:
            raise self.error(
                f"expected {'a whole' if kind is int else 'a'} number ({str(error)[:90]})"
            ) from None
        if not all(abs(number) < (2**63 if kind is int else math.inf) for number in numbers):
            raise self.error("a number is not finite, or too large")
        return numbers

    def numbers(self, kind: type[Number], count: int, skip: int = 0) -> list[Number]:
        if len(self.words) - skip != count:
            raise self.error(f"expected {count} numbers, found {len(self.words) - skip}")
        return self.parse(self.words[skip:], kind)


def read_lines(content: Content) -> Iterator[Line]:
    for number, line in enumerate(content.lines(), 1):
        if words := line.split():
            if not line.endswith("\n"):  # a cut there leaves fewer entries or a shorter number, unseen
                content.doubts.append(
                    f"{content.path}, line {number} has no end, so the file may be cut short inside it."
                )
            yield Line(content, number, words)


class Header:
    """Lines that start with a key, up to the line `last`."""

    def __init__(
        self, content: Content, lines: Iterator[Line], program: str, keys: Collection[str], last: str
    ) -> None:
        self.lines: dict[str, Line] = {}
        self.end = Line(content, 1, [])
        for line in lines:
            self.end, key = line, line.words[0]
            if line.words == [last]:
                return
            if key not in keys:
                raise line.error(f"{key[:40]!r} does not belong in the header of a {program} model")
            if self.lines.setdefault(key, line) is not line:
                raise line.error(f"{key} appears twice")
        raise self.end.error(f"the file ends before the line {last!r}: it is truncated")

    def line(self, key: str) -> Line:
        if key not in self.lines:
            raise self.end.error(f"the header has no {key}")
        return self.lines[key]

    def numbers(self, key: str, kind: type[Number], count: int = 1) -> list[Number]:
        return self.line(key).numbers(kind, count, skip=1) if count or key in self.lines else []

    def choice(self, key: str, choices: Collection[str]) -> str:
        """In either case, since SVM.NET writes capitals."""
        word = " ".join(self.line(key).words[1:])
        for choice in choices:
            if choice.lower() == word.lower():
                return choice
        raise self.line(key).error(f"{key} is {word[:40]!r}, not one of {abridged(choices)}")

    def count(self, key: str, least: int, most: int) -> int:
        (count,) = self.numbers(key, int)
        if not least <= count <= most:
            raise self.line(key).error(f"{key} is {count}, outside the limits of {least} and {most}")
        return count

    def labels(self, n_classes: int) -> list[int]:
        labels = self.numbers("label", int, n_classes)
        if len(set(labels)) < n_classes:
            raise self.line("label").error("a label appears twice")
        return labels


def counted(lines: Iterable[Line], last: Line, total: int, what: str, claim: str) -> Iterator[Line]:
    """The rest of the file after the line `last`, which must have `total` lines."""
    count = 0
    for line in lines:
        count, last = count + 1, line
        if count > total:
            raise line.error(f"there are more {what} here, but {claim} {total}: it has lines to spare")
        yield line
    if count != total:
        raise last.error(f"the file ends after {count} {what}, but {claim} {total}: it is truncated")


def read_vectors(lines: Iterable[Line], n_weights: int, least_index: int = 0) -> tuple[Floats, SparseRows]:
    """From lines of weights and then index:value pairs. The weights have a column for each line.

    The rows keep the file's own indices, and have no width yet.
    """
    weights, starts, all_indices, values = array("d"), array("q", [0]), array("q"), array("d")
    for line in lines:
        if len(line.words) < n_weights:
            raise line.error(f"expected {n_weights} weights: the line is truncated")
        weights.extend(line.parse(line.words[:n_weights], float))
        pairs = [word.partition(":") for word in line.words[n_weights:]]
        if not all(colon and value for _, colon, value in pairs):
            raise line.error(
                f"expected index:value after {n_weights} weights: the line is truncated or damaged"
            )
        indices = line.parse((pair[0] for pair in pairs), int)
        if indices != sorted(set(indices)) or (
            indices and not least_index <= indices[0] <= indices[-1] <= MAX_FEATURES
        ):
            raise line.error(
                f"indices must ascend, from {least_index} or more to the limit of {MAX_FEATURES:,}"
            )
        all_indices.extend(indices)
        values.extend(line.parse((pair[2] for pair in pairs), float))
        starts.append(len(values))
    rows = SparseRows(np.array(starts, np.intp), np.array(all_indices, np.intp), np.array(values), 0)
    return np.reshape(weights, (rows.n_rows, n_weights)).T.copy(), rows
