"""Finding the delimiter and the header of a text table, under any title."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from ..inputs.schema import TRUTH
from .blocks import Block
from .cells import NO_NUMBER, looks_numeric
from .layout import Request, blaming, folded, is_position

DELIMITERS = "\t;,| "
MAX_TITLE_LINES = 100
SNIFFED_ROWS, SNIFFED_CHARACTERS = 20, 1 << 14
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
        return cls({*NO_NUMBER, *map(str.strip, markers)}, categories)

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


def find_start(blocks: Iterator[Block], name: str, request: Request) -> tuple[Start, Block]:
    """The start, and the rows that were read to find it. Of a pipe, no more is read than it takes."""
    head = Block(request.skip + 1, "")
    for block in chain(blocks, [None]):
        if block is not None:
            head = Block(head.first_line, head.text + _from_line(block, head.first_line).text)
        with blaming(name):
            start = _start_in(head, request, is_all=block is None or head.text.count("\n") > MAX_TITLE_LINES)
        if start:
            first_line = start.record.last_line + 1 if start.is_header else start.record.first_line
            return start, _from_line(head, first_line)
    raise ValueError(f"{name} has no rows and no header.")


def _from_line(block: Block, line: int) -> Block:
    skipped = max(line - block.first_line, 0)
    return Block(block.first_line + skipped, block.text.split("\n", skipped)[-1])


def _start_in(block: Block, request: Request, is_all: bool) -> Start | None:
    """None if more lines are needed to tell; with `is_all`, if the block is blank."""
    delimiters = request.delimiter or DELIMITERS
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

    vocabulary, width = Vocabulary.of(request), len(inputs.columns) if inputs else 2
    mark = _delimiter(block, readings, vocabulary, width)
    found = _by_position(readings[mark], request.header, vocabulary, width, is_all)
    return found and Start(mark, *found)


def _n_found(start: Start, wanted: set[str]) -> int:
    return len(wanted.intersection(map(folded, start.record.cells)))


def _delimiter(block: Block, readings: dict[str, list[Record]], vocabulary: Vocabulary, width: int) -> str:
    """Told from the last lines, which are rows and not a title."""
    last = readings[" "][-1] if " " in readings else Record(0, 0, [])
    is_padding = any(cell != cell.strip(",\t") for cell in last.cells)
    if len(last.filled) > 1 and not is_padding and not vocabulary.contents(last)[0]:
        return " "  # spaces are in any sentence, so they delimit only numbers
    widths = {
        mark: max(len(row.cells) for row in rows[-3:]) for mark, rows in readings.items() if mark != " "
    }
    marks = [mark for mark in widths if widths[mark] >= min(width, max(widths.values())) and widths[mark] > 1]
    if len(marks) > 1:
        import clevercsv  # slow to import

        rows = _from_line(block, readings[marks[0]][-SNIFFED_ROWS:][0].first_line)
        sample = rows.text[:SNIFFED_CHARACTERS].replace("\0", "")  # which CleverCSV refuses
        dialect = clevercsv.Detector().detect(sample, marks, method="consistency")
        if dialect and dialect.delimiter:
            return dialect.delimiter
    return next(iter(marks or readings))


def _by_position(
    reading: list[Record], header: bool | None, vocabulary: Vocabulary, width: int, is_all: bool
) -> tuple[Record, bool] | None:
    """The header is the first line that is wide enough and all words. No line that could be a row is lost."""
    for record in reading:
        has_words, has_values = vocabulary.contents(record)
        is_row = has_values or vocabulary.is_all_holes(record, width)
        is_header = has_words and not is_row if header is None else header
        if is_header and len(record.filled) >= width:
            return record, True
        if not is_header and record.filled and len(record.cells) >= width:
            if header is None and _is_numbering(record, width):
                return record, True
            rows = (row for row in reading if len(row.cells) >= width or not vocabulary.contents(row)[0])
            first = next(rows)
            is_indexed = not first.cells[0] and vocabulary.contents(first) == (
                True,
                False,
            )  # as pandas' ",a,b"
            return first, is_indexed and len(first.cells) == width and header is None
    if not is_all:
        return None
    widest = max(reading, key=lambda record: len(record.cells))  # to name in the error, if it is too narrow
    return widest, vocabulary.contents(widest)[0] if header is None else header


def _is_numbering(record: Record, width: int) -> bool:
    if record.filled != [str(i) for i in range(len(record.filled))] or len(record.filled) < width:
        return False
    if width < SURELY_NUMBERED:
        raise ValueError(
            f"Line {record.first_line} counts up from 0, so it may be a header or a row. "
            "Pass --header or --no-header."
        )
    return True
