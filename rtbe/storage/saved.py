"""The saved-model file: NumPy arrays in a zip, with JSON for the rest. docs/format.md describes it."""

from __future__ import annotations

import io
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from tokenize import TokenError
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from .._runtime.checks import exactly
from .._runtime.types import Array
from ..inputs.schema import Column, Feature, Inputs
from ..inputs.sets import Data
from ..inputs.text import Vectoriser
from ..options import Options
from ..recipe import Recipe
from ..risk.held_out import HeldOut
from ..scorers.head import Records, Stored
from ..scorers.sparse import SparseRows
from . import archive
from .heads import floats, read_head, write_head
from .migrations import VERSION, fitted_of_old, split_of_old, upgrade
from .scorers import read_scorer, section, write_scorer

FORMAT = "rtbe"
PLAIN = Column()
MAX_METADATA_BYTES = 256 << 20
MAX_KEPT_VALUES = 1 << 25  # where their zeros are left out


class Several(NamedTuple):
    """A model with several outputs."""

    outputs: list[Recipe]
    is_multilabel: bool


def write(recipe: Recipe, file: io.BufferedIOBase) -> dict[str, Any] | None:
    """Returns the objects that no file can hold, which only a pickle keeps: those of a callback."""
    source, inputs = recipe.source, recipe.source.inputs
    stored = write_scorer(source)
    classes = source.classes if stored.objects is None else np.arange(source.n_classes)
    metadata = {
        "format": FORMAT,
        "version": VERSION,
        "scorer": stored.settings,
        "head": write_head(source, classes) | {"slope": source.slope},
        "columns": [_without_defaults(column) for column in inputs.columns],
        "features": [_without_defaults(feature) for feature in inputs.features],
        "vectorisers": [{f.name: getattr(v, f.name) for f in fields(Vectoriser)} for v in inputs.vectorisers],
        "squares": inputs.squares,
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
        "kept": _stored_records(source.kept),
        "fitted": recipe.fitted,
        "held_out": recipe.held_out._asdict() if recipe.held_out else {},
    }
    arrays = {f"{prefix}.{name}": a for prefix, parts in sections.items() for name, a in parts.items()}
    _write(metadata, arrays, file)
    return stored.objects


def write_several(several: Several, file: io.BufferedIOBase) -> None:
    """Each output is a whole saved model, as bytes."""
    arrays = {}
    for number, recipe in enumerate(several.outputs):
        write(recipe, own := io.BytesIO())
        arrays[f"outputs.{number}"] = np.frombuffer(own.getvalue(), np.uint8)
    _write({"format": FORMAT, "version": VERSION, "multilabel": several.is_multilabel}, arrays, file)


def _write(metadata: dict[str, Any], arrays: dict[str, Array], file: io.BufferedIOBase) -> None:
    text = np.frombuffer(json.dumps(metadata, default=_plain).encode(), np.uint8)
    archive.write(arrays | {"metadata": text}, file)


def read(file: io.BufferedIOBase, objects: dict[str, Any] | None = None) -> Recipe | Several:
    """Call this inside `blaming`."""
    metadata, arrays = _open(file)
    if "multilabel" not in metadata:
        return _recipe(metadata, arrays, objects)
    outputs = [
        _recipe(*_open(io.BytesIO(arrays[f"outputs.{i}"].tobytes()))) for i in range(max(len(arrays), 1))
    ]
    kinds = {(recipe.source.task, len(recipe.source.inputs.columns)) for recipe in outputs}
    is_multilabel = exactly(bool, metadata["multilabel"])
    if len(kinds) > 1 or (is_multilabel and any(recipe.source.n_classes != 2 for recipe in outputs)):
        raise ValueError("its outputs do not belong together")
    return Several(outputs, is_multilabel)


def _recipe(
    metadata: dict[str, Any], arrays: dict[str, Array], objects: dict[str, Any] | None = None
) -> Recipe:
    source = read_scorer(
        Stored(metadata["scorer"], section(arrays, "scorer."), objects),
        inputs=Inputs(
            tuple(map(_column, metadata["columns"])),
            tuple(map(_feature, metadata["features"])),
            exactly(str, metadata["width_hint"]),
            {None: None, 0: 0, 1: 1}[metadata["first_index"]],
            tuple(map(_vectoriser, metadata.get("vectorisers", ()))),
            floats(metadata.get("squares", ())),
        ),
        class_weights=arrays["head.class_weights"],
        kept=_restored_records(section(arrays, "kept."), len(metadata["features"])),
        slope=float(metadata["head"].get("slope", 0)),
        found=tuple(map(str, metadata["found"])),
        bypassed=tuple(map(str, metadata["bypassed"])),
        **read_head(metadata["head"]),
    )
    data, held_out = section(arrays, "data."), section(arrays, "held_out.")
    return Recipe(
        source,
        _options(metadata["options"]),
        Data(**data) if data else None,
        split_of_old(metadata, source, arrays) | section(arrays, "fitted.") | fitted_of_old(metadata, source),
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
    entry["priors"] = None if entry["priors"] is None else floats(entry["priors"])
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
    changed = (
        (name, value)
        for name, value in zip(record._fields, record, strict=True)
        if value is not defaults.get(name)
    )
    return {name: value for name, value in changed if repr(value) != repr(defaults.get(name))}


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(
        f"A label or name of the type {type(value).__name__} cannot be saved: use text or numbers."
    )


def _stored_records(kept: Records | None) -> dict[str, Array]:
    """Without their zeros, if most of their values are 0."""
    if kept is None:
        return {}
    arrays = {"rows": kept.rows, "n_training_rows": np.array(kept.n_training_rows)}
    if 2 * np.count_nonzero(kept.rows) < kept.rows.size <= MAX_KEPT_VALUES:
        arrays.update(zip(("starts", "indices", "rows"), SparseRows.from_dense(kept.rows), strict=False))
    return arrays if kept.classes is None else arrays | {"classes": kept.classes}


def _restored_records(arrays: dict[str, Array], width: int) -> Records | None:
    if not arrays:
        return None
    rows = arrays["rows"]
    if "starts" in arrays:
        sparse = SparseRows(arrays["starts"], arrays["indices"], rows, width)
        sparse.check(int(np.clip(sparse.n_rows, 1, MAX_KEPT_VALUES // max(width, 1))), width)
        rows = sparse.dense()
    return Records(rows, arrays.get("classes"), int(arrays["n_training_rows"]))


def _vectoriser(entry: dict[str, Any]) -> Vectoriser:
    lists = {"vocabulary": str, "stop_words": str, "idf": float}
    usual = asdict(Vectoriser(column=0))
    settings = {
        name: exactly(list if name in lists else type(usual[name]), value) for name, value in entry.items()
    }
    settings.update(
        {name: tuple(exactly(kind, item) for item in entry[name]) for name, kind in lists.items()}
    )
    return Vectoriser(**settings)


def _column(entry: dict[str, Any]) -> Column:
    if entry == {}:
        return PLAIN  # one for them all, since they may be a million
    column = Column(**entry)
    kind = str if column.is_text else float
    return Column(
        exactly(str | None, column.name),
        tuple(exactly(kind, category) for category in column.categories),
        exactly(bool, column.strict),
        tuple(exactly(str | float, marker) for marker in column.markers),
        exactly(bool, column.learned),
        exactly(bool, column.is_document),
        exactly(bool, column.optional),
    )


def _feature(entry: dict[str, Any]) -> Feature:
    column, kind = exactly(int, entry.pop("column")), entry.pop("kind", "number")
    table = tuple((float(key), float(value)) for key, value in entry.pop("table", ()))
    return Feature(column, kind, table=table, **{name: float(value) for name, value in entry.items()})
