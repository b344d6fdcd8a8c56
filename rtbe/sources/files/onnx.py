"""ONNX graphs of scalers and encoders, and then an SVM or a linear model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...scorers.head import Source
from . import onnx_categories, onnx_labels, onnx_steps  # noqa: F401  (they register their steps)
from .content import Content
from .layout import Layout
from .onnx_nodes import Node, load_graph
from .onnx_walk import Labels, Plane, Unknown, Values, Walk

MODEL_ENDINGS = ("Classifier", "Regressor", "MatMul", "Gemm")


def read(content: Content, layout: Layout) -> Source:
    graph = load_graph(content)
    nodes, outputs = list(map(Node, graph.node)), [output.name for output in graph.output]
    # ML.NET lists every column that it was given or made among the outputs, and the label too.
    modelled = _made_by_a_model(nodes)
    answers = [name for name in outputs if name in modelled] or outputs[:1]
    needed = _needed_for(answers, nodes)
    walk = Walk(content, layout, graph, _needed_for(outputs, nodes) - needed)
    for node in nodes:
        try:
            if needed.intersection(node.outputs):
                walk.follow(node)
        except ValueError as error:
            raise content.error(f"its node {node.name} is damaged: {str(error).rstrip('.')}") from None
    answer, *others = map(walk.tensors.get, answers)
    if isinstance(answer, Plane) and len(answer.biases) == 1:
        answer = Values(walk.regressor(answer))
    if not isinstance(answer, Values | Labels):
        what = answer.what if isinstance(answer, Unknown) else "no model with one label or value for a row"
        raise content.error(
            f"its answer comes from {what}. rtbe reads graphs of scalers and encoders, and then an SVM or a "
            "linear model. Adapt the estimator that it was made from"
        )
    source = onnx_labels.with_probabilities(answer.source, others)
    inputs = replace(source.inputs, columns=tuple(walk.columns))
    return replace(source, inputs=inputs, found=tuple(walk.found), bypassed=tuple(walk.bypassed))


def _made_by_a_model(nodes: Sequence[Node]) -> set[str]:
    names: set[str] = set()
    for node in nodes:
        if node.name.endswith(MODEL_ENDINGS) or names.intersection(node.inputs):
            names.update(node.outputs)
    return names


def _needed_for(outputs: Iterable[str], nodes: Sequence[Node]) -> set[str]:
    names = set(outputs)
    for node in reversed(nodes):
        if names.intersection(node.outputs):
            names.update(node.inputs)
    return names
