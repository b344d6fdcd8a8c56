"""Parquet and .npy, whose columns have types."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa

from .arrays import from_numpy, is_text
from .columns import Converter
from .layout import CHUNK_CELLS, Chunk, Layout, Request, Table, blaming, lay_out


def read_parquet(path: Path, name: str, request: Request) -> Table:
    import pyarrow.parquet  # slow to import

    def batches() -> Iterator[list[Any]]:
        try:
            with file:
                yield [pa.nulls(0, field.type) for field in file.schema_arrow]  # for a file with no rows
                for batch in file.iter_batches(_chunk_rows(len(names)), use_threads=False):
                    yield batch.columns
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{name} is a damaged Parquet file: {error}") from None

    try:
        file = pyarrow.parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{name} is truncated, or not a Parquet file: {error}") from None
    names = file.schema_arrow.names
    with blaming(name):
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        layout = lay_out(request, names, len(names), index)
    return layout, _chunks(
        batches(), name, layout, request, path.stat().st_size / max(file.metadata.num_rows, 1)
    )


def read_npy(path: Path, name: str, request: Request) -> Table:
    def batches() -> Iterator[list[Any]]:
        step = _chunk_rows(width)
        for start in range(0, n_rows, step):
            # Mapped afresh each time, so that the pages already read do not stay with the process.
            part = np.lib.format.open_memmap(path, "r")[start : start + step]
            yield [from_numpy(column) for column in np.array(part.T, kind, order="C")]

    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, OverflowError, TypeError, SyntaxError, TokenError) as error:
        raise ValueError(f"{name} is truncated, or not a .npy file of numbers or text: {error}") from None
    if array.ndim != 2 or not array.shape[1] or array.dtype.kind not in "fiubU":
        raise ValueError(
            f"{name} holds {array.dtype} in the shape {array.shape}, not a 2D table of numbers or text."
        )
    n_rows, width = array.shape
    kind = np.float64 if array.dtype.char == "g" else array.dtype.newbyteorder("=")
    with blaming(name):
        layout = lay_out(request, None, width)
    return layout, _chunks(batches(), name, layout, request, width * array.itemsize)


def _chunk_rows(width: int) -> int:
    return max(CHUNK_CELLS // max(width, 8), 1)


def _chunks(
    batches: Iterator[list[Any]], name: str, layout: Layout, request: Request, row_bytes: float
) -> Iterator[Chunk]:
    def place(first: int, row: int) -> str:
        return f"{name}, row {first + row} (counted from 0)"

    converter = Converter(layout, request)
    first = 0
    for columns in batches:
        for position in layout.features:
            if pa.types.is_dictionary(columns[position].type):
                columns[position] = columns[position].dictionary_decode()
            if not _is_usable(columns[position]):
                raise ValueError(
                    f"{name}, {layout.describe(position)} has the type {columns[position].type}, but the "
                    "model takes numbers and text."
                )
        n_rows = len(columns[0])
        yield converter.chunk(columns, partial(place, first), int(n_rows * row_bytes))
        first += n_rows


def _is_usable(array: Any) -> bool:
    kinds = (
        pa.types.is_floating,
        pa.types.is_integer,
        pa.types.is_boolean,
        pa.types.is_decimal,
        pa.types.is_null,
    )
    return is_text(array) or any(is_kind(array.type) for is_kind in kinds)
