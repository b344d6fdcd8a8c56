"""A random forest's verdict on rows that it has not seen. It takes holes and categories as they are."""

from __future__ import annotations

from collections.abc import Callable
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from .._runtime.types import Array, Indices
from ..inputs.mixed import RARE, MixedTable
from ._rows import row_blocks
from ._trees import Grower

N_BINS = 64  # of a column of numbers
N_TREES = 64
MOST_FITTED = 20_000  # rows of one tree
NODE_SIZES = (32, 2)  # large nodes suit classes that overlap, and small ones the rest


class Forest(NamedTuple):
    shares: Array  # for each of NODE_SIZES, row and class: the mean vote of the trees that left the row out
    leaves: Array  # for each row and tree


def binned(table: MixedTable) -> Array:
    """A line of bytes for each column: 0 for a hole, else the category or the number's bin."""
    n_rows, width = table.numbers.shape
    bins = np.zeros((width, n_rows), np.uint8)
    for block in row_blocks(width, n_rows, entries=2**22):
        for position, cells in enumerate(table.numbers[:, block].T.copy(), block.start):
            is_hole = np.isnan(cells)
            if is_hole.all() or (position in table.text and not table.text[position].n_categories):
                continue
            codes = (
                cells - RARE if position in table.text else np.searchsorted(_edges(cells[~is_hole]), cells)
            )
            bins[position] = np.where(is_hole, 0, codes + 1)
    return bins


def _edges(values: Array) -> Array:
    """Quantiles of the values, and of the distinct ones, so that a common value does not use up the bins."""
    ranked = np.sort(values, kind="stable" if values.itemsize < 2 else None)
    distinct = ranked[np.append(True, ranked[1:] != ranked[:-1])]
    return np.union1d(*(side[np.arange(N_BINS) * len(side) // N_BINS] for side in (ranked, distinct)))


def grow_forest(
    bins: Array,
    is_category: Array,
    codes: Indices,
    order: Indices,
    random: np.random.RandomState,
    advance: Callable[[int], object],
) -> Forest:
    """Each two trees share the rows out between them, so half of the trees vote on any row."""
    n_rows, varying = len(codes), np.ptp(bins, axis=1) > 0
    bins, is_category = bins[varying], is_category[varying]
    votes = np.zeros((len(NODE_SIZES), n_rows, codes.max() + 1), np.float32)
    leaves = np.empty((N_TREES, n_rows), np.uint16)
    n_tried, seed = ceil(sqrt(len(bins))), random.randint(2**31)
    grower = Grower(
        bins, is_category.view(np.uint8), codes.astype(np.int32), np.array(NODE_SIZES), votes, n_tried, seed
    )
    is_first = np.empty(n_rows, bool)
    for pair in leaves.reshape(-1, 2, n_rows):
        order = random.permutation(order)
        # Dealt out class by class, so that every tree sees the same shares.
        is_first[order[np.argsort(codes[order].astype(np.uint16), kind="stable")]] = np.arange(n_rows) % 2
        for half, tree_leaves in zip((is_first[order], ~is_first[order]), pair, strict=True):
            is_fitted = half & (np.cumsum(half) <= MOST_FITTED)
            grower.grow(order[is_fitted], order[~is_fitted], tree_leaves)
        advance(2)
    votes /= votes.sum(axis=2, keepdims=True)
    return Forest(votes, np.ascontiguousarray(leaves.T))
