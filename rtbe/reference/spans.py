"""How far a support vector's score would move were it left out, for each unit of its weight.

This is the span of Vapnik and Chapelle, "Bounds on Error Expectation for Support Vector Machines".
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._runtime.types import Flags, Floats, Indices
from ..scorers.calculus import kernel_matrix
from ..scorers.machine import Machine

MAX_HALVES = 8
DIAGONAL_ROWS = 64  # of the small squares from which a kernel's diagonal is read


def spans_by_blocks(machine: Machine, gamma: float, vectors: Floats, free: Flags, size: int) -> Floats:
    """`_spans`, from blocks of nearby vectors of which at most `size` are free: on the margin.

    A span within a block is too long. Each doubling of a block is taken to shorten it by the same ratio,
    which the halves of the first few blocks show.
    """
    spans, n_blocks = np.empty(len(vectors)), -(-int(free.sum()) // size)
    gains: list[Floats] = []
    for part in _neighbourhoods(vectors, free, np.arange(len(vectors)), n_blocks):
        spans[part] = _spans(machine, gamma, vectors[part], free[part])
        for half in (
            _neighbourhoods(vectors, free, part, 2) if n_blocks > 1 and len(gains) < MAX_HALVES else ()
        ):
            longer, known = _spans(machine, gamma, vectors[half], free[half]), spans[half] > 0
            gains.append(longer[known] / spans[half][known] - 1)
    found = np.concatenate([*gains, [0.0]])
    return np.asarray(spans / (1 + max(float(np.median(found)), 0)) ** np.log2(max(n_blocks, 1)))


def _neighbourhoods(rows: Floats, free: Flags, members: Indices, count: int) -> Iterator[Indices]:
    """So many blocks of nearby rows, with equal shares of the free ones."""
    if count <= 1:
        yield members
        return
    centred = rows[members] - rows[members].mean(axis=0)
    along = centred @ centred[0]
    for _ in range(3):
        along = centred @ (along / (abs(along).max() or 1) @ centred)
    members = members[np.argsort(along, kind="stable")]
    passed = np.cumsum(free[members])
    cut = np.searchsorted(passed, passed[-1] * (count // 2) // count, "right")
    yield from _neighbourhoods(rows, free, members[:cut], count // 2)
    yield from _neighbourhoods(rows, free, members[cut:], count - count // 2)


def _spans(machine: Machine, gamma: float, vectors: Floats, free: Flags) -> Floats:
    """Each vector's squared distance, in the kernel's space, from the plane through the other free ones."""
    if not free.any():
        return np.zeros(len(vectors))
    kernel = kernel_matrix(machine, gamma, vectors, vectors[free])
    parts = np.array_split(vectors, len(vectors) // DIAGONAL_ROWS + 1)
    lengths = np.concatenate([kernel_matrix(machine, gamma, part, part).diagonal().copy() for part in parts])
    # Measure from the free vectors' mean.
    means = kernel.mean(axis=1)
    lengths += means[free].mean() - 2 * means
    kernel += means[free].mean() - np.c_[means] - means[free]
    size, farthest = abs(lengths).mean(), 4 * abs(lengths).max()
    if not 1e-100 < size < np.inf:
        return np.zeros(len(vectors))
    kernel += 100 * size  # the bias is a constant feature that costs next to nothing
    try:
        inverse = np.linalg.inv(kernel[free] + 1e-6 * size * np.eye(free.sum()))
    except np.linalg.LinAlgError:  # a sigmoid is no true kernel
        return np.zeros(len(vectors))
    spans, across = np.empty(len(vectors)), kernel[~free]
    spans[free] = 1 / np.maximum(inverse.diagonal(), 1 / farthest)
    spans[~free] = lengths[~free] + 100 * size - np.einsum("ij,ij->i", across @ inverse, across)
    return np.asarray(spans.clip(0, farthest))
