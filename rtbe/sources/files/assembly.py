"""The arrays that a reader finds -> Source."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.types import Array, Floats
from ...inputs.schema import Inputs
from ...scorers.head import Link, Rule, Source
from ...scorers.linear import Linear
from ...scorers.machine import Machine, pair_outputs
from ...scorers.sparse import SparseRows, make_machine
from ...scorers.trees import Trees

NO_CLASSES = np.empty(0, np.int64)


class KernelFunction(NamedTuple):
    kind: str
    gamma: float = 0.0
    degree: int = 0
    coef0: float = 0.0


def kernel_machine(
    inputs: Inputs,
    scheme: str,
    kernel: KernelFunction,
    vectors: Floats | SparseRows,
    weights: Floats,
    biases: Sequence[float] | Floats,
    classes: Array = NO_CLASSES,
    class_sizes: Sequence[int] | Array = (),
    **fields: Any,
) -> Source:
    """From LIBSVM's layout: the vectors class by class, each with a weight against every other class."""
    if kernel.kind == "linear" and weights.shape == (1, 1):
        # The sum of the support vectors, as SVMrank and SVMperf write it. It is no row of the training set.
        normal = weights * (vectors.dense() if isinstance(vectors, SparseRows) else vectors)
        kept = {name: value for name, value in fields.items() if name not in ("cost", "n_training_rows")}
        return linear_model(inputs, scheme, normal, np.array(biases, float), classes, **kept)
    sizes = np.array(class_sizes if len(classes) else [weights.shape[1]], np.intp)
    # Few files keep C, but it is what the largest weight usually has reached.
    defaults = {"class_weights": np.ones(len(classes)), "cost": float(abs(weights).max(initial=0))}
    return make_machine(
        inputs=inputs,
        scheme=scheme,
        kernel=kernel.kind,
        degree=kernel.degree if kernel.kind == "polynomial" else 0,
        coef0=kernel.coef0 if kernel.kind in ("polynomial", "sigmoid") else 0.0,
        support_vectors=vectors,
        weights=weights,
        biases=np.array(biases, float),
        segment_sizes=sizes,
        segment_outputs=pair_outputs(len(classes)) if len(classes) else np.zeros((1, 1), np.intp),
        segment_gammas=np.full(len(sizes), 0.0 if kernel.kind == "linear" else kernel.gamma),
        classes=classes,
        support_classes=np.repeat(np.arange(len(sizes)), sizes),
        **(defaults | fields),
    )


def linear_model(
    inputs: Inputs, scheme: str, weights: Floats, biases: Floats, classes: Array = NO_CLASSES, **fields: Any
) -> Source:
    """`weights` has a row for each output."""
    if len(classes) == 1:  # its answer is a constant, so it needs no rows to complete others from
        vectors = np.zeros((0, len(inputs.features)))
        return kernel_machine(
            inputs, "pairs", KernelFunction("linear"), vectors, np.zeros((0, 0)), [], classes, [0]
        )
    defaults: dict[str, Any] = {
        "class_weights": np.ones(len(classes)),
        "rule": Rule("largest" if scheme == "rest" else "vote"),
    }
    weights = np.ascontiguousarray(weights, float)
    return Linear(
        inputs=inputs, scheme=scheme, classes=classes, weights=weights, biases=biases, **(defaults | fields)
    )


def logistic(n_classes: int, slope: float = 1.0) -> Link:
    """A sigmoid of each column of decision_function, normalised. Of two classes, the second has it."""
    n_columns = 1 if n_classes == 2 else n_classes
    return Link("sigmoid", (-slope,) * n_columns, (0.0,) * n_columns)


def rescaled(source: Source, scale: float, shift: float) -> Source:
    """The model whose score is this one's times `scale`, plus `shift`."""
    if isinstance(source, Trees):
        return source.rescaled(scale, shift)
    assert isinstance(source, Machine | Linear)
    weights, biases = source.weights * scale, source.biases * scale + shift
    if isinstance(source, Machine):
        return replace(source, weights=weights, biases=biases, cost=source.cost * abs(scale))
    return replace(source, weights=weights, biases=biases)
