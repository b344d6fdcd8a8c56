"""ROWS, in any of its formats, as a stream of chunks or as one labelled set."""

from __future__ import annotations

import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np

from .._runtime.errors import InputError, Part, Place, reworded
from .._runtime.types import Array
from ..inputs._encoder import Encoder
from ..inputs.rows import Rows
from .arrays import as_text, stripped
from .blocks import read_blocks
from .cells import MISSING, Notation, labels_from
from .delimited import read_delimited
from .layout import Chunk, Layout, Request, Table
from .sparse import looks_sparse, read_sparse
from .typed import read_npy, read_parquet

FORMATS = ("csv", "tsv", "parquet", "npy", "libsvm")
SIGNATURES = {b"PAR1\x15": "parquet", b"\x93NUMP": "npy"}
# In a .tsv the delimiter is found as in any other, since spreadsheets keep the suffix and change it.
SUFFIXES = {f".{kind}": kind for kind in FORMATS} | {".tsv": "csv"}
FOREIGN_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")


@contextmanager
def open_table(path: str, request: Request) -> Iterator[Table]:
    name = "standard input" if path == "-" else path
    with ExitStack() as stack:
        stream = cast(
            io.BufferedReader, sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        )
        signature = stream.peek(5)[:5]
        if signature.startswith(FOREIGN_SIGNATURES):
            raise ValueError(
                f"{name} is a spreadsheet or is compressed. Save it as CSV, or unpack it into a pipe."
            )
        kind = request.format or SIGNATURES.get(signature) or SUFFIXES.get(Path(path).suffix.lower())
        if kind in ("parquet", "npy"):
            file = Path(path)
            if path == "-" or not file.is_file():  # both formats need to seek
                file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "rows"
                with open(file, "wb") as copy:
                    shutil.copyfileobj(stream, copy)
            yield (read_parquet if kind == "parquet" else read_npy)(file, name, request)
            return
        blocks = read_blocks(stream, name, request.encoding)
        first = next(blocks, None)
        blocks = chain([first] if first else [], blocks)
        if kind is None and first and looks_sparse(first):
            kind = "libsvm"
        if kind == "tsv":
            request = replace(request, delimiter="\t")
        yield (read_sparse if kind == "libsvm" else read_delimited)(blocks, name, request)


@contextmanager
def locating(chunk: Chunk, layout: Layout) -> Iterator[None]:
    """Make the model's complaint about a row of the chunk speak of the file's line and column."""

    def in_the_file(part: Part) -> Part:
        if not isinstance(part, Place):
            return part
        positions = [position for position, column in layout.features.items() if column == part.column]
        column = layout.describe(positions[0]) if positions else part.column_words
        return f"{chunk.place(part.row)}, {column}" if column else chunk.place(part.row)

    try:
        yield
    except InputError as error:
        raise reworded(error, in_the_file) from None


def read_labelled(
    path: str, request: Request, classes: Array | None, needs_targets: bool = True
) -> tuple[Array, Array, Layout]:
    """X, y and the layout. y is among `classes`, or numbers if they are empty, or text if they are None."""
    blocks = list(labelled_blocks(path, request, classes, needs_targets))
    X, y, layouts = zip(*blocks, strict=True)
    return np.concatenate(X), np.concatenate(y), layouts[0]


def labelled_blocks(
    path: str, request: Request, classes: Array | None, needs_targets: bool
) -> Iterator[tuple[Array, Array, Layout]]:
    """The same, a chunk at a time."""
    is_empty, notation = True, Notation(request.decimal, request.thousands)
    with open_table(path, request) as (layout, chunks):
        if layout.target is None and needs_targets:
            raise ValueError(f"Say which column of {path} holds the labels, with --target.")
        encoder = Encoder(layout.inputs)
        for chunk in chunks:
            if not (request.finds_text and chunk.cells.dtype == object):
                with locating(chunk, layout):  # now, while the lines are known
                    encoder.features(Rows(chunk.cells, layout.inputs, encoder).numbers())
            if needs_targets and layout.target is not None:
                texts = as_text(chunk.others[layout.target])
                targets = _targets(texts, chunk, classes, notation)
            else:
                targets = np.zeros(len(chunk.cells))
            if len(chunk.cells):
                is_empty = False
                yield chunk.cells, targets, layout
    if is_empty:
        raise ValueError(f"{path} has no rows.")


def _targets(texts: Any, chunk: Chunk, classes: Array | None, notation: Notation) -> Array:
    if classes is not None and len(classes):
        return labels_from(texts.to_pylist(), classes, chunk.place)
    if classes is None:
        targets = np.array(stripped(texts), str)
        is_missing = np.isin(targets, MISSING)
    else:
        targets, is_unread = notation.read(texts, chunk.decimal)
        for row in np.flatnonzero(is_unread)[:1].tolist():
            raise ValueError(f"{chunk.place(row)}: the target {notation.objection(texts[row].as_py())}")
        is_missing = np.isnan(targets)
    for row in np.flatnonzero(is_missing)[:1].tolist():
        raise ValueError(f"{chunk.place(row)}: the target is missing. Remove the rows that have none.")
    return targets
