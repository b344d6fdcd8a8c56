"""Answers as Parquet, or as CSV or TSV in which text stays text when a spreadsheet opens it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .arrays import as_text, from_numpy, from_texts, is_text
from .layout import folded

FORMULA = r"^(\s*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"^ *[+-](\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)? *$"
NEEDS_QUOTES = b'",;\t\r\n'  # a spreadsheet may cut at ; or a tab, and find a formula after it
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
FOREIGN_SUFFIXES = (
    *(".npy", ".npz", ".xls", ".xlsx", ".ods", ".json", ".jsonl", ".arrow", ".feather", ".orc", ".h5"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip"),
)


class TextWriter:
    """Takes passed columns and then answers. Those called "label", "faults" and "set" are text to escape."""

    def __init__(
        self, file: BinaryIO, passed: Sequence[str], answers: Sequence[str], mark: str = ","
    ) -> None:
        self._file, self._answers, self._mark = file, answers, mark
        self._header = [escaped(from_texts([name])) for name in column_names(passed, answers)]

    def write(self, passed: Sequence[Any], answers: Sequence[Any]) -> None:
        """The header waits for the first rows, so that a file that fails early prints nothing."""
        cells = [escaped(as_text(column)) for column in passed]
        for name, values in zip(self._answers, answers, strict=True):
            cells.append(label_cells(values) if name in ("label", "faults", "set") else from_numpy(values))
        if self._header:
            self._write_lines(self._header)
            self._header = []
        if len(cells[0]):
            self._write_lines(cells)

    def close(self) -> None:
        self._file.flush()

    def _write_lines(self, columns: Sequence[Any]) -> None:
        text = b"".join(column.buffers()[2] or b"" for column in columns if is_text(column))
        has_marks = any(mark in text for mark in NEEDS_QUOTES)  # Arrow quotes all text or none
        options = pyarrow.csv.WriteOptions(
            include_header=False,
            delimiter=self._mark,
            quoting_style="needed" if has_marks else "none",
        )
        pyarrow.csv.write_csv(pa.Table.from_arrays(columns, [""] * len(columns)), self._file, options)
        self._file.flush()


class ParquetWriter:
    """As TextWriter. Passed columns and labels keep their types."""

    def __init__(self, file: BinaryIO, passed: Sequence[str], answers: Sequence[str]) -> None:
        self._file, self._names = file, column_names(passed, answers, distinct=True)
        self._writer: Any = None

    def write(self, passed: Sequence[Any], answers: Sequence[Any]) -> None:
        from pyarrow import parquet  # slow to import

        table = pa.table([*passed, *map(pa.array, answers)], self._names)
        self._writer = self._writer or parquet.ParquetWriter(self._file, table.schema)
        self._writer.write_table(table)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


def writer_for(out: str) -> Callable[[BinaryIO, Sequence[str], Sequence[str]], TextWriter | ParquetWriter]:
    """A file holds what its name promises."""
    suffix = Path(out).suffix.lower()
    if suffix in FOREIGN_SUFFIXES:
        raise ValueError(f"{out} would not be a {suffix} file: -o writes CSV, .tsv or .parquet.")
    if suffix in PARQUET_SUFFIXES:
        return ParquetWriter
    return partial(TextWriter, mark="\t" if suffix == ".tsv" else ",")


def escaped(text: Any) -> Any:
    """An apostrophe goes before what a spreadsheet would run."""
    is_formula = pc.match_substring_regex(text, FORMULA)
    if is_formula.true_count:
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, SIGNED_NUMBER))
        text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    return text


def label_cells(labels: Any) -> Any:
    """Labels as Python prints them. There are few, so each is spelled once."""
    distinct, indices = np.unique(labels, return_inverse=True)
    return escaped(from_texts(map(str, distinct.tolist()))).take(from_numpy(indices))


def column_names(passed: Sequence[str], answers: Sequence[str], distinct: bool = False) -> list[str]:
    """A passed column named like an answer, as a true `label` often is, becomes `input_label`."""
    taken, names = {*answers, *map(folded, passed)}, list[str]()
    for name in passed:
        if folded(name) in answers or (distinct and name in names):
            while folded(name) in taken:
                name = f"input_{name}"
            taken.add(folded(name))
        names.append(name)
    return [*names, *answers]
