"""The operators that pass tensors on, arrange them, or shift and scale them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..._runtime.types import Floats
from ...inputs.schema import Feature
from .assembly import rescaled
from .onnx_nodes import FLOAT_TYPES, Node
from .onnx_walk import (
    Chances,
    Labels,
    Plane,
    Sides,
    Table,
    Tensor,
    Values,
    Walk,
    constant_of,
    n_columns,
    row_of,
    step,
)


@step("Constant")
def _literal(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    return constant_of(node.attributes["value"].t) if "value" in node.attributes else None


@step("Identity")
def _identity(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    return operands[0]


@step("Cast")
def _cast(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    """Only where it changes no value. Those of tables and labels are in other modules."""
    given = operands[0]
    return given if node.integer("to") in FLOAT_TYPES and not isinstance(given, Table | Labels) else None


@step("Reshape", "Squeeze", "Unsqueeze", "ReduceSum")
def _reshape(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    """Only where it keeps rows and columns as they are."""
    given, sizes = operands[0], node.axes(operands)
    if isinstance(given, Table):
        if node.name == "Reshape":
            keeps = sizes in ([-1, len(given.features)], [0, len(given.features)], [0, -1])
        else:
            drops = node.name == "Squeeze" or (node.name == "ReduceSum" and not node.integer("keepdims", 1))
            keeps = drops and given.is_nested and sizes in ([1], [-2])
        return Table(given.features) if keeps else None
    if not isinstance(given, Values | Labels) and n_columns(given) != 1:
        return None
    return given if sizes in (([-1], [-1, 1]) if node.name == "Reshape" else ([1], [-1])) else None


@step("Concat", "FeatureVectorizer")
def _concatenate(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    first, widths = operands[0], list(map(n_columns, operands))
    if not all(widths) or len(set(map(type, operands))) > 1:
        return None
    is_vectoriser = node.name != "Concat"
    if not (node.integers("inputdimensions") == widths if is_vectoriser else _is_across(node, operands)):
        return None
    if isinstance(first, Table):
        features = tuple(feature for part in operands for feature in part.features)
        return Table(features, first.is_nested and not is_vectoriser)
    parts = [part.plane if isinstance(part, Chances) else part for part in operands]
    if any(part.features != parts[0].features for part in parts):
        return None
    if isinstance(first, Sides):
        return Sides(first.features, tuple(column for part in operands for column in part.columns))
    plane = Plane(parts[0].features, *(np.concatenate([part[i] for part in parts]) for i in (1, 2)))
    return Chances(plane) if isinstance(first, Chances) else plane


def _is_across(node: Node, operands: list[Tensor]) -> bool:
    """Whether its axis is that of the columns."""
    last = 2 if any(isinstance(part, Table) and part.is_nested for part in operands) else 1
    return node.integer("axis") in (last, -1)


@step("ArrayFeatureExtractor", "Gather")
def _select(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    given, chosen = operands[0], operands[-1]
    if not isinstance(chosen, np.ndarray) or chosen.dtype.kind != "i":
        return None
    is_across = node.name != "Gather" or (_is_across(node, operands) and chosen.ndim == 1)
    if not is_across or not chosen.size or not ((chosen >= 0) & (chosen < n_columns(given))).all():
        return None
    return _columns(walk, given, chosen.ravel().tolist())


@step("Slice")
def _slice(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    given, *rest = operands
    bounds = [part.tolist() if isinstance(part, np.ndarray) else None for part in rest]
    match bounds or [node.integers(name) for name in ("starts", "ends", "axes")]:
        case [[int(start)], [int(stop)], [axis]] if axis == -1 or axis == 1 + getattr(given, "is_nested", 0):
            chosen = range(n_columns(given))[start:stop]
            return _columns(walk, given, chosen) if chosen else None
    return None


def _columns(walk: Walk, given: Tensor, chosen: Sequence[int]) -> Tensor:
    walk.spend(len(chosen))
    if isinstance(given, Table):
        return given._replace(features=tuple(given.features[i] for i in chosen))
    if isinstance(given, Sides):
        return given._replace(columns=tuple(given.columns[i] for i in chosen))
    if isinstance(given, Chances):
        return Chances(_columns(walk, given.plane, chosen))
    walk.spend(len(chosen) * len(given.features) // 16)
    return Plane(given.features, given.weights[chosen], given.biases[chosen])


@step("Imputer")
def _imputer(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    """Bypassed, so that the holes reach the model."""
    table, is_float = operands[0], len(node.floats("imputed_value_floats")) > 0
    marker = node.real("replaced_value_float") if is_float else node.integer("replaced_value_int64")
    if not isinstance(table, Table):
        return None
    if not math.isnan(marker):
        if not all(f.is_affine and (f.shift, f.scale) == (0, 1) for f in table.features):
            return None
        exact = float(str(np.float32(marker))) if is_float else marker  # as the user wrote it
        for feature in table.features:
            walk.spend(len(walk.columns[feature.column].markers))
            walk.columns[feature.column] = walk.columns[feature.column].with_marker(exact)
    given = (
        node.floats("imputed_value_floats") if is_float else np.array(node.integers("imputed_value_int64s"))
    )
    if (fills := row_of(given, len(table.features))) is None:
        raise ValueError(f"it does not have a value for its {len(table.features)} features")
    walk.bypassed["ONNX Imputer"] = None
    pairs = zip(table.features, fills.tolist(), strict=True)
    return table._replace(features=tuple(f if f.has_fill else f._replace(fill=fill) for f, fill in pairs))


@step("Scaler")
def _scaler(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    if not isinstance(table := operands[0], Table):
        return None
    offsets, scales = (row_of(node.floats(name), len(table.features)) for name in ("offset", "scale"))
    if offsets is None or scales is None:
        raise ValueError(f"it does not have an offset and a scale for its {len(table.features)} features")
    return _scaled(walk, table, offsets, scales, standardises=True)


def _scaled(walk: Walk, table: Table, offsets: Floats, scales: Floats, standardises: bool) -> Table | None:
    """(x - offsets) * scales. What is subtracted is taken for a mean, and what then divides for a spread."""
    if not ((scales >= 0).all() and np.isfinite(scales).all() and all(f.scale > 0 for f in table.features)):
        return None
    centres, spreads = standardises and offsets.any(), standardises and (scales != 1).any()
    features = [
        f.rescaled(offset, scale) if scale else Feature(f.column, "table")  # ML.NET's for a constant column
        for f, offset, scale in zip(table.features, offsets.tolist(), scales.tolist(), strict=True)
    ]
    features = [f._replace(mean=0.0) if centres else f for f in features]
    walk.found["ONNX scaler"] = None
    features = [f._replace(variance=1.0) if spreads and f.mean == 0 else f for f in features]
    return table._replace(features=tuple(features))


@step("Add", "Sub", "Mul", "Div")
def _arithmetic(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    given, number = operands[0], operands[-1]
    if isinstance(given, np.ndarray) and node.name in ("Add", "Mul"):
        given, number = number, given
    if not isinstance(given, Table | Plane | Values):
        return None
    width = len(given.features) if isinstance(given, Table) else len(getattr(given, "biases", [0]))
    row = row_of(number, width)
    if row is None or (node.name == "Div" and (number.dtype.kind != "f" or not row.all())):
        return None
    scales = row if node.name == "Mul" else 1 / row if node.name == "Div" else np.ones(width)
    shifts = row if node.name == "Add" else -row if node.name == "Sub" else np.zeros(width)
    if isinstance(given, Table):
        return _scaled(walk, given, -shifts, scales, standardises=node.name in ("Sub", "Div"))
    if isinstance(given, Plane):
        return Plane(given.features, given.weights * scales[:, np.newaxis], given.biases * scales + shifts)
    return Values(rescaled(given.source, float(scales[0]), float(shifts[0])))


@step("Clip")
def _clip(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    table, *given = (*operands, None, None)[:3]
    defaults = node.real("min", -math.inf), node.real("max", math.inf)  # attributes, before version 11
    low, high = (row_of(np.array(d) if g is None else g, 1) for g, d in zip(given, defaults, strict=True))
    if not isinstance(table, Table) or low is None or high is None or not low[0] <= high[0]:
        return None
    return table._replace(features=tuple(f.clipped(float(low[0]), float(high[0])) for f in table.features))


@step("MatMul")
def _product(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    table, matrix = operands[0], operands[-1]
    if not isinstance(table, Table) or not isinstance(matrix, np.ndarray) or matrix.dtype.kind != "f":
        return None
    if matrix.ndim not in (1, 2) or len(matrix) != len(table.features) or not matrix.size:
        raise ValueError(f"a matrix of the shape {matrix.shape} cannot take {len(table.features)} features")
    weights = matrix.reshape(len(matrix), -1).T
    walk.found["ONNX MatMul"] = None
    return Plane(table.features, weights, np.zeros(len(weights)))
