"""The forest similarity: two rows are similar if both look like their class, and trees put them together.

K(x, y) = min(claim(x), claim(y)) * together(x, y). A claim is the blended classifiers' probability that the
row is of the class. `together` counts the trees in which the two share a leaf, as a share of the most that
either shares with another row of the class. Trees split only on columns that tell the classes apart.
"""

from __future__ import annotations

import numpy as np

from .._runtime.types import Array, Floats, Indices
from ._calibration import PREVALENCE
from ._moments import ForestMatrix
from ._rows import row_blocks
from ._trees import count_shared


def leaf_similarity(leaves: Array, probabilities: Floats, rows: Indices, size: int) -> tuple[Floats, Floats]:
    """The matrix of the first `size` of a class's `rows`, and each row's connectivity to those."""
    share = len(rows) / len(leaves)
    inside = probabilities[rows] * PREVALENCE / share
    claims = inside / (inside + (1 - probabilities[rows]).clip(0) * (1 - PREVALENCE) / (1 - share))
    leaves = leaves[rows]
    shared = count_shared(leaves[:size], leaves[:size])
    np.fill_diagonal(shared, 0)
    most = shared.max(axis=1, initial=1)

    def similarities(block: slice, shared: Array) -> Floats:
        shared /= np.minimum(shared.max(axis=1, initial=1)[:, None], most)
        found: Floats = np.minimum(claims[block, None], claims[:size]) * np.minimum(shared, 1, out=shared)
        return found

    matrix, connectivity = similarities(slice(size), shared), np.empty(len(rows))
    connectivity[:size] = matrix.max(axis=1)
    np.fill_diagonal(matrix, 1)
    for block in row_blocks(len(rows) - size, size):
        rest = slice(size + block.start, size + block.stop)
        connectivity[rest] = similarities(rest, count_shared(leaves[rest], leaves[:size])).max(axis=1)
    return matrix.view(ForestMatrix), connectivity
