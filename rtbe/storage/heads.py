"""A model's head as JSON, and back."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._runtime.checks import exactly
from .._runtime.types import Array
from ..scorers.head import MAX_CLASSES, Head, Link, Rule

MAX_LABEL_CHARACTERS = 10_000
SCALARS = {"scheme": str, "sign": int, "shows_votes": bool, "predicts_column": bool}


def write_head(head: Head, classes: Array) -> dict[str, Any]:
    return {
        **{name: getattr(head, name) for name in SCALARS},
        "hides_balance": head.hides_balance,
        "classes": {"dtype": classes.dtype.str, "labels": _labels(classes)},
        "rule": head.rule._asdict(),
        "link": head.link._asdict(),
    }


def read_head(entry: dict[str, Any]) -> dict[str, Any]:
    """The fields of a Head, but for its class weights."""
    link, rule = entry["link"], entry["rule"]
    curves = tuple((floats(x), floats(y)) for x, y in link["curves"])
    return {
        **{name: exactly(kind, entry[name]) for name, kind in SCALARS.items()},
        "hides_balance": exactly(bool, entry.get("hides_balance", False)),
        "classes": _classes(**entry["classes"]),
        "rule": Rule(rule["kind"], exactly(int, rule["positive"]), float(rule["threshold"])),
        "link": Link(link["kind"], floats(link["slopes"]), floats(link["offsets"]), curves),
    }


def floats(values: Any) -> tuple[float, ...]:
    return tuple(map(float, values))


def _labels(classes: Array) -> list[Any]:
    """Dates and durations as counts of their unit. What `_classes` would refuse must not be written."""
    if classes.itemsize > 4 * MAX_LABEL_CHARACTERS:
        raise ValueError(f"A label of more than {MAX_LABEL_CHARACTERS:,} characters cannot be saved.")
    plain = {"m": np.int64, "M": np.int64, "f": np.float64}.get(classes.dtype.kind, classes.dtype)
    return list(classes.astype(plain).tolist())


def _classes(dtype: str, labels: list[Any]) -> Array:
    kind = np.dtype(exactly(str, dtype))
    if kind.kind not in "biufmMUO" or kind.itemsize > 4 * MAX_LABEL_CHARACTERS or len(labels) > MAX_CLASSES:
        raise ValueError(f"its labels have the type {kind}, or are too many")
    return np.array([exactly(str | int | float, label) for label in labels], kind)
