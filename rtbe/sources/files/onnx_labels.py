"""The operators that hold a model, and those that make labels of its scores."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..._runtime.types import Array
from ...scorers.head import Link, Rule, Source
from ...scorers.linear import Linear
from ...scorers.machine import Machine
from ..multiclass import are_alike, joined
from . import onnx_models as models
from .onnx_nodes import BOOLEAN, FLOAT_TYPES, STRING, WHOLE_TYPES, Node, fits, texts
from .onnx_walk import (
    Chances,
    Labels,
    Plane,
    Side,
    Sides,
    Table,
    Tensor,
    Unknown,
    Values,
    Walk,
    n_columns,
    row_of,
    step,
)


@step(*models.READERS)
def _model(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    if isinstance(table := operands[0], Plane):
        return Unknown("a MatMul that mixes the features before the model, as a PCA does")
    if not isinstance(table, Table):
        return None
    source = models.READERS[node.name](node, walk.inputs(table.features))
    walk.found[f"ONNX {node.name}"] = None
    if isinstance(source, str):
        return Unknown(f"a {node.name} {source}")
    if source.scheme == "regression":
        return (
            Plane(table.features, source.weights, source.biases)
            if isinstance(source, Linear)
            else Values(source)
        )
    transform, biases = node.word("post_transform", "NONE"), node.floats("intercepts")
    if isinstance(source, Machine) and source.n_classes == 2 and transform == "NONE":
        sign = -1 if source.link.kind == "default" else 1  # each class's column has the other's score
        return [Labels(source), Sides(table.features, (Side(source, sign), Side(source, -sign)))]
    if node.name == "LinearClassifier" and len(biases) > 1 and transform in ("NONE", "LOGISTIC"):
        plane = Plane(table.features, node.floats("coefficients").reshape(len(biases), -1), biases)
        return [Labels(source), plane if transform == "NONE" else Chances(plane)]
    return Labels(source)


@step("Sigmoid")
def _sigmoid(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    return Chances(operands[0]) if isinstance(operands[0], Plane) else None


@step("Sub")
def _complement(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    """One less a score, which skl2onnx makes the other class's."""
    one, given = row_of(operands[0], 1), operands[-1]
    if one is None or one[0] != 1:
        return None
    match given:
        case Plane(features, weights, biases):
            return Plane(features, -weights, 1 - biases)
        case Chances(Plane(features, weights, biases)):
            return Chances(Plane(features, -weights, -biases))
        case Sides(features, [Side(machine, sign, offset)]):
            return Sides(features, (Side(machine, -sign, 1 - offset),))
    return None


@step("Mul", "Neg")
def _negative(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    given, factor = operands[0], row_of(operands[-1] if node.name == "Mul" else np.array(-1), 1)
    if factor is None or factor[0] != -1:
        return None
    if isinstance(given, Plane):
        return Plane(given.features, -given.weights, -given.biases)
    if not isinstance(given, Sides) or any(side.machine.link.kind != "default" for side in given.columns):
        return None
    return given._replace(
        columns=tuple(Side(side.machine, -side.sign, -side.offset) for side in given.columns)
    )


@step("ArgMax")
def _largest(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    given, classes = operands[0], np.arange(n_columns(operands[0]))
    if node.integer("axis") not in (1, -1) or node.integer("select_last_index") or len(classes) < 2:
        return None
    if isinstance(given, Sides):
        return _against_the_rest(walk, given)
    plane, transform = (given.plane, "LOGISTIC") if isinstance(given, Chances) else (given, "")
    if not isinstance(plane, Plane):
        return None
    inputs = walk.inputs(plane.features)
    return Labels(models.largest_score(inputs, plane.weights, plane.biases, classes, transform))


def _against_the_rest(walk: Walk, given: Sides) -> Labels | None:
    (parts, signs, offsets), classes = zip(*given.columns, strict=True), np.arange(len(given.columns))
    first, is_likeliest = parts[0], parts[0].link.kind != "default"
    is_reversed = signs[-1] > 0  # each column is high where its SVM says "the rest"
    walk.spend(sum(map(models.size, parts)) // 16)
    if len(parts) == 2 and first is parts[1] and signs[0] != signs[1]:
        rule = Rule("likeliest" if is_likeliest else "vote")
        biases = first.biases + (0 if is_likeliest else signs[0] * (offsets[0] - offsets[1]) / 2)
        machine = replace(first, classes=classes[:: signs[0]], biases=biases, rule=rule)
    elif len(parts) > 2 and len(set(signs)) == len(set(offsets)) == 1 and are_alike(parts):
        if is_reversed and is_likeliest:
            return None
        machine = joined(parts, classes, True, Rule("likeliest" if is_likeliest else "largest"))
        if is_reversed:
            machine = replace(machine, weights=-machine.weights, biases=-machine.biases)
            scores = machine.make_scorer("float64").scores(machine.support_vectors)
            machine = replace(machine, support_classes=scores.argmax(axis=1))
    else:
        return None
    if is_reversed:
        walk.content.doubts.append(
            f"{walk.content.path} gives each row the class that its SVMs find least likely, in ONNX Runtime "
            "and so in rtbe. skl2onnx writes a OneVsRestClassifier of SVCs so, unless it has the option "
            "raw_scores=True."
        )
    return Labels(machine)


@step("Binarizer")
def _above(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    """How ML.NET ends a model of two classes."""
    given, threshold = operands[0], node.real("threshold")
    plane = given.plane if isinstance(given, Chances) else given
    if not isinstance(plane, Plane) or len(plane.biases) != 1 or not (given is plane or 0 < threshold < 1):
        return None
    least = threshold if given is plane else math.log(threshold / (1 - threshold))
    source = models.largest_score(
        walk.inputs(plane.features), plane.weights, plane.biases - least, np.arange(2)
    )
    return Labels(with_probabilities(source, [given]))


def with_probabilities(source: Source, tensors: Iterable[Tensor]) -> Source:
    """A linear model of two classes, with the sigmoid of its score if one of the tensors is that."""
    if not isinstance(source, Linear) or source.n_classes != 2 or not source.weights.any():
        return source
    weights, bias = source.sign * source.weights[0], source.sign * source.biases[0]
    for plane in (tensor.plane for tensor in tensors if isinstance(tensor, Chances)):
        if len(plane.biases) == 1 and plane.features == source.inputs.features:
            slope = float(plane.weights[0] @ weights / (weights @ weights))
            if slope > 0 and np.allclose(plane.weights[0], slope * weights, rtol=1e-9, atol=0):
                return replace(
                    source, link=Link("sigmoid", (-slope,), (float(slope * bias - plane.biases[0]),))
                )
    return source


@step("Sign")
def _sign(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    """How skl2onnx ends a one-class model."""
    given = operands[0]
    if isinstance(given, Plane) and len(given.biases) == 1:
        given = Values(walk.regressor(given))
    return Labels(replace(given.source, scheme="one_class")) if isinstance(given, Values) else None


@step("Cast")
def _cast(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    given, kind = operands[0], node.integer("to")
    if not isinstance(given, Labels) or (labels := given.source.labels) is None:
        return None
    if labels.dtype.kind == "U" or kind not in WHOLE_TYPES:
        return given if kind in ((STRING,) if labels.dtype.kind == "U" else FLOAT_TYPES) else None
    if not all(fits(label, kind) for label in labels.tolist()):
        return None
    return _relabelled(given, labels.astype(bool if kind == BOOLEAN else np.int64)) or given


@step("ArrayFeatureExtractor", "Gather", "Add", "LabelEncoder")
def _labels(walk: Walk, node: Node, operands: list[Tensor]) -> Tensor:
    """Class indices become labels."""
    match node.name, operands:
        case "ArrayFeatureExtractor" | "Gather", [np.ndarray(ndim=1) as labels, Labels(source) as given]:
            are_indices = source.classes.dtype.kind == "i" and sorted(source.classes) == list(
                range(len(labels))
            )
            return _relabelled(given, labels[source.classes]) if are_indices else None
        case "Add", [Labels(source) as given, np.ndarray(size=1) as first]:
            are_numbers = "U" not in (source.classes.dtype.kind, first.dtype.kind)
            return _relabelled(given, source.classes + first.item()) if are_numbers else None
        case "LabelEncoder", [Labels(source) as given]:
            mapping, default = node.mapping()
            names = [mapping.get(label, default) for label in source.classes.tolist()]
            return _relabelled(given, texts(names) if isinstance(default, str) else np.array(names))
    return None


def _relabelled(given: Labels, labels: Array) -> Labels | None:
    return Labels(replace(given.source, classes=models.distinct(labels))) if given.source.n_classes else None
