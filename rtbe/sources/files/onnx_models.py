"""ONNX's four operators that hold a model. Each gives a Source, or words for what it cannot read."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._runtime.types import Array, Floats
from ...inputs.schema import Inputs
from ...scorers.head import ABOVE_ZERO, MAX_CLASSES, Link, Rule, Source
from .assembly import KernelFunction, kernel_machine, linear_model, logistic
from .onnx_nodes import Node, texts

KERNELS = {"LINEAR": "linear", "POLY": "polynomial", "RBF": "rbf", "SIGMOID": "sigmoid"}


def width(node: Node) -> int:
    """How many features a model takes, for a graph that does not say; else 0."""
    if node.name not in READERS:
        return 0
    if (n_vectors := sum(node.integers("vectors_per_class")) + node.integer("n_supports")) > 0:
        return len(node.floats("support_vectors")) // n_vectors
    return len(node.floats("coefficients")) // max(len(node.floats("intercepts")), 1)


def size(source: Source) -> int:
    machine = source.machine
    return (
        machine.support_vectors.size + machine.weights.size
        if machine
        else source.n_outputs * len(source.inputs.features)
    )


def distinct(labels: Array) -> Array:
    if (
        not 2 <= len(labels) <= MAX_CLASSES
        or len(np.unique(labels)) < len(labels)
        or (labels != labels).any()
    ):
        raise ValueError(f"it needs from 2 to {MAX_CLASSES} labels that differ")
    return labels


def largest_score(
    inputs: Inputs, weights: Floats, biases: Floats, classes: Array, transform: str = ""
) -> Source:
    """A classifier with a score for each class, or of two classes for the second alone."""
    if len(classes) > 2:
        links = {"SOFTMAX": Link("temperature", (1.0,), (0.0,)), "LOGISTIC": logistic(len(classes))}
        return linear_model(inputs, "rest", weights, biases, classes, link=links.get(transform, Link()))
    if len(biases) == 1:
        weights, biases = np.concatenate([-weights, weights]), np.concatenate([-biases, biases])
    links = {"SOFTMAX": logistic(2, 2.0)}
    if not weights.sum(axis=0).any() and not biases.sum():
        links["LOGISTIC"] = logistic(2)
    return linear_model(
        *(inputs, "pairs", (weights[:1] - weights[1:]) / 2, (biases[:1] - biases[1:]) / 2, classes),
        sign=-1,
        rule=Rule("score_threshold", 1, ABOVE_ZERO),  # a tie goes to the first class
        link=links.get(transform, Link()),
    )


def _linear_classifier(node: Node, inputs: Inputs) -> Source | str:
    classes, biases, n_features = _classes(node), node.floats("intercepts"), len(inputs.features)
    if len(biases) != len(classes) and (len(biases), len(classes)) != (1, 2):
        raise ValueError(f"it has {len(biases)} intercepts for {len(classes)} classes")
    weights = node.floats("coefficients", len(biases) * n_features).reshape(len(biases), n_features)
    return largest_score(inputs, weights, biases, classes, node.word("post_transform", "NONE"))


def _linear_regressor(node: Node, inputs: Inputs) -> Source | str:
    if node.integer("targets", 1) != 1:
        return "with several targets"
    if node.word("post_transform", "NONE") != "NONE":
        return "with a post_transform"
    biases = node.floats("intercepts", 1) if len(node.floats("intercepts")) else np.zeros(1)
    return linear_model(inputs, "regression", node.floats("coefficients", len(inputs.features))[None], biases)


def _svm_classifier(node: Node, inputs: Inputs) -> Source | str:
    classes, sizes = _classes(node), node.integers("vectors_per_class")
    n_vectors, n_outputs = sum(sizes), len(classes) * (len(classes) - 1) // 2
    if not any(sizes):
        return "with no support vectors, for which ONNX Runtime has rules of its own"
    if len(sizes) != len(classes) or min(sizes) < 0:
        raise ValueError(f"vectors_per_class does not count the vectors of {len(classes)} classes")
    weights = node.floats("coefficients", (len(classes) - 1) * n_vectors).reshape(-1, n_vectors)
    inputs, vectors = _vectors(node, inputs, n_vectors)
    link = Link()
    if len(node.floats("prob_a")):
        slopes, offsets = (tuple(node.floats(name, n_outputs).tolist()) for name in ("prob_a", "prob_b"))
        link = Link("coupled", slopes, offsets)
    return kernel_machine(
        *(inputs, "pairs", _kernel(node), vectors, weights, node.floats("rho", n_outputs), classes, sizes),
        link=link,
        sign=-1 if len(classes) == 2 else 1,  # the second of ONNX Runtime's two columns, as in scikit-learn
    )


def _svm_regressor(node: Node, inputs: Inputs) -> Source | str:
    if node.word("post_transform", "NONE") != "NONE":
        return "with a post_transform"
    scheme, biases = "one_class" if node.integer("one_class") else "regression", node.floats("rho", 1)
    if (n_vectors := node.integer("n_supports")) <= 0:
        return linear_model(inputs, scheme, node.floats("coefficients", len(inputs.features))[None], biases)
    weights = node.floats("coefficients", n_vectors)[None]
    inputs, vectors = _vectors(node, inputs, n_vectors)
    return kernel_machine(inputs, scheme, _kernel(node), vectors, weights, biases)


def _classes(node: Node) -> Array:
    words = node.words("classlabels_strings")
    return distinct(texts(words) if words else np.array(node.integers("classlabels_ints"), np.int64))


def _kernel(node: Node) -> KernelFunction:
    if (name := node.word("kernel_type", "LINEAR")) not in KERNELS:
        raise ValueError(f"its kernel is {name!r}")
    gamma, coef0, degree = node.floats("kernel_params", 3) if len(node.floats("kernel_params")) else (0, 0, 0)
    if name == "POLY" and not float(degree).is_integer():
        raise ValueError(f"its degree is {degree:g}, not a whole number")
    return KernelFunction(KERNELS[name], float(gamma), int(degree) if name == "POLY" else 0, float(coef0))


def _vectors(node: Node, inputs: Inputs, n_vectors: int) -> tuple[Inputs, Floats]:
    """A Scaler may have subtracted minima, not means. Then no support vector falls below its "mean"."""
    n_features = len(inputs.features)
    vectors = node.floats("support_vectors", n_vectors * n_features).reshape(n_vectors, n_features)
    if not (vectors < np.array([feature.mean for feature in inputs.features]) - 1e-6).any():
        features = tuple(feature._replace(mean=np.nan, variance=np.nan) for feature in inputs.features)
        inputs = replace(inputs, features=features)
    return inputs, vectors


READERS: dict[str, Callable[[Node, Inputs], Source | str]] = {
    "SVMClassifier": _svm_classifier,
    "SVMRegressor": _svm_regressor,
    "LinearClassifier": _linear_classifier,
    "LinearRegressor": _linear_regressor,
}
