"""SVMlight's model files."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..._runtime.errors import Argument, InputError
from ...inputs.schema import MAX_FEATURES
from ...scorers.head import Source
from ...scorers.machine import Machine
from ...scorers.sparse import SparseRows
from .assembly import KernelFunction, kernel_machine
from .content import Content
from .layout import Layout
from .lines import Line, counted, read_lines, read_vectors

KERNELS = ("linear", "polynomial", "rbf", "sigmoid")
# Each line has a value and then one of these comments. Programs built on SVMlight add lines of their own.
HEADER = (
    *("kernel type", "kernel parameter -d", "kernel parameter -g", "kernel parameter -s"),
    *("kernel parameter -r", "kernel parameter -u", "highest feature index", "number of training documents"),
    *("number of support vectors plus 1", "threshold b"),
)
MOST_PROBES, MOST_PROBE_VALUES = 128, 1 << 23  # for each class
MARGIN_TOLERANCE = 0.02  # SVMlight's own is 0.001 by default


def read(content: Content, layout: Layout, task: str | None) -> Source:
    lines = read_lines(content)
    kind, degree, gamma, slope, offset, _, width, n_rows, total, threshold = _header(lines)
    (number,) = kind.numbers(int, 1)
    if not 0 <= number < len(KERNELS):
        raise kind.error(f"the kernel type is {number}, which only the program that was compiled for it has")
    kernel = KernelFunction(
        KERNELS[number],
        gamma=(gamma if KERNELS[number] == "rbf" else slope).numbers(float, 1)[0],
        degree=degree.numbers(int, 1)[0],
        coef0=offset.numbers(float, 1)[0],
    )
    (stored_width,) = width.numbers(int, 1)
    if not 0 <= stored_width <= MAX_FEATURES:
        raise width.error(f"the highest feature index is outside the limits of 0 and {MAX_FEATURES:,}")
    n_vectors = total.numbers(int, 1)[0] - 1
    rest = counted(map(_bare, lines), threshold, n_vectors, "support vectors", "its header makes them")
    weights, rows = read_vectors(rest, 1, least_index=1)
    if n_vectors == 1 and layout.width == stored_width - 1:
        stored_width -= 1  # SVMrank and SVMperf count one feature more than their rows have
    is_negative = weights[0] < 0
    order, sizes = np.argsort(is_negative, kind="stable"), np.bincount(is_negative, minlength=2)
    moved = np.argsort(is_negative[rows.owners], kind="stable")
    starts = np.concatenate([[0], np.cumsum(np.diff(rows.starts)[order])])
    weights, rows = weights[:, order], SparseRows(starts, rows.indices[moved], rows.values[moved], 0)
    inputs, vectors = layout.support_vectors(content, rows, 16, stored_width)
    biases = [-threshold.numbers(float, 1)[0]]
    if task == "regression":
        return kernel_machine(inputs, task, kernel, vectors, weights, biases, found=("SVMlight regression",))
    source = kernel_machine(
        *(inputs, "pairs", kernel, vectors, weights, biases, np.array([1, -1]), sizes),
        found=("SVMlight classifier",),
        n_training_rows=n_rows.numbers(int, 1)[0],
    )
    if task is None and not (isinstance(source, Machine) and _has_a_margin(source, vectors)):
        raise InputError(
            f"{content.path} has no support vectors on a classifier's margin, and an SVMlight file does not "
            "say what its model does. Pass ",
            Argument("task", "regression"),
            " for a regression or ranking model, or ",
            Argument("task", "classification"),
            ".",
        )
    return source


def _header(lines: Iterator[Line]) -> list[Line]:
    """The value on each line after the version."""
    values = [next(lines)]
    for label, line in zip(HEADER, lines, strict=False):
        value, _, comment = " ".join(line.words).rpartition("#")
        if not comment.strip().startswith(label):
            raise line.error(f"expected a value and '# {label}': it is damaged, or not from SVMlight itself")
        values.append(line._replace(words=value.split()))
    if len(values) <= len(HEADER):
        raise values[-1].error("the file ends inside its header: it is truncated")
    return values[1:]


def _bare(line: Line) -> Line:
    """Without its comment. Version 6.20 also names each vector's kernel, of which rows have only 0."""
    words = " ".join(line.words).partition("#")[0].split()
    return line._replace(words=[word for word in words if word != "qid:0"])


def _has_a_margin(machine: Machine, vectors: SparseRows) -> bool:
    """No support vector of a classifier lies beyond its margin, and those with small weights lie on it."""
    weights = machine.weights[0]
    order, count = np.argsort(abs(weights)), min(MOST_PROBES, MOST_PROBE_VALUES // (vectors.width + 1))
    probes = np.concatenate([order[weights[order] * side > 0][:count] for side in (1, -1)])
    machine.check_scores(None, "float64")
    scores = machine.make_scorer("float64").scores(vectors.dense(probes))[:, 0]
    return bool(abs((scores * np.sign(weights[probes])).max(initial=0) - 1) <= MARGIN_TOLERANCE)
