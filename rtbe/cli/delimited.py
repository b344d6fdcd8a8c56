"""CSV and TSV, which Arrow reads a block at a time."""

from __future__ import annotations

import csv
import re
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .._runtime.types import Flags
from .arrays import as_flags, is_text
from .blocks import MAX_LINE_CHARACTERS, Block
from .cells import NO_NUMBER
from .columns import Converter
from .header import Record, Start, find_start, records
from .layout import Chunk, Layout, Request, Table, blaming, lay_out

NO_DECIMAL_MARK = "\x01"  # makes Arrow refuse any fraction while the mark is unknown
BLANK_CELL = re.compile(r'("\s*")?\s*')


def read_delimited(blocks: Iterator[Block], name: str, request: Request) -> Table:
    csv.field_size_limit(2 * MAX_LINE_CHARACTERS)
    start, rows = find_start(blocks, name, request)
    cells = start.record.cells
    while start.is_header and len(cells) > 1 and not cells[-1].strip():
        cells = cells[:-1]
    if not start.is_header and request.inputs is not None:
        width = len(request.inputs.columns) + len(request.set_aside)
        cells = cells if any(map(str.strip, cells[width:])) else cells[:width]
    with blaming(f"{name}, line {start.record.first_line}"):
        layout = lay_out(request, cells if start.is_header else None, len(cells))
    return layout, _Reader(name, layout, start, request).chunks(chain([rows], blocks))


class _Reader:
    def __init__(self, name: str, layout: Layout, start: Start, request: Request) -> None:
        self.name, self.delimiter = name, start.delimiter
        self.width, self.padded_width = len(layout.names), len(start.record.cells)
        self.converter = Converter(layout, request, usual_decimal=None if start.delimiter == ";" else ".")
        rules = {i: rule for i, rule in self.converter.rules.items() if not rule.is_text}
        self.numeric = rules.keys() - layout.others
        markers = [{text for text in rule.markers if isinstance(text, str)} for rule in rules.values()]
        holes = [*NO_NUMBER, *(set.intersection(*markers) if markers else ())]
        self.holes = holes + [f" {hole}" for hole in holes]
        # Without a column to tell rows apart, a line of bare delimiters is a row with nothing present.
        self.skips_empty_rows = bool(layout.others)
        # A line that is too wide to be a row. It follows each block, and an open quotation swallows it.
        self.end = self.delimiter * self.padded_width + "end"

    def chunks(self, blocks: Iterator[Block]) -> Iterator[Chunk]:
        held = None
        for block in blocks:
            block = Block(held.first_line, held.text + block.text) if held else block
            columns = self._columns(block)
            held = block if columns is None else None
            if columns is not None:
                yield self.converter.chunk(columns, partial(self._place, block), len(block.text))
            elif len(block.text) > MAX_LINE_CHARACTERS:
                break
        if held:
            *_, last = records(held, self.delimiter)
            raise ValueError(
                f'{self.name}, line {last.first_line} opens a quotation mark (") that is never closed.'
            )

    def _columns(self, block: Block) -> list[Any] | None:
        """None if a quoted cell runs on into the next block."""
        text = block.text if self.padded_width > 1 else re.sub(r"(?m)^[^\S\n]+$", "", block.text)
        try:
            table, uneven = self._parse(text, self.numeric)
            needs_text = len(uneven) > 1 or self._is_skipped(table).any()  # numbers do not tell NA from ""
        except pa.ArrowInvalid:  # a number is not spelled as Arrow spells them
            needs_text = True
        if needs_text:
            table, uneven = self._parse(text)
        if not uneven or uneven.pop().text != self.end:
            return None
        if uneven:
            table = self._with_uneven(table, uneven, block)
        if self.padded_width > self.width and not _is_blank(table.columns[self.width :]).all():
            raise self._width_error(block)
        if needs_text and (is_skipped := self._is_skipped(table)).any():
            table = table.filter(~is_skipped)
        return list(table.columns[: self.width])

    def _parse(self, text: str, numeric: Collection[int] = ()) -> tuple[Any, list[Any]]:
        """The rows that are as wide as the table, and Arrow's account of each of the others."""
        uneven = []

        def set_aside(row: Any) -> str:
            uneven.append(row)
            return "skip"

        data = (text + self.end).encode()
        types = {str(i): pa.float64() if i in numeric else pa.string() for i in range(self.padded_width)}
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=list(types)),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=self.holes,
                decimal_point=self.converter.notation.decimal or NO_DECIMAL_MARK,
            ),
        )
        return _batch(table), uneven

    def _with_uneven(self, table: Any, uneven: list[Any], block: Block) -> Any:
        """Lines of spaces go. Rows that differ only by delimiters at their end return to their places."""
        places = np.delete(np.arange(len(table) + len(uneven)), [row.number - 1 for row in uneven]).tolist()
        lines = []
        for row in uneven:
            is_spaces = row.actual_columns == 1 and row.text.isspace()
            if is_spaces or (self.skips_empty_rows and not row.text.strip(f' {self.delimiter}"')):
                continue
            line, *surplus = row.text.rsplit(self.delimiter, max(row.actual_columns - self.padded_width, 0))
            if row.actual_columns < self.width or not all(map(BLANK_CELL.fullmatch, surplus)):
                raise self._width_error(block)
            lines.append(line + self.delimiter * (self.padded_width - row.actual_columns))
            places.append(row.number - 1)
        evened, _ = self._parse("".join((line or '""') + "\n" for line in lines))
        return _batch(pa.Table.from_batches([table, evened])).take(np.argsort(places))

    def _is_skipped(self, table: Any) -> Flags:
        return _is_blank(table.columns) if self.skips_empty_rows else np.zeros(len(table), bool)

    def _rows(self, block: Block) -> Iterator[Record]:
        """For messages only, since Arrow does not count lines."""
        found = records(block, self.delimiter)
        return (record for record in found if record.filled or not self.skips_empty_rows)

    def _place(self, block: Block, row: int) -> str:
        return f"{self.name}, line {next(islice(self._rows(block), row, None)).first_line}"

    def _width_error(self, block: Block) -> ValueError:
        for line, _, cells in self._rows(block):
            if len(cells) < self.width:
                advice = "Keep a missing value's place with an empty cell, and remove notes among the rows."
            elif any(map(str.strip, cells[self.width :])):
                advice = f"A cell with {self.delimiter!r} in it needs quotation marks."
            else:
                continue
            return ValueError(
                f"{self.name}, line {line} has {len(cells)} cells, but the table has {self.width} "
                f"columns. {advice}"
            )
        return ValueError(f"{self.name} has a line of invisible characters, at {block.first_line} or after.")


def _batch(table: Any) -> Any:
    if not len(table):
        return pa.record_batch([pa.nulls(0, kind) for kind in table.schema.types], schema=table.schema)
    return table.combine_chunks().to_batches()[0]


def _is_blank(columns: list[Any]) -> Flags:
    """Which rows have nothing in any of these columns."""
    is_blank = np.ones(len(columns[0]), bool)
    for column in columns:
        if is_blank.any():
            is_blank &= as_flags(
                pc.match_substring_regex(column, r"^[\s\pZ]*$") if is_text(column) else column.is_null()
            )
    return is_blank
