"""A tree model in its own columns, as each library's reader gives it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.types import Array, Flags, Floats, Indices
from ...scorers.head import require
from ...scorers.trees import MAX_NODES

CALL_IT = "rtbe can only call it, which takes a scikit-learn estimator and data"


class Nodes(NamedTuple):
    """Of one tree, or of many. Each array has an entry for each node."""

    lefts: Indices  # -1 in a leaf
    rights: Indices
    columns: Indices
    thresholds: Floats  # a row goes left if its value, as a float64, is at most this
    holes_go_left: Flags
    counts: Floats  # a column for each class, or one for all
    values: Floats  # a column for each sum that a leaf adds to
    sums: Indices  # the first of those
    sets: Array  # of objects: for a split on a category, the codes that go the way of `Forest.sets_go_left`

    def reached(self, roots: Indices) -> tuple[Nodes, Indices]:
        """Those that these roots reach, in the order of `in_order`; and the roots' places among them."""
        order, lefts, roots = in_order(roots, self.lefts, self.rights)
        return Nodes._make(part[order] for part in self)._replace(lefts=lefts, rights=lefts + 1), roots


@dataclass(frozen=True, kw_only=True)
class Forest:
    name: str
    n_columns: int
    nodes: Nodes  # a right child follows its left one
    roots: Indices
    biases: Floats
    n_classes: int = 0  # of each target, by the objective. An estimator has the last word.
    n_targets: int = 1
    ending: str = "identity"  # as in scorers/trees.py; or "softmax" or "hinge"
    scale: float = 1.0  # of the sums: what makes their mean, say
    steepness: float = 1.0  # of the sigmoid
    offset: float = 0.0
    rate: float = 0.0  # a booster's learning rate
    hessian: str = ""  # as in scorers.trees.Counts
    class_weights: tuple[float, ...] = ()
    is_single: bool = False
    has_linear_leaves: bool = False
    names: Sequence[str] | None = None
    ranges: Floats | None = None
    holed: frozenset[int] = frozenset()  # the columns that had holes in training
    takes_holes: bool = True
    marker: float = np.nan  # what it takes for a hole besides NaN
    lacks_absent: bool = False  # whether it takes for a hole what a sparse row lacks
    # For each column of categories, what its codes stand for; None if the codes themselves are given.
    categories: Mapping[int, Sequence[Any] | None] = field(default_factory=dict)
    sets_go_left: bool = True
    unseen: str = "other"  # an unseen category is one more that is in no set; or a "hole", or an "error"
    needs_pandas_categories: bool = False

    def target(self, number: int, n_classes: int | None = None) -> Forest:
        """The model of just that target, which may have fewer classes than another."""
        nodes, step = self.nodes, len(self.biases) // self.n_targets
        own = slice(number * step, number * step + (n_classes or step if step > 1 else 1))
        if nodes.values.shape[1] > 1:  # each leaf has a value for every target
            roots, nodes = self.roots, nodes._replace(values=nodes.values[:, own])
        else:
            nodes, roots = nodes.reached(self.roots[nodes.sums[self.roots] == number])
        nodes = nodes._replace(sums=np.zeros_like(nodes.sums))
        return replace(self, nodes=nodes, roots=roots, biases=self.biases[own], n_targets=1)


def joined(trees: Iterable[Nodes]) -> tuple[Nodes, Indices]:
    """All the trees' nodes in the order of `in_order`, and their roots."""
    trees = list(trees)
    sizes = np.array([len(tree.lefts) for tree in trees], np.intp)
    require(
        len(trees) and sizes.all() and sizes.sum() <= MAX_NODES,
        f"it has no trees, or over {MAX_NODES:,} nodes",
    )
    nodes, roots = Nodes(*map(np.concatenate, zip(*trees, strict=True))), np.cumsum(sizes) - sizes
    is_split, firsts, ends = nodes.lefts >= 0, roots.repeat(sizes), sizes.repeat(sizes)
    fits = (nodes.lefts < ends) & (nodes.rights >= 0) & (nodes.rights < ends)
    require(fits[is_split].all(), "its nodes do not form trees")
    lefts = np.where(is_split, nodes.lefts + firsts, -1)
    return nodes._replace(lefts=lefts, rights=nodes.rights + firsts).reached(roots)


def in_order(roots: Indices, lefts: Indices, rights: Indices) -> tuple[Indices, Indices, Indices]:
    """The nodes that the roots reach, tree by tree and level by level. Also their left children and the
    roots, by their places in that order.
    """
    levels, owners, is_met = [roots], [np.arange(len(roots))], np.zeros(len(lefts), bool)
    while len(level := levels[-1]):
        require(
            not is_met[level].any() and len(np.unique(level)) == len(level), "its nodes do not form trees"
        )
        is_met[level], is_split = True, lefts[level] >= 0
        levels.append(np.c_[lefts[level[is_split]], rights[level[is_split]]].ravel())
        owners.append(owners[-1][is_split].repeat(2))
    order = np.concatenate(levels)[np.argsort(np.concatenate(owners), kind="stable")]
    places = np.full(len(lefts) + 1, -1)  # the last is a leaf's child
    places[order] = np.arange(len(order))
    return order, places[np.maximum(lefts[order], -1)], places[roots]


def of_singles(thresholds: Array, is_strict: bool = False) -> Floats:
    """The largest float64 values that round to a float32 which is at most each threshold, or below it."""
    with np.errstate(over="ignore", invalid="ignore"):
        last = thresholds.astype(np.float32)
        passes = last < thresholds if is_strict else last <= thresholds
        last = np.where(passes, last, np.nextafter(last, np.float32(-np.inf)))
        middle = (last.astype(float) + np.nextafter(last, np.float32(np.inf))) / 2
        return np.asarray(np.where(middle.astype(np.float32) == last, middle, np.nextafter(middle, -np.inf)))


def no_sets(count: int) -> Array:
    return np.full(count, None, object)
