"""Following an ONNX graph's nodes in order, not on numbers but on what each tensor *is*.

That is a constant, features of the user's columns, scores, or a model's value or label. Anything else is
Unknown, which is an error only if the answer depends on it. The meaning of the operators is ONNX Runtime's.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.errors import Argument, InputError
from ..._runtime.types import Floats
from ...inputs.schema import MAX_FEATURES, Feature, Inputs
from ...scorers.head import Source
from ...scorers.machine import Machine
from . import onnx_models as models
from .assembly import linear_model
from .content import Content
from .layout import Layout
from .onnx_nodes import FLOAT_TYPES, STRING, WHOLE_TYPES, Node, read_tensor

DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
# Features made in all, for any file and for each of its bytes: a few nodes can double a table each.
FREE_WORK, WORK_PER_BYTE = 50_000, 4


class Table(NamedTuple):
    features: tuple[Feature, ...]
    is_nested: bool = False  # whether it has an axis of length 1 before its columns, as after an encoder


class Truncated(NamedTuple):
    """A table of fractions that was cast to integers, which skl2onnx does before an encoder."""

    table: Table


class Plane(NamedTuple):
    """Columns of scores, linear in the features."""

    features: tuple[Feature, ...]
    weights: Floats
    biases: Floats


class Chances(NamedTuple):
    """The sigmoids of linear scores."""

    plane: Plane


class Side(NamedTuple):
    """sign * score + offset, of a two-class SVM. If it has probabilities, that of the class on that side."""

    machine: Machine
    sign: int
    offset: float = 0.0


class Sides(NamedTuple):
    features: tuple[Feature, ...]
    columns: tuple[Side, ...]


class Values(NamedTuple):
    source: Source


class Labels(NamedTuple):
    source: Source


class Unknown(NamedTuple):
    what: str


Tensor = Any  # one of the above, an array, or None for an input that is left out
Step = Callable[["Walk", Node, list[Tensor]], Tensor]
STEPS: dict[str, list[Step]] = {}


def step(*names: str) -> Callable[[Step], Step]:
    """Register what an operator gives: its first output, a list of them, or None for other operands."""

    def register(function: Step) -> Step:
        for name in names:
            STEPS.setdefault(name, []).append(function)
        return function

    return register


class Walk:
    def __init__(self, content: Content, layout: Layout, graph: Any, unused: Collection[str]) -> None:
        """The `unused` inputs are no columns of the user's rows."""
        self.content, self.allowance = content, FREE_WORK + WORK_PER_BYTE * len(content.data)
        self.types: dict[int, int] = {}  # of the columns that hold no floats
        self.found: dict[str, None] = {}
        self.bypassed: dict[str, None] = {}
        self.tensors: dict[str, Tensor] = {tensor.name: constant_of(tensor) for tensor in graph.initializer}
        given = [value for value in graph.input if value.name not in self.tensors]
        n_inputs, given = len(given), [value for value in given if value.name not in unused]
        widths = [self._width(value, layout, graph, len(given)) for value in given]
        if sum(widths) > MAX_FEATURES:
            raise content.error(f"it has more than the limit of {MAX_FEATURES:,} features")
        layout.check_width(content, sum(widths), 0, len(content.data) // 4)
        if layout.names is None and layout.scaling is None and n_inputs > 1 and set(widths) == {1}:
            layout = replace(layout, names=[str(value.name) for value in given])  # a frame's columns
        inputs = layout.exactly(sum(widths))
        self.columns, start = list(inputs.columns), 0
        self.allowance += 16 * (layout.width or 0)
        for value, width in zip(given, widths, strict=True):
            kind = value.type.tensor_type.elem_type
            table = Table(inputs.features[start : (start := start + width)])
            self.types |= {feature.column: kind for feature in table.features if kind not in FLOAT_TYPES}
            is_known = kind in (*FLOAT_TYPES, *WHOLE_TYPES, STRING)
            self.tensors[value.name] = table if is_known else Unknown("an input of a rare type")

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
            results = (function(self, node, operands) for function in STEPS[node.name])
            result = next((result for result in results if result is not None), None)
        if result is None:
            result = Unknown(f"the operator {node.name}, which rtbe cannot follow there")
        rest = (
            result if isinstance(result, Unknown) else Unknown(f"further work on the scores of {node.name}")
        )
        made = result if isinstance(result, list) else [result]
        self.tensors |= dict.fromkeys(node.outputs, rest) | dict(zip(node.outputs, made, strict=False))

    def is_text(self, feature: Feature) -> bool:
        """Whether it is a column of text that no encoder has made a number of."""
        return feature.kind != "table" and self.types.get(feature.column) == STRING

    def spend(self, work: int) -> None:
        self.allowance -= work
        if self.allowance < 0:
            raise ValueError("the graph makes far more features than it has weights for")

    def inputs(self, features: tuple[Feature, ...]) -> Inputs:
        self.spend(len(self.columns))
        if any(map(self.is_text, features)):
            raise ValueError("it takes text for numbers")
        return Inputs(tuple(self.columns), features)

    def regressor(self, plane: Plane) -> Source:
        return linear_model(self.inputs(plane.features), "regression", plane.weights, plane.biases)


def _size(tensor: Tensor) -> int:
    """In units of the work of making one Feature."""
    if isinstance(tensor, Truncated | Chances):
        return _size(tensor[0])
    if isinstance(tensor, Table):
        return len(tensor.features)
    if isinstance(tensor, Sides):
        return len(tensor.columns)
    if isinstance(tensor, Values | Labels):
        return len(tensor.source.inputs.features) + tensor.source.n_outputs + models.size(tensor.source) // 16
    return int(tensor.weights.size if isinstance(tensor, Plane) else np.size(tensor)) // 16


def constant_of(tensor: Any) -> Tensor:
    array = read_tensor(tensor)
    return Unknown("a tensor that is damaged, of a rare type or in another file") if array is None else array


def n_columns(tensor: Tensor) -> int:
    """0 for what has none to choose from."""
    if isinstance(tensor, Table | Sides):
        return len(tensor.columns if isinstance(tensor, Sides) else tensor.features)
    plane = tensor.plane if isinstance(tensor, Chances) else tensor
    return len(plane.biases) if isinstance(plane, Plane) else 0


def row_of(constant: Tensor, width: int) -> Floats | None:
    """A constant that has one number, or one for each column."""
    if not isinstance(constant, np.ndarray) or constant.dtype.kind not in "fi" or constant.ndim > 2:
        return None
    fits = constant.size == 1 or constant.shape in ((width,), (1, width))
    return np.broadcast_to(constant.ravel().astype(float), width) if fits else None
