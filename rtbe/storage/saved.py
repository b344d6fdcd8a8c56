"""The saved-model file: NumPy arrays in a zip, with JSON for the rest. docs/format.md describes it."""

from __future__ import annotations

import io
import json
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np

from .._runtime.checks import exactly
from .._runtime.types import Array
from ..inputs.schema import Column, Feature, Inputs
from ..inputs.sets import Data
from ..inputs.text import Vectoriser
from ..options import Options
from ..recipe import Recipe, Recipes
from ..reference.reservoir import History
from ..risk.held_out import HeldOut
from ..risk.stored import StoredMasks
from ..scorers.head import Records, Stored
from ..scorers.sparse import SparseRows
from . import archive
from .heads import floats, read_head, write_head
from .migrations import VERSION, Metadata, fitted_of_old, split_of_old, upgrade
from .scorers import read_scorer, section, write_scorer
from .several import Content, once, packed, unpacked

FORMAT = "rtbe"
PLAIN = Column()
MAX_METADATA_BYTES = 256 << 20
MAX_KEPT_VALUES = 1 << 25  # where their zeros are left out
INPUTS = "columns", "features", "width_hint", "first_index", "vectorisers", "squares"
RECORDS = "rows", "n_training_rows", "classes", "starts", "indices", "are_from_counts"


def write(recipe: Recipe | Recipes, file: io.BufferedIOBase) -> Any:
    """Returns the objects that no file can hold, which only a pickle keeps: those of a callback."""
    outputs = [recipe] if isinstance(recipe, Recipe) else recipe.outputs
    writers = once(_written_inputs), once(_stored_records)
    contents, objects = zip(*(_written(own, *writers) for own in outputs), strict=True)
    metadata, arrays = contents[0]
    if isinstance(recipe, Recipes):
        metadata, arrays = packed(contents)
        metadata["multilabel"] = recipe.is_multilabel
    text = np.frombuffer(json.dumps(metadata, default=_plain).encode(), np.uint8)
    archive.write(arrays | {"metadata": text}, file)
    return objects[0] if isinstance(recipe, Recipe) else objects


def _written(
    recipe: Recipe, write_inputs: Callable[[Inputs], Metadata], write_records: Callable[..., dict[str, Array]]
) -> tuple[Content, Any]:
    source = recipe.source
    stored = write_scorer(source)
    classes = source.classes if stored.objects is None else np.arange(source.n_classes)
    metadata = {
        "format": FORMAT,
        "version": VERSION,
        "scorer": stored.settings,
        "head": write_head(source, classes) | {"slope": source.slope},
        **write_inputs(source.inputs),
        "found": source.found,
        "bypassed": source.bypassed,
        "options": asdict(recipe.options),
        "history": recipe.history._asdict(),
    }
    sections = {
        "scorer": stored.arrays,
        "head": {"class_weights": source.class_weights},
        "data": recipe.data._asdict() if recipe.data else {},
        "kept": write_records(source.kept),
        "fitted": recipe.fitted,
        "held_out": _stored_held_out(recipe.held_out) if recipe.held_out else {},
        "calibrated": recipe.calibrated,
        "baseline": {} if recipe.baseline is None else {"tallies": recipe.baseline},
        "stored": recipe.stored._asdict() if recipe.stored else {},
    }
    arrays = {f"{prefix}.{name}": a for prefix, parts in sections.items() for name, a in parts.items()}
    return (metadata, arrays), stored.objects


def _written_inputs(inputs: Inputs) -> Metadata:
    return {
        "columns": [_without_defaults(column) for column in inputs.columns],
        "features": [_without_defaults(feature) for feature in inputs.features],
        "vectorisers": [{f.name: getattr(v, f.name) for f in fields(Vectoriser)} for v in inputs.vectorisers],
        "squares": inputs.squares,
        "width_hint": inputs.width_hint,
        "first_index": inputs.first_index,
    }


def read(file: io.BufferedIOBase, objects: Any = None) -> Recipe | Recipes:
    """Call this inside `blaming`."""
    metadata, arrays = _open(file)
    readers = once(_inputs), once(_restored_records)
    if "multilabel" not in metadata:
        return _recipe(metadata, arrays, objects, *readers)
    if metadata["version"] == 2:  # it held each output's whole file, as bytes
        contents = [_open(io.BytesIO(arrays[f"outputs.{i}"].tobytes())) for i in range(len(arrays))]
    else:
        contents = unpacked(metadata, arrays)
    pairs = zip(contents, objects or [None] * len(contents), strict=True)
    outputs = [_recipe(*content, own, *readers) for content, own in pairs]
    kinds = {(recipe.source.task, recipe.source.inputs.n_given) for recipe in outputs}
    is_multilabel = exactly(bool, metadata["multilabel"])
    if len(kinds) != 1 or (is_multilabel and any(recipe.source.n_classes != 2 for recipe in outputs)):
        raise ValueError("its outputs do not belong together")
    if outputs[0].source.task == "one_class":
        raise ValueError("it has several outputs of one class")
    return Recipes(outputs, is_multilabel)


def _recipe(
    metadata: Metadata,
    arrays: dict[str, Array],
    objects: dict[str, Any] | None,
    read_inputs: Callable[..., Inputs],
    read_records: Callable[..., Records | None],
) -> Recipe:
    inputs = read_inputs(*(metadata.get(key, ()) for key in INPUTS))
    source = read_scorer(
        Stored(metadata["scorer"], section(arrays, "scorer."), objects),
        inputs=inputs,
        class_weights=arrays["head.class_weights"],
        kept=read_records(inputs, *(arrays.get(f"kept.{name}") for name in RECORDS)),
        slope=float(metadata["head"].get("slope", 0)),
        found=tuple(map(str, metadata["found"])),
        bypassed=tuple(map(str, metadata["bypassed"])),
        **read_head(metadata["head"]),
    )
    data, held_out, stored = (section(arrays, name) for name in ("data.", "held_out.", "stored."))
    fitted = split_of_old(metadata, source, arrays) | section(arrays, "fitted.")
    return Recipe(
        source,
        _options(dict(metadata["options"])),
        Data(**data) if data else None,
        fitted | fitted_of_old(metadata, source),
        _restored_held_out(inputs, **held_out) if held_out else None,
        section(arrays, "calibrated."),
        _history(**metadata.get("history", {})),
        StoredMasks(**stored) if stored else None,
        arrays.get("baseline.tallies"),
    )


def _inputs(
    columns: Any, features: Any, width_hint: Any, first_index: Any, vectorisers: Any, squares: Any
) -> Inputs:
    return Inputs(
        tuple(map(_column, columns)),
        tuple(_feature(dict(entry)) for entry in features),
        exactly(str, width_hint),
        {None: None, 0: 0, 1: 1}[first_index],
        tuple(map(_vectoriser, vectorisers)),
        floats(squares),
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


def _history(n_made: Any = 0, n_learned: Any = 0, chance: Any = 1) -> History:
    return History(exactly(int, n_made), exactly(int, n_learned), float(chance))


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


def _stored_held_out(held_out: HeldOut) -> dict[str, Array]:
    numbers, (starts, indices, values, width), targets = held_out
    terms = {"starts": starts, "indices": indices, "values": values} if width else {}
    return {"numbers": numbers, "targets": targets, **terms}


def _restored_held_out(inputs: Inputs, numbers: Array, targets: Array, **terms: Array) -> HeldOut:
    """Version 2 held the documents' terms among the numbers."""
    if terms:
        return HeldOut(numbers, SparseRows(**terms, width=len(inputs.columns) - inputs.n_given), targets)
    if numbers.shape[1:] != (len(inputs.columns),):
        raise ValueError("The held-out rows or their labels do not fit the model.")
    return HeldOut.of([numbers], inputs)._replace(targets=targets)


def _stored_records(kept: Records | None) -> dict[str, Array]:
    """Without their zeros, if most of their values are 0."""
    if kept is None:
        return {}
    arrays = {"rows": kept.rows, "n_training_rows": np.array(kept.n_training_rows)}
    if kept.are_from_counts:
        arrays["are_from_counts"] = np.array(True)
    if 2 * np.count_nonzero(kept.rows) < kept.rows.size <= MAX_KEPT_VALUES:
        arrays["starts"], arrays["indices"], arrays["rows"], _ = SparseRows.of(kept.rows)
    return arrays if kept.classes is None else arrays | {"classes": kept.classes}


def _restored_records(
    inputs: Inputs,
    rows: Array | None,
    n_training_rows: Array,
    classes: Array | None,
    starts: Any,
    indices: Any,
    are_from_counts: Array | None,
) -> Records | None:
    if rows is None:
        return None
    if starts is not None:
        sparse = SparseRows(starts, indices, rows, width := len(inputs.features))
        sparse.check(int(np.clip(sparse.n_rows, 1, MAX_KEPT_VALUES // max(width, 1))), width)
        rows = sparse.dense()
    return Records(rows, classes, int(n_training_rows), are_from_counts is not None)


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
        exactly(bool, column.is_pandas_category),
        exactly(bool, column.tells_absent),
    )


def _feature(entry: dict[str, Any]) -> Feature:
    column, kind = exactly(int, entry.pop("column")), entry.pop("kind", "number")
    table = tuple((float(key), float(value)) for key, value in entry.pop("table", ()))
    return Feature(column, kind, table=table, **{name: float(value) for name, value in entry.items()})
