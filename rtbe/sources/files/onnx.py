"""ONNX graphs of scalers and one SVM or linear model.

The nodes are followed in order, not on numbers but on what each tensor *is*: a constant, features of the
user's columns, linear scores, a model's value or its label. Anything else is Unknown, which is an error
only if the graph's first output depends on it. The meaning of the operators is ONNX Runtime's.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.errors import Argument, InputError
from ..._runtime.types import Floats
from ...inputs.schema import MAX_FEATURES, Feature, Inputs
from ...scorers.head import Source
from . import onnx_models as models
from .assembly import linear_model, rescaled
from .content import Content
from .layout import Layout
from .onnx_nodes import FLOAT_TYPES, INTEGER_TYPES, STRING, Node, load_graph, read_tensor

DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
# Features made in all, for any file and for each of its bytes: a few nodes can double a table each.
FREE_WORK, WORK_PER_BYTE = 50_000, 4


class Table(NamedTuple):
    features: tuple[Feature, ...]


class Plane(NamedTuple):
    """Columns of scores, linear in the features."""

    features: tuple[Feature, ...]
    weights: Floats
    biases: Floats


class Values(NamedTuple):
    source: Source


class Labels(NamedTuple):
    source: Source


class Unknown(NamedTuple):
    what: str


Tensor = Any  # one of the above, an array, or None for an input that is left out
Step = Callable[["Walk", Node, list[Tensor]], Tensor]
STEPS: dict[str, Step] = {}


def step(*names: str) -> Callable[[Step], Step]:
    """Register what an operator gives as its first output, or None where it cannot be followed."""

    def register(function: Step) -> Step:
        STEPS.update(dict.fromkeys(names, function))
        return function

    return register


def read(content: Content, layout: Layout) -> Source:
    graph = load_graph(content)
    walk = Walk(content, layout, graph)
    for proto in graph.node:
        node = Node(proto)
        try:
            walk.follow(node)
        except ValueError as error:
            raise content.error(f"its node {node.name} is damaged: {str(error).rstrip('.')}") from None
    answer = walk.tensors.get(graph.output[0].name)
    if isinstance(answer, Plane) and len(answer.biases) == 1:
        answer = Values(walk.regressor(answer))
    if not isinstance(answer, Values | Labels):
        what = answer.what if isinstance(answer, Unknown) else "no model with one label or value for a row"
        raise content.error(
            f"its first output comes from {what}. rtbe reads graphs of scalers and then one SVMClassifier, "
            "SVMRegressor, LinearClassifier or LinearRegressor. Adapt the estimator that it was made from"
        )
    inputs = replace(answer.source.inputs, columns=tuple(walk.columns))
    return replace(answer.source, inputs=inputs, found=tuple(walk.found), bypassed=tuple(walk.bypassed))


class Walk:
    def __init__(self, content: Content, layout: Layout, graph: Any) -> None:
        self.content, self.allowance = content, FREE_WORK + WORK_PER_BYTE * len(content.data)
        self.found: dict[str, None] = {}
        self.bypassed: dict[str, None] = {}
        self.tensors: dict[str, Tensor] = {tensor.name: _constant(tensor) for tensor in graph.initializer}
        given = [value for value in graph.input if value.name not in self.tensors]
        widths = [self._width(value, layout, graph, len(given)) for value in given]
        if sum(widths) > MAX_FEATURES:
            raise content.error(f"it has more than the limit of {MAX_FEATURES:,} features")
        layout.check_width(content, sum(widths), 0, len(content.data) // 4)
        if layout.names is None and layout.scaling is None and len(given) > 1 and set(widths) == {1}:
            layout = replace(layout, names=[str(value.name) for value in given])  # a frame's columns
        inputs = layout.exactly(sum(widths))
        self.columns, start = list(inputs.columns), 0
        self.allowance += 16 * (layout.width or 0)
        for value, width in zip(given, widths, strict=True):
            is_numeric = value.type.tensor_type.elem_type in FLOAT_TYPES + INTEGER_TYPES
            table = Table(inputs.features[start : (start := start + width)])
            self.tensors[value.name] = table if is_numeric else Unknown("an input that is not numbers")

    def _width(self, value: Any, layout: Layout, graph: Any, n_inputs: int) -> int:
        sizes = [size.dim_value for size in value.type.tensor_type.shape.dim]
        if len(sizes) > 2:
            raise self.content.error(f"its input has {len(sizes)} axes, but rtbe needs a table of rows")
        if len(sizes) == 2 and sizes[1] > 0:
            return int(sizes[1])
        widths = (models.width(Node(proto)) for proto in graph.node)
        if n_inputs == 1 and (width := layout.width or next(filter(None, widths), 0)):
            return width
        advice = (
            ("Pass ", Argument("n_features"), ".") if n_inputs == 1 else ("Convert it with fixed shapes.",)
        )
        raise InputError(f"{self.content.path} does not say how wide its inputs are. ", *advice)

    def follow(self, node: Node) -> None:
        operands = [
            self.tensors.get(name, Unknown("a tensor that is never made")) if name else None
            for name in node.inputs
        ]
        result = next((operand for operand in operands if isinstance(operand, Unknown)), None)
        if (
            result is None
            and node.domain in DOMAINS
            and node.name in STEPS
            and (operands or node.name == "Constant")
        ):
            self.spend(sum(map(_size, operands)))
            result = STEPS[node.name](self, node, operands)
        if result is None:
            result = Unknown(f"the operator {node.name}, which rtbe cannot follow there")
        rest = (
            result if isinstance(result, Unknown) else Unknown(f"further work on the scores of {node.name}")
        )
        self.tensors |= dict.fromkeys(node.outputs[1:], rest) | dict.fromkeys(node.outputs[:1], result)

    def spend(self, work: int) -> None:
        self.allowance -= work
        if self.allowance < 0:
            raise ValueError("the graph makes far more features than it has weights for")

    def inputs(self, features: tuple[Feature, ...]) -> Inputs:
        self.spend(len(self.columns))
        return Inputs(tuple(self.columns), features)

    def regressor(self, plane: Plane) -> Source:
        return linear_model(self.inputs(plane.features), "regression", plane.weights, plane.biases)


def _size(tensor: Tensor) -> int:
    """In units of the work of making one Feature."""
    if isinstance(tensor, Table):
        return len(tensor.features)
    if isinstance(tensor, Values | Labels):
        return len(tensor.source.inputs.features) + tensor.source.n_outputs + models.size(tensor.source) // 16
    return int(tensor.weights.size if isinstance(tensor, Plane) else np.size(tensor)) // 16


def _constant(tensor: Any) -> Tensor:
    array = read_tensor(tensor)
    return Unknown("a tensor that is damaged, of a rare type or in another file") if array is None else array


def _row(constant: Tensor, width: int) -> Floats | None:
    """A constant that has one number, or one for each column."""
    if not isinstance(constant, np.ndarray) or constant.dtype.kind not in "fi" or constant.ndim > 2:
        return None
    fits = constant.size == 1 or constant.shape in ((width,), (1, width))
    return np.broadcast_to(constant.ravel().astype(float), width) if fits else None


@step("Constant")
def _literal(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    return _constant(node.attributes["value"].t) if "value" in node.attributes else None


@step("Identity")
def _identity(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    return operands[0]


@step("Cast")
def _cast(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    given, harmless = operands[0], FLOAT_TYPES
    if isinstance(given, Labels):
        kind = given.source.classes.dtype.kind
        harmless = (STRING,) if kind == "U" else FLOAT_TYPES if kind == "f" else FLOAT_TYPES + INTEGER_TYPES
    return given if node.integer("to") in harmless else None


@step("Reshape")
def _reshape(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    """Only where it keeps rows and columns as they are."""
    given, shape = operands[0], operands[-1]
    if not isinstance(shape, np.ndarray) or not isinstance(given, Table | Plane | Values | Labels):
        return None
    if isinstance(given, Table):
        return given if shape.tolist() == [-1, len(given.features)] else None
    is_column = not isinstance(given, Plane) or len(given.biases) == 1
    return given if is_column and shape.tolist() in ([-1], [-1, 1]) else None


@step("Concat")
def _concatenate(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    if node.integer("axis") not in (1, -1):
        return None
    if all(isinstance(part, Table) for part in operands):
        return Table(tuple(feature for part in operands for feature in part.features))
    if all(isinstance(part, Plane) and part.features is operands[0].features for part in operands):
        weights, biases = (np.concatenate([part[i] for part in operands]) for i in (1, 2))
        return Plane(operands[0].features, weights, biases)
    return None


@step("ArrayFeatureExtractor", "Gather")
def _select(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    given, chosen = operands[0], operands[-1]
    if isinstance(given, np.ndarray) and isinstance(chosen, Labels):  # class indices become labels
        classes = chosen.source.classes
        if given.ndim == 1 and len(given) > 1 and classes.tolist() == list(range(len(given))):
            return Labels(replace(chosen.source, classes=models.distinct(given)))
    elif isinstance(given, Table) and isinstance(chosen, np.ndarray) and chosen.dtype.kind == "i":
        is_across = node.name != "Gather" or (node.integer("axis") in (1, -1) and chosen.ndim == 1)
        if is_across and ((chosen >= 0) & (chosen < len(given.features))).all():
            walk.spend(chosen.size)
            return Table(tuple(given.features[i] for i in chosen.ravel()))
    return None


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
    if (fills := _row(given, len(table.features))) is None:
        raise ValueError(f"it does not have a value for its {len(table.features)} features")
    walk.bypassed["ONNX Imputer"] = None
    pairs = zip(table.features, fills.tolist(), strict=True)
    return Table(
        tuple(feature if feature.has_fill else feature._replace(fill=fill) for feature, fill in pairs)
    )


@step("Scaler")
def _scaler(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    if not isinstance(table := operands[0], Table):
        return None
    offsets, scales = (_row(node.floats(name), len(table.features)) for name in ("offset", "scale"))
    if offsets is None or scales is None:
        raise ValueError(f"it does not have an offset and a scale for its {len(table.features)} features")
    return _scaled(walk, table, offsets, scales, standardises=True)


def _scaled(walk: Walk, table: Table, offsets: Floats, scales: Floats, standardises: bool) -> Table | None:
    """(x - offsets) * scales. What is subtracted is taken for a mean, and what then divides for a spread."""
    if not ((scales > 0).all() and np.isfinite(scales).all() and all(f.scale > 0 for f in table.features)):
        return None
    centres, spreads = standardises and offsets.any(), standardises and (scales != 1).any()
    features = [
        f.rescaled(*pair) for f, *pair in zip(table.features, offsets.tolist(), scales.tolist(), strict=True)
    ]
    features = [f._replace(mean=0.0) if centres else f for f in features]
    walk.found["ONNX scaler"] = None
    return Table(tuple(f._replace(variance=1.0) if spreads and f.mean == 0 else f for f in features))


@step("Add", "Sub", "Mul", "Div")
def _arithmetic(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    given, constant = operands[0], operands[-1]
    if isinstance(given, np.ndarray) and node.name in ("Add", "Mul"):
        given, constant = constant, given
    if not isinstance(given, Table | Plane | Values):
        return None
    width = len(given.features) if isinstance(given, Table) else len(getattr(given, "biases", [0]))
    row = _row(constant, width)
    if row is None or (node.name == "Div" and (constant.dtype.kind != "f" or not row.all())):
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
    low, high = (_row(np.array(d) if g is None else g, 1) for g, d in zip(given, defaults, strict=True))
    if not isinstance(table, Table) or low is None or high is None or not low[0] <= high[0]:
        return None
    return Table(tuple(feature.clipped(float(low[0]), float(high[0])) for feature in table.features))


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


@step("ArgMax")
def _largest(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    plane, is_plain = operands[0], node.integer("axis") in (1, -1) and not node.integer("select_last_index")
    if not is_plain or not isinstance(plane, Plane) or len(plane.biases) < 2:
        return None
    classes = np.arange(len(plane.biases))
    return Labels(models.largest_score(walk.inputs(plane.features), plane.weights, plane.biases, classes))


@step("Sign")
def _sign(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    """How skl2onnx ends a one-class model."""
    given = operands[0]
    if isinstance(given, Plane) and len(given.biases) == 1:
        given = Values(walk.regressor(given))
    return Labels(replace(given.source, scheme="one_class")) if isinstance(given, Values) else None


@step(*models.READERS)
def _model(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    if isinstance(operands[0], Plane):
        return Unknown("a MatMul that mixes the features before the model, as a PCA does")
    if not isinstance(operands[0], Table):
        return None
    source = models.READERS[node.name](node, walk.inputs(operands[0].features))
    walk.found[f"ONNX {node.name}"] = None
    if isinstance(source, str):
        return Unknown(f"a {node.name} {source}")
    return Values(source) if source.scheme == "regression" else Labels(source)
