"""A source's scorer as JSON and arrays, and back. Each kind of source declares what those are."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._runtime.checks import exactly
from .._runtime.types import Array
from ..inputs.schema import MAX_FEATURES, Inputs
from ..scorers.black_box import BlackBox
from ..scorers.composite import Composite
from ..scorers.head import Source, Stored
from ..scorers.linear import Linear
from ..scorers.machine import Machine
from ..scorers.sparse import SparseMachine
from ..scorers.trees import Trees
from .heads import read_head, write_head

KINDS = {form.scorer_kind: form for form in (Machine, SparseMachine, Linear, Trees, Composite, BlackBox)}


def write_scorer(source: Source) -> Stored:
    """Its parts, if it has any, go among its settings and arrays."""
    settings, arrays, objects, parts = source.stored()
    settings["kind"] = source.scorer_kind
    for number, part in enumerate(parts):
        own = write_scorer(part)
        head, width = write_head(part, part.classes), len(part.inputs.features)
        settings.setdefault("parts", []).append({"scorer": own.settings, "head": head, "width": width})
        arrays |= {f"{number}.{name}": array for name, array in own.arrays.items()}
    return Stored(settings, arrays, objects)


def read_scorer(stored: Stored, **fields: Any) -> Source:
    """`fields` are those that every Source has."""
    entries = stored.settings.get("parts", ())
    widths = [exactly(int, entry["width"]) for entry in entries]
    n_values = sum(array.size for array in stored.arrays.values())
    if not all(0 <= width <= MAX_FEATURES for width in widths) or sum(widths) > n_values:
        raise ValueError("its parts are not of the width that it claims")
    plain, parts = {width: Inputs.plain(width) for width in set(widths)}, []
    for number, entry in enumerate(entries):
        if "parts" in entry["scorer"]:
            raise ValueError("one of its parts is of a kind that no part has")
        head = read_head(entry["head"])
        head |= {"inputs": plain[entry["width"]], "class_weights": np.ones(len(head["classes"]))}
        parts.append(read_scorer(Stored(entry["scorer"], section(stored.arrays, f"{number}.")), **head))
    return KINDS[stored.settings["kind"]].restored(stored._replace(parts=tuple(parts)), **fields)


def section(arrays: dict[str, Array], prefix: str) -> dict[str, Array]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
