"""Several outputs in one file, which holds only once whatever they have in common."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

from .._runtime.checks import exactly
from .._runtime.types import Array
from .migrations import Metadata

MAX_OUTPUTS = 100_000
PLACE = "@"  # before an array's name, as a key of the metadata
Content = tuple[Metadata, dict[str, Array]]
Result = TypeVar("Result")


def packed(outputs: Sequence[Content]) -> Content:
    """The distinct arrays of each type are joined into one, and the metadata say where each starts."""
    if len(outputs) > MAX_OUTPUTS:
        raise ValueError(f"A model of more than {MAX_OUTPUTS:,} outputs cannot be saved.")
    pools: dict[str, bytearray] = {}
    starts: dict[tuple[str, bytes], int] = {}

    @once
    def place(array: Array) -> list[Any]:
        kind, values = array.dtype.name, array.astype(array.dtype.name, copy=False).tobytes()
        if (kind, values) not in starts:
            starts[kind, values] = len(pools.setdefault(kind, bytearray())) // array.itemsize
            pools[kind] += values
        return [kind, starts[kind, values], *array.shape]

    entries = [own | {PLACE + name: place(a) for name, a in arrays.items()} for own, arrays in outputs]
    text = once(repr)  # since NaN is not equal to itself
    common = {
        key: value
        for key, value in entries[0].items()
        if all(key in entry and text(entry[key]) == text(value) for entry in entries)
    }
    differences = [{key: value for key, value in entry.items() if key not in common} for entry in entries]
    return common | {"outputs": differences}, {
        f"values.{kind}": np.frombuffer(pool, kind) for kind, pool in pools.items()
    }


def unpacked(metadata: Metadata, pools: dict[str, Array]) -> list[Content]:
    """What the outputs have in common is the same object in each."""

    @cache
    def array_at(kind: str, start: int, *shape: int) -> Array:
        if min(exactly(int, number) for number in (start, *shape)) < 0:
            raise ValueError("one of its arrays has a negative size or place")
        return pools[f"values.{kind}"][start : start + math.prod(shape)].reshape(shape)

    if len(metadata["outputs"]) > MAX_OUTPUTS:
        raise ValueError(f"it has more than the limit of {MAX_OUTPUTS:,} outputs")
    return [
        (entry, {key.removeprefix(PLACE): array_at(*entry[key]) for key in entry if key.startswith(PLACE)})
        for entry in (metadata | own for own in metadata["outputs"])
    ]


def once(function: Callable[..., Result]) -> Callable[..., Result]:
    """Like functools.cache, but for the very same arguments, which need not be hashable."""
    seen: dict[tuple[int, ...], tuple[Result, object]] = {}

    def remembering(*arguments: Any) -> Result:
        if (key := tuple(map(id, arguments))) not in seen:
            seen[key] = function(*arguments), arguments  # which keeps their ids theirs
        return seen[key][0]

    return remembering
