"""A stream's state as a file: a signature, a line of JSON, the numbers, and a checksum of all three."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np

from .._runtime.types import Floats
from ..inputs.schema import Inputs
from ._runner import Runner
from .layout import BLOCK_SIZE, Layout

SIGNATURE = b"rtbe stream 2\n"  # the number changes whenever the meaning or order of the arrays does
FIRST_SIGNATURE = b"rtbe stream 1\n"  # it lacks the last arrays, which start as in a new stream


def write(file: BinaryIO, inputs: Inputs, runner: Runner) -> None:
    header = (
        json.dumps({"columns": _fingerprint(inputs), "blocks": runner.tracker.layout.blocks}).encode() + b"\n"
    )
    content = b"".join([SIGNATURE, header, *(array.astype("<f8").tobytes() for array in runner.state)])
    file.write(content + _checksum(content))


def read(file: BinaryIO, inputs: Inputs, layout: Layout, build: Callable[[Layout], Runner]) -> Runner:
    """A runner from `build`, filled from the file. No more is read than it can hold."""
    signature = file.readline(64)
    if signature not in (SIGNATURE, FIRST_SIGNATURE):
        is_state = signature.startswith(SIGNATURE[:-2])
        raise ValueError("it is from another release of rtbe" if is_state else "it is not a stream's state")
    header = file.readline(1024 + 16 * layout.width)
    try:
        found = json.loads(header)
        columns, blocks = found["columns"], [list(map(int, block)) for block in found["blocks"]]
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise ValueError("it is damaged, or was saved for a model with other columns") from None
    # A model that was trained again may group the same sensors otherwise, so the file's blocks are used.
    fits = all(0 < len(block) <= BLOCK_SIZE for block in blocks) and _flat(blocks) == _flat(layout.blocks)
    if columns != _fingerprint(inputs) or not fits:
        raise ValueError("it was saved for a model with other columns")
    runner = build(layout._replace(blocks=blocks))
    arrays = runner.state if signature == SIGNATURE else runner.state[: runner.n_first_arrays]
    n_bytes = sum(array.nbytes for array in arrays)
    numbers = file.read(n_bytes)
    if len(numbers) < n_bytes or file.read(5) != _checksum(signature + header + numbers):
        raise ValueError("it is truncated or damaged")
    fill(arrays, np.frombuffer(numbers, "<f8"))
    return runner


def fill(arrays: list[Floats], numbers: Floats) -> None:
    """Overwrite the arrays, in order."""
    parts = np.split(numbers, np.cumsum([len(array) for array in arrays])[:-1])
    for array, values in zip(arrays, parts, strict=True):
        array[:] = values


def _fingerprint(inputs: Inputs) -> int:
    """Of what the state's numbers depend on: the columns' names, their use, and the codes of their text."""
    columns: list[Any] = [(column.name, column.is_text and column.categories) for column in inputs.columns]
    return zlib.crc32(json.dumps([columns, inputs.used.tolist()]).encode())


def _flat(blocks: list[list[int]]) -> list[int]:
    return sorted(column for block in blocks for column in block)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")
