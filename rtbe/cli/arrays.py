"""Between Arrow's arrays and NumPy's or text.

`pa.array` and `to_numpy` import pandas where it is installed, which doubles a small file's time.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from .._runtime.types import Array, Flags, Floats

NAN = pa.Array.from_buffers(pa.float64(), 1, [None, pa.py_buffer(np.array([np.nan]))])[0]


def as_floats(array: Any) -> Floats:
    """With NaN for a null."""
    if array.null_count == len(array):
        return np.full(len(array), np.nan)
    floats = array if array.type == pa.float64() else array.cast(pa.float64(), safe=False)
    if floats.null_count:
        floats = floats.fill_null(NAN)
    return np.frombuffer(floats.buffers()[1], float, len(floats), 8 * floats.offset)


def as_flags(array: Any) -> Flags:
    return np.asarray(as_floats(array) == 1)


def from_numpy(values: Array) -> Any:
    if values.dtype.kind not in "fiu":
        return pa.array(values)
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_texts(texts: Iterable[str]) -> Any:
    encoded = [text.encode() for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))


def is_text(array: Any) -> bool:
    return array.type in (pa.string(), pa.large_string(), pa.string_view())


def as_text(array: Any) -> Any:
    """Any Arrow column as text, with nothing for a null."""
    try:
        text = array.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, records and bytes
        values = array.cast(_with_times_as_text(array.type)).to_pylist()
        text = pa.array([None if value is None else str(value) for value in values], pa.string())
    return text.fill_null("") if text.null_count else text


def stripped(array: Any) -> list[str]:
    return [text.strip() for text in as_text(array).to_pylist()]


def _with_times_as_text(kind: Any) -> Any:
    """Python's own times cannot hold nanoseconds, and print as code inside a list."""
    if pa.types.is_map(kind):
        return pa.map_(_with_times_as_text(kind.key_type), _with_times_as_text(kind.item_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_with_times_as_text(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.large_list(_with_times_as_text(kind.value_type))
    return pa.string() if pa.types.is_temporal(kind) else kind
