"""The operators that look categories up. What they give is a feature with a table."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from ...inputs.schema import Feature
from .onnx_nodes import BOOLEAN, FLOAT_TYPES, STRING, WHOLE_TYPES, Node, fits
from .onnx_walk import Table, Tensor, Truncated, Walk, step


@step("Cast")
def _cast(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    table, kind = operands[0], node.integer("to")
    if not isinstance(table, Table):
        return None
    if any(map(walk.is_text, table.features)):
        return table if kind == STRING else None
    if kind not in WHOLE_TYPES:
        return table if kind in FLOAT_TYPES else None
    if all(map(_is_column, table.features)):
        return None if kind == BOOLEAN else Truncated(table)
    if not all(map(_is_table, table.features)):
        return None
    walk.spend(sum(len(feature.table) for feature in table.features))
    values = [value for f in table.features for value in (f.other, *dict(f.table).values())]
    return table if all(fits(value, kind) for value in values) else None


@step("OneHotEncoder")
def _one_hot(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    features, categories = _features(operands[0]), node.words("cats_strings") or node.integers("cats_int64s")
    if len(features) != 1 or (found := _entries(walk, features[0], categories)) is None:
        return None
    (entries, other), position = found, features[0].column
    if not node.integer("zeros", 1) and other not in categories:
        walk.columns[position] = walk.columns[position]._replace(strict=True)
    codes: dict[Any, list[float]] = {}
    for code, value in entries.items():
        codes.setdefault(value, []).append(code)
    made = []
    for category in categories:
        is_other = category == other  # then it is 1 but for the exceptions
        own = [c for c, value in entries.items() if value != other] if is_other else codes.get(category, ())
        walk.spend(1 + len(own))
        table = tuple((code, float(not is_other)) for code in own)
        made.append(Feature(position, "table", table=table, other=float(is_other)))
    walk.found["ONNX OneHotEncoder"] = None
    return Table(tuple(made), is_nested=True)


@step("LabelEncoder")
def _label_encoder(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    mapping, default = node.mapping()
    if isinstance(given := operands[0], np.ndarray):
        return np.array([mapping.get(given.item(), default)]) if given.size == 1 else None
    made = []
    for feature in () if isinstance(default, str) else _features(given):
        if (found := _entries(walk, feature, mapping)) is None:
            return None
        table = tuple((code, float(mapping.get(value, default))) for code, value in found[0].items())
        made.append(
            Feature(feature.column, "table", table=table, other=float(mapping.get(found[1], default)))
        )
        walk.found["ONNX LabelEncoder"] = None
    return Table(tuple(made)) if made else None


@step("Where")
def _text_imputer(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    """skl2onnx's imputer of text: a constant where the column has one text. It is bypassed."""
    match operands:
        case [Table(features=[test]), np.ndarray(size=1), Table(features=[own]) as given] if walk.is_text(
            own
        ):
            column = walk.columns[own.column]
            if len(column.categories) == 1 and test == Feature(own.column, "table", table=((0.0, 1.0),)):
                walk.columns[own.column] = column._replace(categories=()).with_marker(column.categories[0])
                walk.bypassed["ONNX Imputer"] = None
                return given
    return None


def _features(given: Tensor) -> tuple[Feature, ...]:
    table = given.table if isinstance(given, Truncated) else given
    return table.features if isinstance(table, Table) and not table.is_nested else ()


def _entries(walk: Walk, feature: Feature, keys: Collection[Any]) -> tuple[dict[float, Any], Any] | None:
    """What the feature is under each code of its column, and under any other. A column gains the keys."""
    column = walk.columns[feature.column]
    walk.spend(len(keys) + len(column.categories))
    if not keys or any(isinstance(key, str) != walk.is_text(feature) for key in keys):
        return None
    if _is_table(feature):
        return dict(feature.table), feature.other
    if not _is_column(feature) or not all(isinstance(key, str) or _is_exact(key) for key in keys):
        return None
    own = (key if isinstance(key, str) else float(key) for key in keys)
    column = column._replace(categories=tuple(dict.fromkeys([*column.categories, *own])))
    walk.columns[feature.column] = column
    return dict(zip(column.codes, column.categories, strict=True)), None


def _is_exact(key: float) -> bool:
    """Whether a user's number is the same in float64 as in the graph's type."""
    return abs(key) < 2**53 and (isinstance(key, int) or float(str(np.float32(key))) == key)


def _is_column(feature: Feature) -> bool:
    return feature.is_affine and (feature.shift, feature.scale) == (0, 1)


def _is_table(feature: Feature) -> bool:
    return feature.kind == "table" and not feature.is_clipped and (feature.shift, feature.scale) == (0, 1)
