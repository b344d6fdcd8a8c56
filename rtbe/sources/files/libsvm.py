"""LIBSVM's model files, also as e1071, ThunderSVM and SVM.NET write them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...scorers.head import MAX_CLASSES, Link, Source
from .assembly import KernelFunction, kernel_machine
from .content import Content
from .layout import Layout
from .lines import Header, Line, counted, read_lines, read_vectors

SCHEMES = {
    "c_svc": "pairs",
    "nu_svc": "pairs",
    "one_class": "one_class",
    "epsilon_svr": "regression",
    "nu_svr": "regression",
}
KERNELS = ("linear", "polynomial", "poly", "rbf", "sigmoid", "precomputed")
HEADER_KEYS = {
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "label"),
    *("probA", "probB", "prob_density_marks", "nr_sv", "coef"),
}


def read(content: Content, layout: Layout) -> Source:
    lines = read_lines(content)
    header = Header(content, _without_normals(lines), "LIBSVM", HEADER_KEYS, "SV")
    svm_type, kernel = header.choice("svm_type", SCHEMES), _kernel(header)
    n_classes = header.count("nr_class", 1, MAX_CLASSES) if SCHEMES[svm_type] == "pairs" else 0
    n_weights, n_outputs = (n_classes - 1, n_classes * (n_classes - 1) // 2) if n_classes else (1, 1)
    (total,) = header.numbers("total_sv", int)
    rest = counted(lines, header.end, total, "support vectors", "total_sv is")
    weights, rows = read_vectors(rest, n_weights)
    biases = [-rho for rho in header.numbers("rho", float, n_outputs)]
    sizes = header.numbers("nr_sv", int, n_classes) if n_classes else [total]
    if min(sizes) < 0 or sum(sizes) != total:
        raise header.line("nr_sv").error(f"nr_sv does not add up to total_sv, which is {total}")
    link = Link()
    if n_classes and {"probA", "probB"} & header.lines.keys():
        slopes, offsets = (tuple(header.numbers(key, float, n_outputs)) for key in ("probA", "probB"))
        link = Link("coupled_direct", slopes, offsets)
    classes = np.array(header.labels(n_classes) if n_classes else [], np.int64)
    inputs, vectors = layout.support_vectors(
        content, rows, n_outputs if kernel.kind == "linear" else 8 * n_classes
    )
    found = (f"LIBSVM {svm_type}",)
    return kernel_machine(
        inputs, SCHEMES[svm_type], kernel, vectors, weights, biases, classes, sizes, link=link, found=found
    )


def _without_normals(lines: Iterator[Line]) -> Iterator[Line]:
    """After a line "coef", ThunderSVM sums a linear model's support vectors, which it also keeps."""
    for line in lines:
        yield line
        if line.words == ["coef"] and (after := next(lines, None)) and after.words[0][0].isalpha():
            yield after  # there were no sums


def _kernel(header: Header) -> KernelFunction:
    kind = header.choice("kernel_type", KERNELS)
    kind = "polynomial" if kind == "poly" else kind
    if kind == "precomputed":
        raise header.line("kernel_type").error(
            "a precomputed kernel keeps no features, so there are none to select. "
            "Train with a linear, polynomial, rbf or sigmoid kernel"
        )
    return KernelFunction(
        kind,
        gamma=0.0 if kind == "linear" else header.numbers("gamma", float)[0],
        degree=header.numbers("degree", int)[0] if kind == "polynomial" else 0,
        coef0=header.numbers("coef0", float)[0] if kind in ("polynomial", "sigmoid") else 0.0,
    )
