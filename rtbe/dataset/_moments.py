"""The four measures of a similarity matrix."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._runtime.types import Array, Floats
from . import _graph
from ._rows import MAX_ROWS, MIN_POSITIVES, row_blocks

TOLERANCE = 1e-6  # covers a matrix that was computed in single precision


class Moments(NamedTuple):
    """The measures of Aghazadeh and Carlsson.

    Attributes
    ----------
    local : float
        mu_L, connectivity: the mean similarity of a point to its most similar other point.
    semi_global : float
        mu_S, lack of variation: the mean of all similarities.
    path_cost : float
        mu_G, variation: the mean cost of the cheapest path between two points.
    path_length : float
        mu_P, connected variation: the mean number of edges on that path.
    """

    local: float
    semi_global: float
    path_cost: float
    path_length: float


class ForestMoments(Moments):
    """`Moments` that are known to be those of `forest_similarity`, so that no predictor mistakes them.

    Attributes
    ----------
    local, semi_global, path_cost, path_length : float
        As in `Moments`.
    """

    __slots__ = ()


class ForestMatrix(np.ndarray[Any, Any]):
    """An array whose moments are `ForestMoments`. What is computed from it is a plain one."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)


def moments(K: Any) -> Moments:
    """The four moments of a similarity matrix.

    Parameters
    ----------
    K : array-like of shape (n, n)
        From 2 to 10,000 rows; symmetric and within [0, 1], both up to 1e-6. Any measure will do,
        but only the moments of `forest_similarity` and `similarity` are known to predict performance.

    Returns
    -------
    Moments
        Means over pairs take in all n * n of them; a point's path to itself is empty.

    Examples
    --------
    >>> from rtbe import dataset
    >>> dataset.moments([[1, 0.5], [0.5, 1]])
    Moments(local=0.5, semi_global=0.75, path_cost=0.25, path_length=0.5)
    """
    matrix = _read_similarities(K)
    costs, hops = _graph.shortest_paths(matrix)
    nearest = np.empty(len(matrix))
    for block in row_blocks(*matrix.shape):
        rows = matrix[block].copy()
        np.fill_diagonal(rows[:, block], 0)
        nearest[block] = rows.max(axis=1)
    local, semi_global = np.clip([nearest.mean(), matrix.mean()], 0, 1).tolist()
    kind = ForestMoments if isinstance(K, ForestMatrix) else Moments
    return kind(local, semi_global, float(costs.mean()), int(hops.sum(dtype=np.int64)) / hops.size)


def shortest_paths(K: Any) -> tuple[Floats, Array]:
    """The cheapest path between each two points, where an edge costs ``1 - K``.

    An edge that costs nothing is still an edge. Of equally cheap paths the one with the fewest edges
    is taken: each further edge must save 1e-9, so rounding noise in `K` changes no count.

    Parameters
    ----------
    K : array-like of shape (n, n)
        As for `moments`.

    Returns
    -------
    costs : ndarray of shape (n, n)
        The poster's D_G.
    hops : ndarray of int32, of shape (n, n)
        The number of edges, P_G.

    Examples
    --------
    >>> from rtbe import dataset
    >>> costs, hops = dataset.shortest_paths([[1, 0.75, 0], [0.75, 1, 0.75], [0, 0.75, 1]])
    >>> print(costs[0, 2], hops[0, 2])
    0.5 2
    """
    return _graph.shortest_paths(_read_similarities(K))


def _read_similarities(K: Any) -> Floats:
    if not (sparse.issparse(K) or np.ma.isMaskedArray(K)):
        K = np.asarray(K)
    if K.ndim != 2 or K.shape[0] != K.shape[1]:
        raise ValueError(
            f"K must be a square matrix of similarities, got shape {K.shape}. "
            "similarity(positives, negatives) makes one from rows of features."
        )
    if not MIN_POSITIVES <= K.shape[0] <= MAX_ROWS:
        raise ValueError(
            f"K must have {MIN_POSITIVES} to {MAX_ROWS:,} rows, got {K.shape[0]:,}. Sample a larger set."
        )
    if K.dtype.kind not in "biufO":
        raise TypeError(f"K must hold real numbers, got {K.dtype}.")
    K = K.toarray() if sparse.issparse(K) else K
    matrix: Floats = np.ascontiguousarray(np.ma.filled(K.astype(float, copy=False), np.nan))

    if not (matrix.min() >= -TOLERANCE and matrix.max() <= 1 + TOLERANCE):
        i, j = np.unravel_index(np.argmax(abs(matrix - 0.5)), matrix.shape)
        raise ValueError(f"K must be finite and within [0, 1], but K[{i}, {j}] is {matrix[i, j]}.")
    for block in row_blocks(*matrix.shape):
        gaps = abs(matrix[block, : block.stop] - matrix[: block.stop, block].T)
        if gaps.max() > TOLERANCE:
            i, j = np.argwhere(gaps > TOLERANCE)[0] + (block.start, 0)
            raise ValueError(
                f"K must be symmetric, but K[{i}, {j}] is {matrix[i, j]} and K[{j}, {i}] is {matrix[j, i]}. "
                "Pass (K + K.T) / 2 to average the two."
            )
    return matrix
