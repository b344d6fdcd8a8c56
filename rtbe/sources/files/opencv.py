"""The SVMs that OpenCV 2, 3 and 4 save."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.types import Floats, Indices
from ...inputs.schema import MAX_FEATURES, Inputs, abridged
from ...scorers.head import MAX_CLASSES, Records, Source
from ...scorers.machine import MAX_VALUES, check_size
from .assembly import NO_CLASSES, KernelFunction, kernel_machine, linear_model
from .content import Content
from .layout import Layout, is_in_proportion
from .markup import Node, read_markup

SCHEMES = {
    "C_SVC": "pairs",
    "NU_SVC": "pairs",
    "ONE_CLASS": "one_class",
    "EPS_SVR": "regression",
    "NU_SVR": "regression",
}
KERNELS = {
    "LINEAR": "linear",
    "POLY": "polynomial",
    "RBF": "rbf",
    "SIGMOID": "sigmoid",
    "CHI2": "chi_square",
    "INTER": "intersection",
}
INT32 = -(2**31), 2**31 - 1


class Output(NamedTuple):
    """One of the decision_functions."""

    indices: Indices
    weights: Floats
    bias: float


def read(content: Content, layout: Layout) -> Source:
    svm = _find_svm(read_markup(content))
    svm_type = _choice(svm["svm_type" if "svm_type" in svm else "svmType"], SCHEMES)
    scheme, kernel = SCHEMES[svm_type], _kernel(svm["kernel"])
    width = svm["var_count" if "var_count" in svm else "var_all"].count(1, MAX_FEATURES)
    vectors = _vectors(svm["support_vectors"], svm["sv_total"].count(1), width)
    classes = _classes(svm) if scheme == "pairs" else NO_CLASSES
    outputs = _outputs(svm["decision_functions"], len(classes), len(vectors))
    # The sigmoid kernel was -tanh until 2019. Only files with no format show that they are so old.
    sign = -1 if kernel.kind == "sigmoid" and "format" not in svm else 1
    inputs, biases = _inputs(svm, layout, vectors), np.array([output.bias for output in outputs])
    fields: dict[str, Any] = {"found": (f"OpenCV {svm_type}",)}
    if svm_type == "C_SVC" and "class_weights" in svm:
        fields["class_weights"] = svm["class_weights"]["data"].numbers(len(classes))

    if kernel.kind == "linear" and all(output.weights.tolist() == [1] for output in outputs):
        # The compressed form has one vector for each output. Beside it there may be the support vectors,
        # but neither their weights nor their classes.
        _check_proportion(svm, len(outputs) * width)
        if "uncompressed_support_vectors" in svm:
            total = svm["uncompressed_sv_total"].count(1)
            fields["kept"] = Records(_vectors(svm["uncompressed_support_vectors"], total, width))
        normals = vectors[[output.indices[0] for output in outputs]]
        return linear_model(inputs, scheme, normals, biases, classes, **fields)
    if svm_type in ("C_SVC", "EPS_SVR", "NU_SVR") and "C" in svm:
        fields["cost"] = svm["C"].number()
    if not len(classes):
        weights = sign * outputs[0].weights[np.newaxis]
        return kernel_machine(inputs, scheme, kernel, vectors, weights, biases, **fields)
    chosen, weights, sizes = _by_class(svm, outputs, len(classes), vectors.shape)
    return kernel_machine(
        inputs, scheme, kernel, vectors[chosen], sign * weights, biases, classes, sizes, **fields
    )


def _find_svm(root: Node) -> Node:
    """The writer chooses its name, and may keep other things beside it."""
    found = [node for node in root.walk() if "svm_type" in node or "svmType" in node]
    if len(found) > 1:
        names = abridged([node.name[:40] for node in found])
        raise root.content.error(f"it holds {len(found)} SVMs, {names}. Save each in a file of its own")
    if not found:
        names = abridged([node.name[:40] for node in root.children]) or "nothing"
        raise root.content.error(f"it holds {names}, but no SVM that OpenCV's ml module saved")
    return found[0]


def _choice(node: Node, choices: dict[str, str]) -> str:
    if node.word() not in choices:
        raise node.error(f"is {node.word()[:40]!r}, not one of {abridged(choices)}")
    return node.word()


def _kernel(node: Node) -> KernelFunction:
    kind = KERNELS[_choice(node["type"], KERNELS)]
    degree = node["degree"].number() if kind == "polynomial" else 0.0
    if not degree.is_integer():
        raise node["degree"].error(f"is {degree:g}, as trainAuto may choose it. Train with a whole number")
    return KernelFunction(
        kind,
        gamma=1.0 if kind in ("linear", "intersection") else node["gamma"].number(),
        degree=int(degree),
        coef0=node["coef0"].number() if kind in ("polynomial", "sigmoid") else 0.0,
    )


def _vectors(node: Node, total: int, width: int) -> Floats:
    if len(node.children) != total:
        raise node.error(f"has {len(node.children)} vectors, not {total}: it is truncated or damaged")
    check_size(total, width)
    with np.errstate(over="ignore"):  # infinity is refused later
        return np.array([item.numbers(width) for item in node.children], np.float32).astype(float)


def _classes(svm: Node) -> Indices:
    labels = svm["class_labels"]["data"]
    classes = labels.integers(svm["class_count"].count(2, MAX_CLASSES), *INT32)
    if len(set(classes.tolist())) < len(classes):
        raise labels.error("has a label twice")
    return classes


def _outputs(node: Node, n_classes: int, n_vectors: int) -> list[Output]:
    n_outputs = n_classes * (n_classes - 1) // 2 or 1
    if len(node.children) != n_outputs:
        raise node.error(f"has {len(node.children)} items, not {n_outputs}: it is truncated or damaged")
    outputs = []
    for item in node.children:
        count = item["sv_count"].count(0 if n_classes else n_vectors, n_vectors)
        indices = item["index"].integers(count, 0, n_vectors - 1) if n_classes else np.arange(count)
        outputs.append(Output(indices, item["alpha"].numbers(count), -item["rho"].number()))
    return outputs


def _inputs(svm: Node, layout: Layout, vectors: Floats) -> Inputs:
    """Version 2 could train on some of the columns."""
    width = vectors.shape[1]
    if "var_idx" not in svm:
        if "var_all" in svm:
            svm["var_all"].count(width, width)
        return layout.exactly(width, (np.flatnonzero(vectors.any(axis=0)) + 1).tolist())
    n_columns = svm["var_all"].count(width, MAX_FEATURES)
    layout.check_width(svm.content, n_columns, 0, vectors.size)
    chosen = svm["var_idx"]["data"].integers(width, 0, n_columns - 1)
    inputs = layout.exactly(n_columns, (chosen[vectors.any(axis=0)] + 1).tolist())
    return replace(inputs, features=tuple(inputs.features[i] for i in chosen))


def _by_class(
    svm: Node, outputs: list[Output], n_classes: int, shape: tuple[int, ...]
) -> tuple[Indices, Floats, Indices]:
    """LIBSVM's layout: which vectors in which order, their weights, and each class's count.

    The file does not give a vector's class, but its weight is positive in a pair whose first class it has.
    """
    n_vectors, width = shape
    counts = [len(output.indices) for output in outputs]
    first, second = (np.repeat(side, counts) for side in np.triu_indices(n_classes, 1))
    values = np.concatenate([output.weights for output in outputs])
    own, other = np.where(values > 0, (first, second), (second, first))
    keys, columns = np.unique(
        own * n_vectors + np.concatenate([output.indices for output in outputs]), return_inverse=True
    )
    _check_proportion(svm, (len(keys) + len(outputs)) * width + len(keys) * n_classes)
    weights = np.zeros((n_classes - 1, len(keys)))
    np.add.at(weights, (other - (other > own), columns), values)
    return keys % n_vectors, weights, np.bincount(keys // n_vectors, minlength=n_classes)


def _check_proportion(svm: Node, n_values: int) -> None:
    if n_values > MAX_VALUES or not is_in_proportion(n_values, len(svm.content.data) // 2):
        raise svm.error(f"would take {8 * n_values >> 20:,} MB, far more than it holds: it is damaged")
