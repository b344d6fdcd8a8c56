"""LIBSVM data: a target, then index:value for each entry that is not zero."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ..inputs.schema import MAX_FEATURES, Column, Inputs
from .arrays import from_texts
from .blocks import Block
from .cells import Notation
from .layout import CHUNK_CELLS, Chunk, Layout, Request, Table, with_markers

# Comments and rows of all zeros, which are a bare target, may come before the first index:value.
OPENING = re.compile(
    r"(?:[ \t]*+(?:#.*|[+-]?[\d.]*+)[ \t]*+\n)*+"
    r"[ \t]*+(?:[^\s:]++[ \t]++)?(?:(?:qid|\d++):[^\s:,;]++[ \t]*+)++[#\n]"
)
MAX_DENSE_VALUES = 1 << 28
NOTATION = Notation(".", None)


class Row(NamedTuple):
    line: int
    target: str
    entries: dict[int, str]
    n_bytes: int


def looks_sparse(block: Block) -> bool:
    return OPENING.match(block.text) is not None


def read_sparse(blocks: Iterator[Block], name: str, request: Request) -> Table:
    head = list(_rows(next(blocks, Block(1, "")), name, request.skip))
    rows: Iterator[Row] = chain(head, (row for block in blocks for row in _rows(block, name, request.skip)))
    inputs = request.inputs
    if inputs is None:  # the whole file is wanted, and only the whole file tells its width
        head = list(rows)
        rows, width = iter(head), 1 + max((max(row.entries, default=0) for row in head), default=0)
        first = 0 if request.zero_based or any(0 in row.entries for row in head) else 1
        if len(head) * width > MAX_DENSE_VALUES:
            raise ValueError(f"{name} would pass the limit of {MAX_DENSE_VALUES:,} values with its zeros.")
        inputs = with_markers(Inputs.plain(width - first), request.missing_values)
    elif inputs.has_text:
        raise ValueError(f"{name} is LIBSVM data, which cannot hold the model's text categories. Use CSV.")
    else:
        first = _first_index(head, inputs, request, name)
    layout = Layout(["target"], True, inputs, {}, [0], 0)
    size = max(CHUNK_CELLS // max(len(inputs.columns), 64), 1)
    batches = iter(lambda: list(islice(rows, size)), [])
    return layout, (_chunk(batch, name, inputs.columns, first) for batch in batches)


def _rows(block: Block, name: str, skip: int) -> Iterator[Row]:
    for number, line in enumerate(block.text.split("\n"), block.first_line):
        words = line.partition("#")[0].split()
        if not words or number <= skip:
            continue
        target, entries = "" if ":" in words[0] else words.pop(0), {}
        for word in words:
            index, colon, value = word.partition(":")
            if index == "qid":
                continue
            if not (colon and value and index.isdecimal() and len(index) < 10 and int(index) <= MAX_FEATURES):
                raise ValueError(
                    f"{name}, line {number} has {word[:60]!r}, where LIBSVM data has index:value with an "
                    f"index up to {MAX_FEATURES:,}."
                )
            if int(index) in entries:
                raise ValueError(f"{name}, line {number} has the index {index} twice.")
            entries[int(index)] = value
        yield Row(number, target, entries, len(line) + 1)


def _first_index(head: list[Row], inputs: Inputs, request: Request, name: str) -> int:
    if request.zero_based is not None:
        return int(not request.zero_based)
    if inputs.first_index is not None:
        return inputs.first_index
    if any(0 in row.entries for row in head):
        return 0
    if not head or any(len(inputs.columns) in row.entries for row in head):
        return 1
    raise ValueError(
        f"{name} does not show whether its indices start at 0 or at 1. Pass --zero-based (as scikit-learn "
        "writes them) or --one-based (as LIBSVM does)."
    )


def _chunk(rows: list[Row], name: str, columns: tuple[Column, ...], first: int) -> Chunk:
    owners = np.repeat(np.arange(len(rows)), [len(row.entries) for row in rows])
    indices = np.array([index for row in rows for index in row.entries], int)
    texts = [text for row in rows for text in row.entries.values()]
    for i in np.flatnonzero((indices < first) | (indices >= first + len(columns)))[:1]:
        raise ValueError(
            f"{name}, line {rows[owners[i]].line} has the index {indices[i]}, but the model's run from "
            f"{first} to {first + len(columns) - 1}. Check --n-features and --zero-based."
        )
    numbers, is_unread = NOTATION.read(from_texts(texts))
    for i in np.flatnonzero(is_unread):
        if texts[i] not in columns[indices[i] - first].markers:
            line = rows[owners[i]].line
            raise ValueError(f"{name}, line {line}, index {indices[i]} {NOTATION.objection(texts[i])}")
    cells = np.zeros((len(rows), len(columns)))
    cells[owners, indices - first] = numbers
    targets = from_texts(row.target for row in rows)
    return Chunk(
        cells, {0: targets}, lambda i: f"{name}, line {rows[i].line}", sum(row.n_bytes for row in rows)
    )
