"""The saved-model file: NumPy arrays in a zip, with JSON for the rest. docs/format.md describes it."""

from __future__ import annotations

import io
import json
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from tokenize import TokenError
from typing import Any

import numpy as np

from .._runtime.types import Array
from ..inputs.schema import Column, Feature, Inputs
from ..options import Options
from ..recipe import Recipe
from ..scorers.machine import MAX_CLASSES, Link, Machine, Rule
from ..strategies.reference import Data

FORMAT, VERSION = "rtbe", 1
MAX_FILE_BYTES = 16 << 30
MAX_METADATA_BYTES = 256 << 20
MAX_LABEL_CHARACTERS = 10_000
MAX_ARRAYS = 1000
ZIP_MEMBER, ZIP_HEADER = b"PK\x03\x04", struct.Struct("<2xHH16xHH")
ZIP_END, ZIP_END_BYTES = b"PK\x05\x06", 22
ZIP_HAS_TRAILER, ZIP_TRAILER_BYTES = 8, 24
FLOAT_ARRAYS = ("support_vectors", "weights", "biases", "segment_gammas", "class_weights")
INDEX_ARRAYS = ("segment_sizes", "segment_outputs", "support_classes")
SCALARS = {
    "scheme": str,
    "kernel": str,
    "degree": int,
    "coef0": float,
    "cost": float,
    "sign": int,
    "shows_votes": bool,
}


def write(recipe: Recipe, file: io.BufferedIOBase) -> None:
    machine, inputs = recipe.machine, recipe.machine.inputs
    metadata = {
        "format": FORMAT,
        "version": VERSION,
        "machine": {name: getattr(machine, name) for name in (*SCALARS, "found", "bypassed")},
        "classes": {"dtype": machine.classes.dtype.str, "labels": machine.classes.tolist()},
        "rule": machine.rule._asdict(),
        "link": machine.link._asdict(),
        "columns": [_without_defaults(column) for column in inputs.columns],
        "features": [_without_defaults(feature) for feature in inputs.features],
        "width_hint": inputs.width_hint,
        "first_index": inputs.first_index,
        "options": asdict(recipe.options),
    }
    arrays = {name: getattr(machine, name) for name in FLOAT_ARRAYS + INDEX_ARRAYS}
    arrays |= {f"fitted.{name}": array for name, array in recipe.fitted.items()}
    if recipe.data is not None:
        arrays |= {"data.rows": recipe.data.rows, "data.targets": recipe.data.targets}
    arrays["metadata"] = np.frombuffer(json.dumps(metadata, default=_plain).encode(), np.uint8)
    arrays = {name: np.asarray(a, np.asarray(a).dtype.newbyteorder("<"), "C") for name, a in arrays.items()}
    np.savez(file, checksum=np.array(checksum(arrays), "<i8"), **arrays)


def read(file: io.BufferedIOBase) -> Recipe:
    """Call this inside `blaming`."""
    arrays = _read_arrays(file)
    if "metadata" not in arrays or arrays["metadata"].nbytes > MAX_METADATA_BYTES:
        raise ValueError("it has no metadata of a saved model, or too much")
    metadata = json.loads(arrays["metadata"].tobytes())
    if metadata["format"] != FORMAT:
        raise ValueError("it is another program's file")
    if metadata["version"] != VERSION:
        raise ValueError(
            f"it has format version {metadata['version']!r}, and this release reads up to version {VERSION}. "
            "A newer rtbe wrote it: upgrade"
        )
    if arrays.pop("checksum").item() != checksum(arrays):
        raise ValueError("it was altered after saving (the checksum differs)")

    settings, link, rule, options = (metadata[key] for key in ("machine", "link", "rule", "options"))
    fields: dict[str, Any] = {name: _exactly(kind, settings[name]) for name, kind in SCALARS.items()}
    fields |= {name: arrays[name].astype(np.float64, casting="equiv", copy=False) for name in FLOAT_ARRAYS}
    fields |= {name: arrays[name].astype(np.intp, casting="same_kind") for name in INDEX_ARRAYS}
    machine = Machine(
        inputs=Inputs(
            tuple(map(_column, metadata["columns"])),
            tuple(map(_feature, metadata["features"])),
            _exactly(str, metadata["width_hint"]),
            {None: None, 0: 0, 1: 1}[metadata.get("first_index")],
        ),
        classes=_classes(**metadata["classes"]),
        rule=Rule(rule["kind"], _exactly(int, rule["positive"]), float(rule["threshold"])),
        link=Link(
            link["kind"],
            _floats(link["slopes"]),
            _floats(link["offsets"]),
            tuple((_floats(x), _floats(y)) for x, y in link["curves"]),
        ),
        found=tuple(map(str, settings["found"])),
        bypassed=tuple(map(str, settings["bypassed"])),
        **fields,
    )
    options["groups"] = tuple(
        (_exactly(str | int, name), tuple(_exactly(int, i) for i in columns))
        for name, columns in options["groups"]
    )
    options["priors"] = None if options["priors"] is None else _floats(options["priors"])
    data = Data(arrays["data.rows"], arrays["data.targets"]) if "data.rows" in arrays else None
    fitted = {
        name.removeprefix("fitted."): array for name, array in arrays.items() if name.startswith("fitted.")
    }
    return Recipe(machine, Options(**options), data, fitted)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn whatever a damaged file provokes into one kind of error, which names the file."""
    try:
        yield
    except (struct.error, EOFError) as error:
        raise ValueError(f"{name} is truncated, damaged or not a saved rtbe model ({error}).") from error
    except ValueError as error:
        raise ValueError(f"{name} cannot be loaded: {str(error).rstrip('.')}.") from error
    except (
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RuntimeError,
        OSError,
        SyntaxError,
        TokenError,
    ) as error:
        raise ValueError(f"{name} is damaged: a part is absent or malformed ({error!r:.200}).") from error


def checksum(arrays: dict[str, Array]) -> int:
    """CRC-32 of every name, shape and value. It shows accidents and edits; it is no signature."""
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name}{array.dtype.str}{array.shape}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return total


def _read_arrays(file: io.BufferedIOBase) -> dict[str, Array]:
    """Walk the zip's members from the front.

    numpy.load would believe the sizes that a file claims, and importing zipfile takes longer than all the
    rest of loading. The checksum covers what the zip's directory would.
    """
    size = file.seek(0, io.SEEK_END)
    if size > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GB")
    file.seek(max(size - ZIP_END_BYTES, 0))
    if size < ZIP_END_BYTES or file.read(4) != ZIP_END:
        raise EOFError("it does not end as a zip does")
    file.seek(0)
    arrays: dict[str, Array] = {}
    while file.read(4) == ZIP_MEMBER:
        flags, compression, name_length, extra_length = ZIP_HEADER.unpack(file.read(ZIP_HEADER.size))
        if compression or len(arrays) > MAX_ARRAYS:
            raise ValueError("it is compressed or has too many parts: it was altered")
        name = file.read(name_length).decode().removesuffix(".npy")
        file.seek(extra_length, io.SEEK_CUR)
        if name in arrays or np.lib.format.read_magic(file) != (1, 0):
            raise ValueError(f"{name!r:.60} is not an array that rtbe writes")
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
        # A length can be huge while the product is 0.
        fits = max(shape, default=0) <= size and math.prod(shape) * dtype.itemsize <= size - file.tell()
        if dtype.kind not in "fiub" or fortran or not fits:
            raise ValueError(f"{name!r:.60} is not numbers, or not of the size that it claims")
        arrays[name] = np.empty(shape, dtype)
        file.readinto(arrays[name].reshape(-1).view(np.uint8).data)
        if flags & ZIP_HAS_TRAILER:  # written to a pipe
            file.seek(ZIP_TRAILER_BYTES, io.SEEK_CUR)
    return arrays


def _without_defaults(record: Column | Feature) -> dict[str, Any]:
    defaults = record._field_defaults
    return {
        name: value for name, value in record._asdict().items() if repr(value) != repr(defaults.get(name))
    }


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(
        f"A label or name of the type {type(value).__name__} cannot be saved: use text or numbers."
    )


def _exactly(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind}, found {value!r:.40}")
    return value


def _floats(values: Any) -> tuple[float, ...]:
    return tuple(map(float, values))


def _column(entry: dict[str, Any]) -> Column:
    column = Column(**entry)
    kind = str if column.is_text else float
    return Column(
        _exactly(str | None, column.name),
        tuple(_exactly(kind, category) for category in column.categories),
        _exactly(bool, column.strict),
        tuple(_exactly(str | float, marker) for marker in column.markers),
    )


def _feature(entry: dict[str, Any]) -> Feature:
    column, kind = _exactly(int, entry.pop("column")), entry.pop("kind", "number")
    table = tuple((float(key), float(value)) for key, value in entry.pop("table", ()))
    return Feature(column, kind, table=table, **{name: float(value) for name, value in entry.items()})


def _classes(dtype: str, labels: list[Any]) -> Array:
    kind = np.dtype(_exactly(str, dtype))
    if kind.kind not in "biufUO" or kind.itemsize > 4 * MAX_LABEL_CHARACTERS or len(labels) > MAX_CLASSES:
        raise ValueError(f"its labels have the type {kind}, or are too many")
    return np.array([_exactly(str | int | float, label) for label in labels], kind)
