"""Finding the delimiter and the header of a text table, under any title."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ..inputs.schema import TRUTH
from .blocks import Block
from .cells import MISSING, looks_numeric
from .layout import Request, folded, is_position

DELIMITERS = ("\t", ";", ",", "|", " ")  # a tie goes to the first
MAX_TITLE_LINES = 100
SURELY_NUMBERED = 8  # a first line of 0, 1, 2 ... this long is how pandas heads unnamed columns


class Record(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]


class Start(NamedTuple):
    """The header, or the first row of a table that has none."""

    delimiter: str
    record: Record
    is_header: bool


class Vocabulary(NamedTuple):
    """The words that a row may hold, which therefore make no line a header."""

    holes: set[str]
    values: set[str | float]

    @classmethod
    def of(cls, request: Request) -> Vocabulary:
        columns = request.inputs.columns if request.inputs else ()
        markers = [text for column in columns for text in column.markers if isinstance(text, str)]
        markers += [word.rpartition("=")[2] for word in request.missing_values]
        categories = {text for column in columns for text in column.categories}
        return cls({*MISSING, *map(str.strip, markers)}, categories)

    def contents(self, record: Record) -> tuple[bool, bool]:
        """Whether it has other words, and whether it has values: numbers, booleans or categories."""
        cells = [cell for cell in record.filled if cell not in self.holes]
        kinds = {looks_numeric(cell) or cell in self.values or cell.lower() in TRUTH for cell in cells}
        return False in kinds, True in kinds

    def is_all_holes(self, record: Record, width: int) -> bool:
        """Holes beside an id, or one word throughout: a marker, which is better refused than dropped."""
        cells = record.filled
        is_one_word = len(cells) >= max(width, 2) and len(set(cells)) == 1
        return is_one_word or (len(cells) >= width and sum(c in self.holes for c in cells) >= min(width, 2))


def records(block: Block, delimiter: str) -> Iterator[Record]:
    """Those that are not blank lines."""
    reader = csv.reader(io.StringIO(block.text, newline="\n"), delimiter=delimiter)
    done = 0
    for cells in reader:
        if len(cells) > 1 or (cells and (not cells[0] or cells[0].strip())):
            yield Record(block.first_line + done, block.first_line + reader.line_num - 1, cells)
        done = reader.line_num


def find_start(block: Block, request: Request, is_all: bool) -> Start | None:
    """None if more lines are needed to tell; with `is_all`, if the block is blank."""
    delimiters = DELIMITERS if request.delimiter is None else (request.delimiter,)
    readings = {mark: list(islice(records(block, mark), MAX_TITLE_LINES)) for mark in delimiters}
    readings = {mark: reading for mark, reading in readings.items() if reading}
    if not readings:
        return None
    inputs = request.inputs
    wanted = {folded(word) for word in request.set_aside if not is_position(word)}
    if inputs is not None and inputs.has_names:
        wanted |= {folded(key) for key, used in zip(inputs.keys, inputs.used, strict=True) if used}
    if wanted and request.header is not False:
        starts = [Start(mark, record, True) for mark, reading in readings.items() for record in reading]
        best = max(starts, key=lambda start: (_n_found(start, wanted), -start.record.first_line))
        if _n_found(best, wanted) == len(wanted) or (is_all and _n_found(best, wanted)):
            return best
        if _n_found(best, wanted) and not is_all:
            return None

    vocabulary = Vocabulary.of(request)
    mark = max(readings, key=lambda mark: _fit(readings[mark], mark, vocabulary))
    found = _by_position(readings[mark], request, vocabulary, is_all)
    return found and Start(mark, *found)


def _n_found(start: Start, wanted: set[str]) -> int:
    return len(wanted.intersection(map(folded, start.record.cells)))


def _fit(reading: list[Record], mark: str, vocabulary: Vocabulary) -> float:
    """The share of the last lines' text that is cut into numbers. Those lines are rows, not a title."""
    cells = [cell for record in reading[-3:] for cell in record.cells]
    if len(cells) == len(reading[-3:]):
        return 0  # nothing was cut
    if mark == " " and (len(reading[-1].filled) < 2 or vocabulary.contents(reading[-1])[0]):
        return -1  # spaces are in any sentence, so they delimit only numbers
    readable = sum(len(cell) + 1 for cell in cells if looks_numeric(cell) or cell.strip() in vocabulary.holes)
    return (readable + 1) / (sum(len(cell) + 1 for cell in cells) + 1)


def _by_position(
    reading: list[Record], request: Request, vocabulary: Vocabulary, is_all: bool
) -> tuple[Record, bool] | None:
    """The header is the first line that is wide enough and all words. No line that could be a row is lost."""
    width = len(request.inputs.columns) if request.inputs else 2
    for record in reading:
        has_words, has_values = vocabulary.contents(record)
        is_row = has_values or vocabulary.is_all_holes(record, width)
        is_header = has_words and not is_row if request.header is None else request.header
        if is_header and len(record.filled) >= width:
            return record, True
        if not is_header and record.filled and len(record.cells) >= width:
            if request.header is None and _is_numbering(record, width):
                return record, True
            rows = (row for row in reading if len(row.cells) >= width or not vocabulary.contents(row)[0])
            return next(rows), False
    if not is_all:
        return None
    widest = max(reading, key=lambda record: len(record.cells))  # to name in the error, if it is too narrow
    return widest, vocabulary.contents(widest)[0] if request.header is None else request.header


def _is_numbering(record: Record, width: int) -> bool:
    if record.filled != [str(i) for i in range(len(record.filled))] or len(record.filled) < width:
        return False
    if width < SURELY_NUMBERED:
        raise ValueError(
            f"Line {record.first_line} counts up from 0, so it may be a header or a row. "
            "Pass --header or --no-header."
        )
    return True
