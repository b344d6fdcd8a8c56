"""CSV and TSV.

Arrow reads each block. One that it refuses is read again cell by cell, which forgives more (padding, lines
of spaces, another spelling of missing) and knows the line of what it cannot forgive.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from .blocks import MAX_LINE_CHARACTERS, Block
from .cells import MISSING
from .columns import Converter
from .header import MAX_TITLE_LINES, Record, Start, find_start, records
from .layout import Chunk, Layout, Request, Table, blaming, lay_out

NO_DECIMAL_MARK = "\x01"  # makes Arrow refuse any fraction while the mark is unknown


def read_delimited(blocks: Iterator[Block], name: str, request: Request) -> Table:
    csv.field_size_limit(2 * MAX_LINE_CHARACTERS)
    head, start = _read_head(blocks, name, request)
    cells = start.record.cells
    while start.is_header and len(cells) > 1 and not cells[-1].strip():
        cells = cells[:-1]
    if not start.is_header and request.inputs is not None:
        width = len(request.inputs.columns) + len(request.set_aside)
        cells = cells if any(map(str.strip, cells[width:])) else cells[:width]
    with blaming(f"{name}, line {start.record.first_line}"):
        layout = lay_out(request, cells if start.is_header else None, len(cells))
    rows = _from_line(head, start.record.last_line + 1 if start.is_header else start.record.first_line)
    reader = _Reader(name, layout, start, request)
    return layout, map(reader.chunk, _whole_records(chain([rows], blocks), start.delimiter, name))


def _read_head(blocks: Iterator[Block], name: str, request: Request) -> tuple[Block, Start]:
    head = Block(request.skip + 1, "")
    for block in chain(blocks, [None]):
        if block is not None:
            head = Block(head.first_line, head.text + _from_line(block, head.first_line).text)
        is_all = block is None or head.text.count("\n") > MAX_TITLE_LINES
        with blaming(name):
            if start := find_start(head, request, is_all):
                return head, start
    raise ValueError(f"{name} has no rows and no header.")


def _from_line(block: Block, line: int) -> Block:
    skipped = max(line - block.first_line, 0)
    return Block(block.first_line + skipped, block.text.split("\n", skipped)[-1])


def _whole_records(blocks: Iterator[Block], delimiter: str, name: str) -> Iterator[Block]:
    """The blocks, joined wherever a quoted cell runs from one into the next."""
    edge = re.escape(delimiter) + r"\n"
    closed = re.compile(rf'(?:[^"]++|(?<=[^{edge}])"|"(?:[^"]++|"")*+")*+')
    held, open_line = None, 0
    for block in blocks:
        if held is not None:
            block = Block(held.first_line, held.text + block.text)
        match = closed.match(block.text) if '"' in block.text else None
        if match is None or match.end() == len(block.text):
            held = None
            yield block
            continue
        held, open_line = block, block.first_line + block.text.count("\n", 0, match.end())
        if len(held.text) > MAX_LINE_CHARACTERS:
            break
    if held is not None:
        raise ValueError(f'{name}, line {open_line} opens a quotation mark (") that is never closed.')


class _Reader:
    def __init__(self, name: str, layout: Layout, start: Start, request: Request) -> None:
        self.name, self.delimiter = name, start.delimiter
        self.width, self.padded_width = len(layout.names), len(start.record.cells)
        self.converter = Converter(layout, request, point_is_usual=start.delimiter != ";")
        rules = self.converter.rules
        numeric = {i: rule for i, rule in rules.items() if not rule.is_text and i not in layout.others}
        self.types = {str(i): pa.float64() if i in numeric else pa.string() for i in range(self.width)}
        self.types |= {str(i): pa.null() for i in range(self.width, self.padded_width)}
        markers = [{text for text in rule.markers if isinstance(text, str)} for rule in numeric.values()]
        holes = [*MISSING, *(set.intersection(*markers) if markers else ())]
        self.holes = holes + [f" {hole}" for hole in holes]
        # Without a column to tell rows apart, a line of bare delimiters is a row with nothing present.
        self.skips_empty_rows = bool(layout.others)
        self.empty_row = re.compile(rf'\n[{re.escape(self.delimiter)} "]++(?=\n)')

    def chunk(self, block: Block) -> Chunk:
        def place(row: int) -> str:
            return f"{self.name}, line {next(islice(self._rows(block), row, None)).first_line}"

        columns = self._by_arrow(block.text) or self._by_cell(block)
        return self.converter.chunk(columns, place, len(block.text))

    def _by_arrow(self, text: str) -> list[Any] | None:
        if self.padded_width == 1 or (self.skips_empty_rows and self.empty_row.search("\n" + text)):
            return None  # Arrow would take a line of spaces, or of delimiters, for a row
        data = text.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=list(self.types)
                ),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values='"' in text),
                pyarrow.csv.ConvertOptions(
                    column_types=self.types,
                    null_values=self.holes,
                    decimal_point=self.converter.notation.decimal or NO_DECIMAL_MARK,
                ),
            )
        except pa.ArrowInvalid:
            return None
        return (
            [column.chunk(0) for column in table.combine_chunks().columns[: self.width]]
            if len(table)
            else None
        )

    def _by_cell(self, block: Block) -> list[Any]:
        rows = [self._fitted(record) for record in self._rows(block)]
        return [pa.array([row[i] for row in rows], pa.string()) for i in range(self.width)]

    def _rows(self, block: Block) -> Iterator[Record]:
        found = records(block, self.delimiter)
        return (record for record in found if not self.skips_empty_rows or any(map(str.strip, record.cells)))

    def _fitted(self, record: Record) -> list[str]:
        cells = record.cells
        if len(cells) >= self.width and not any(map(str.strip, cells[self.width :])):
            return cells
        advice = (
            "Keep a missing value's place with an empty cell, and remove notes between or under the rows."
            if len(cells) < self.width
            else f"A cell with {self.delimiter!r} in it needs quotation marks."
        )
        raise ValueError(
            f"{self.name}, line {record.first_line} has {len(cells)} cells, but the table has {self.width} "
            f"columns. {advice}"
        )
