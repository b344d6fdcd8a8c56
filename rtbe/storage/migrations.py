"""Older versions of the saved file, rewritten as the current one before anything else reads them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._runtime.types import Array
from ..scorers.head import Source

VERSION = 3
MOST_STAND_INS, MAX_STAND_IN_VALUES = 2048, 1 << 25
# What complete rows, "rtbe" and a rate's guarantee rest on in version 2. The rest is learned again.
STILL_FITTED = ("slope", "offsets", "fills", "labels", "negative_fills", "negative_places")
Metadata = dict[str, Any]


def upgrade(metadata: Metadata, arrays: dict[str, Array]) -> None:
    if metadata["version"] == 1:
        _from_version_1(metadata, arrays)
    if metadata["version"] == 2:
        _from_version_2(metadata, arrays)


def _from_version_2(metadata: Metadata, arrays: dict[str, Array]) -> None:
    """A source that was no machine had *stand-ins*: rows that were made to be like its training set."""
    if "multilabel" in metadata:  # each output is a file of its own
        return
    metadata["options"]["trusts_source"], scorer = True, metadata["scorer"]
    for action, part, n_reads, _ in scorer.get("stages", ()):
        if action == "scores":
            scorer["parts"][part]["width"] = n_reads
    for name in [name for name in arrays if name.startswith("fitted.")]:
        if name.removeprefix("fitted.") not in STILL_FITTED:
            del arrays[name]
    arrays.pop("head.stand_in_classes", None)
    packed = {
        name.removeprefix("stand_ins."): a for name, a in arrays.items() if name.startswith("stand_ins.")
    }
    if packed:
        arrays.update({"kept.rows": _unpacked(**packed), "kept.n_training_rows": np.array(0)})


def _unpacked(
    values: Array, places: Array | None = None, shape: Any = None, codes: Array | None = None
) -> Array:
    """Stand-ins were whole, or without their zeros, or a byte for each of a column's few values."""
    if codes is not None:
        if codes.ndim != 2 or codes.shape[1:] != values.shape[1:]:
            raise ValueError("the rows that stand for its training set do not fit their values")
        return np.take_along_axis(values, codes, axis=0)
    if places is None:
        return values
    n_rows, width = map(int, shape)
    if not (0 < n_rows <= MOST_STAND_INS and 0 <= n_rows * width <= MAX_STAND_IN_VALUES):
        raise ValueError("it has too many rows that stand for its training set")
    rows = np.zeros((n_rows, width))
    rows.put(places, values)
    return rows


def _from_version_1(metadata: Metadata, arrays: dict[str, Array]) -> None:
    """It held one kernel machine. What its default strategy had learned is learned again."""
    machine = metadata.pop("machine")
    metadata["head"] = {name: machine.pop(name) for name in ("scheme", "sign", "shows_votes")}
    metadata["head"] |= {name: metadata.pop(name) for name in ("classes", "rule", "link")}
    metadata["head"]["predicts_column"] = False
    metadata |= {name: machine.pop(name) for name in ("found", "bypassed")}
    metadata["scorer"] = machine | {"kind": "kernel", "n_training_rows": 0}
    metadata.setdefault("first_index", None)
    for name in list(arrays):
        if name.startswith("fitted."):
            del arrays[name]
        elif not name.startswith("data."):
            arrays[f"{'head' if name == 'class_weights' else 'scorer'}.{name}"] = arrays.pop(name)


def split_of_old(metadata: Metadata, source: Source, arrays: dict[str, Array]) -> dict[str, Array]:
    """Version 2 held a rate on every second negative, and what it saved was learned from the others."""
    if metadata["version"] != 2 or metadata["options"]["false_positive_rate"] is None:
        return {}
    n_negatives = np.count_nonzero(arrays["data.targets"] != source.positive_class)
    return {"negative_places": 1.0 - np.arange(n_negatives) % 2}


def fitted_of_old(metadata: Metadata, source: Source) -> dict[str, Array]:
    """What an older version did not save, but must keep: the probabilities that it gave complete rows."""
    machine = source.machine
    if metadata["version"] != 1 or machine is None:
        return {}
    hinge, vectors = 0.0, machine.support_vectors
    if machine.n_classes > 1 and len(vectors):
        machine.check_scores(None, "float64")
        count = min(256, len(vectors), (1 << 22) // machine.n_outputs)
        sample = np.linspace(0, len(vectors) - 1, count).astype(np.intp)
        sides = machine.sides(machine.support_classes[sample])
        scores = machine.make_scorer("float64").scores(vectors[sample])
        hinge = (1 - np.where(sides != 0, sides * scores, np.inf).min(axis=1)).clip(0, 3).mean()
    slope = (1.5 if machine.n_classes == 2 else 3.5) * math.exp(-0.8 * hinge)
    return {"slope": np.array(slope), "offsets": np.zeros(machine.n_classes)}
