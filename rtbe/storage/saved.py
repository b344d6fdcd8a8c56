"""The saved-model file: NumPy arrays in a zip, with JSON for the rest. docs/format.md describes it."""

from __future__ import annotations

import io
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np

from .._runtime.types import Array
from ..inputs.schema import Column, Feature, Inputs
from ..options import Options
from ..recipe import Recipe
from ..risk.held_out import HeldOut
from ..scorers.head import MAX_CLASSES, Link, Rule
from ..strategies.reference import Data
from . import archive
from .migrations import VERSION, fitted_of_old, upgrade
from .scorers import CODECS, Stored, exactly

FORMAT = "rtbe"
MAX_METADATA_BYTES = 256 << 20
MAX_LABEL_CHARACTERS = 10_000
HEAD_SCALARS = {"scheme": str, "sign": int, "shows_votes": bool, "predicts_column": bool}


def write(recipe: Recipe, file: io.BufferedIOBase) -> dict[str, Any] | None:
    """Returns the objects that no file can hold, which only a pickle keeps: those of a callback."""
    source, inputs = recipe.source, recipe.source.inputs
    stored = CODECS[source.scorer_kind].store(source)
    classes = source.classes if stored.objects is None else np.arange(source.n_classes)
    metadata = {
        "format": FORMAT,
        "version": VERSION,
        "scorer": stored.settings | {"kind": source.scorer_kind},
        "head": {
            **{name: getattr(source, name) for name in HEAD_SCALARS},
            "classes": {"dtype": classes.dtype.str, "labels": classes.tolist()},
            "rule": source.rule._asdict(),
            "link": source.link._asdict(),
        },
        "columns": [_without_defaults(column) for column in inputs.columns],
        "features": [_without_defaults(feature) for feature in inputs.features],
        "width_hint": inputs.width_hint,
        "first_index": inputs.first_index,
        "found": source.found,
        "bypassed": source.bypassed,
        "options": asdict(recipe.options),
    }
    sections = {
        "scorer": stored.arrays,
        "head": {"class_weights": source.class_weights},
        "data": recipe.data._asdict() if recipe.data else {},
        "fitted": recipe.fitted,
        "held_out": recipe.held_out._asdict() if recipe.held_out else {},
    }
    arrays = {f"{section}.{name}": a for section, parts in sections.items() for name, a in parts.items()}
    arrays["metadata"] = np.frombuffer(json.dumps(metadata, default=_plain).encode(), np.uint8)
    archive.write(arrays, file)
    return stored.objects


def read(file: io.BufferedIOBase, objects: dict[str, Any] | None = None) -> Recipe:
    """Call this inside `blaming`."""
    metadata, arrays = _open(file)

    def section(prefix: str) -> dict[str, Array]:
        return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}

    head, link, rule = metadata["head"], metadata["head"]["link"], metadata["head"]["rule"]
    source = CODECS[metadata["scorer"]["kind"]].restore(
        Stored(metadata["scorer"], section("scorer."), objects),
        inputs=Inputs(
            tuple(map(_column, metadata["columns"])),
            tuple(map(_feature, metadata["features"])),
            exactly(str, metadata["width_hint"]),
            {None: None, 0: 0, 1: 1}[metadata["first_index"]],
        ),
        classes=_classes(**head["classes"]),
        class_weights=arrays["head.class_weights"],
        rule=Rule(rule["kind"], exactly(int, rule["positive"]), float(rule["threshold"])),
        link=Link(
            link["kind"],
            _floats(link["slopes"]),
            _floats(link["offsets"]),
            tuple((_floats(x), _floats(y)) for x, y in link["curves"]),
        ),
        found=tuple(map(str, metadata["found"])),
        bypassed=tuple(map(str, metadata["bypassed"])),
        **{name: exactly(kind, head[name]) for name, kind in HEAD_SCALARS.items()},
    )
    data, held_out = section("data."), section("held_out.")
    return Recipe(
        source,
        _options(metadata["options"]),
        Data(**data) if data else None,
        section("fitted.") | fitted_of_old(metadata, source),
        HeldOut(**held_out) if held_out else None,
    )


def _open(file: io.BufferedIOBase) -> tuple[dict[str, Any], dict[str, Array]]:
    """The metadata and the other arrays, as the current version has them."""
    arrays = archive.read(file)
    if "metadata" not in arrays or arrays["metadata"].nbytes > MAX_METADATA_BYTES:
        raise ValueError("it has no metadata of a saved model, or too much")
    metadata = json.loads(arrays["metadata"].tobytes())
    if metadata["format"] != FORMAT:
        raise ValueError("it is another program's file")
    if metadata["version"] not in range(1, VERSION + 1):
        raise ValueError(
            f"it has format version {metadata['version']!r}, and this release reads up to version {VERSION}. "
            "A newer rtbe wrote it: upgrade"
        )
    archive.verify(arrays)
    del arrays["metadata"]
    upgrade(metadata, arrays)
    return metadata, arrays


def _options(entry: dict[str, Any]) -> Options:
    entry["groups"] = tuple(
        (exactly(str | int, name), tuple(exactly(int, i) for i in columns))
        for name, columns in entry["groups"]
    )
    entry["costs"] = tuple((exactly(str | int, key), float(price)) for key, price in entry.get("costs", ()))
    entry["priors"] = None if entry["priors"] is None else _floats(entry["priors"])
    return Options(**entry)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn whatever a damaged file provokes into one kind of error, which names the file."""
    try:
        yield
    except (BadZipFile, struct.error, EOFError) as error:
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


def _floats(values: Any) -> tuple[float, ...]:
    return tuple(map(float, values))


def _column(entry: dict[str, Any]) -> Column:
    column = Column(**entry)
    kind = str if column.is_text else float
    return Column(
        exactly(str | None, column.name),
        tuple(exactly(kind, category) for category in column.categories),
        exactly(bool, column.strict),
        tuple(exactly(str | float, marker) for marker in column.markers),
        exactly(bool, column.learned),
    )


def _feature(entry: dict[str, Any]) -> Feature:
    column, kind = exactly(int, entry.pop("column")), entry.pop("kind", "number")
    table = tuple((float(key), float(value)) for key, value in entry.pop("table", ()))
    return Feature(column, kind, table=table, **{name: float(value) for name, value in entry.items()})


def _classes(dtype: str, labels: list[Any]) -> Array:
    kind = np.dtype(exactly(str, dtype))
    if kind.kind not in "biufUO" or kind.itemsize > 4 * MAX_LABEL_CHARACTERS or len(labels) > MAX_CLASSES:
        raise ValueError(f"its labels have the type {kind}, or are too many")
    return np.array([exactly(str | int | float, label) for label in labels], kind)
