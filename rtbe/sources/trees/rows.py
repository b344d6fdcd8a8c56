"""Rows that reach each node as often as the training rows did, and so have their columns vary together.

The trees tell only which thresholds a value lies between, so each such interval is one *level* of a
*variable*, and has one value. A column of categories is one variable, however many features it has.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._runtime.progress import progress_bar
from ..._runtime.types import Array, Floats, Indices
from ...inputs._encoder import Encoder
from ...inputs.drawing import row_count
from ...inputs.schema import ABSENT, Inputs
from ...scorers.trees import Counts, Trees
from ._matching import Matcher
from .forest import in_order

N_ROWS = 1000
MOST_TREES = 200  # the first of a booster, which say the most
SWEEPS, TURNS = 12, 2  # in a sweep, each cell gets so many offers
HOTTEST, COLDEST = (
    1.0,
    0.1,
)  # the mean rise in the misfit that an offer may bring, in the first sweep and the last
COPIED = 0.75  # the share of the offers that are another row's level
FEWEST_WANTED = 2  # a node that fewer made rows would reach is not followed further
MOST_COUNTS = 1 << 24  # of nodes, times the classes that have their own


class Variable(NamedTuple):
    features: Indices
    values: Floats  # theirs at each level. At a hole only the flags' are not NaN.
    hole: int  # the level that is one, or -1
    thresholds: Floats | None  # None for categories


def matched_rows(trees: Trees, progress: bool = False) -> Floats:
    """Rows of features, with NaN where they have a hole that training had too."""
    counts, rng = trees.counts, np.random.default_rng(0)
    assert counts is not None
    n_rows, roots = min(N_ROWS, row_count(len(trees.inputs.features))), trees.roots[:MOST_TREES]
    weights = np.nan_to_num(counts.weights).clip(0, 1e100)
    shares = weights[roots].sum(axis=0) + 1e-100
    groups = np.searchsorted(np.cumsum(shares)[:-1] / shares.sum(), (np.arange(n_rows) + 0.5) / n_rows)
    nodes, lefts, roots, wanted = _followed(trees, weights, roots, np.bincount(groups, minlength=len(shares)))
    variables = list(_variables(trees, counts))
    splits, sets, used = _splits(trees, variables, nodes, lefts)
    sizes = np.array([len(variable.values) for variable in variables])
    levels = (rng.random((n_rows, len(variables))) * sizes).astype(np.intc)
    if len(used):
        matcher = Matcher(splits, roots, sets, np.array([variables[i].hole for i in used]), wanted)
        own, hessians = np.ascontiguousarray(levels[:, used]), np.ones((n_rows, len(roots)))
        with progress_bar(progress, SWEEPS, "sweep") as advance:
            for temperature in np.geomspace(HOTTEST, COLDEST, SWEEPS):
                levels[:, used] = own
                kin = groups
                if len(shares) == 1 and trees.n_classes:
                    kin = _drawn_classes(trees, _features(trees, variables, levels), rng)
                offers = _offers(own, sizes[used], kin, rng)
                allowances = temperature * rng.exponential(size=offers.shape)
                leaves = matcher.sweep(own, groups.astype(np.intc), hessians, offers, allowances)
                if counts.hessian:
                    hessians = _hessians(trees, counts.hessian, ~trees.children[nodes[leaves]])
                advance(1)
        levels[:, used] = own
    return rng.permutation(_features(trees, variables, levels))


def _features(trees: Trees, variables: list[Variable], levels: Array) -> Floats:
    rows = np.zeros((len(levels), len(trees.inputs.features)))
    for variable, column in zip(variables, levels.T, strict=True):
        rows[:, variable.features] = variable.values[column]
    return rows


def _drawn_classes(trees: Trees, rows: Floats, rng: np.random.Generator) -> Indices:
    logits = trees.slope * trees.margins(trees.make_scorer("float64").scores(np.nan_to_num(rows)))
    return np.asarray((logits + rng.gumbel(size=logits.shape)).argmax(axis=1))


def _followed(
    trees: Trees, weights: Floats, roots: Indices, sizes: Indices
) -> tuple[Indices, Indices, Indices, Floats]:
    """The nodes that are matched, their left children, the roots, and each group's rows wanted there."""
    totals = weights.sum(axis=1)
    owners = np.searchsorted(trees.roots, np.arange(len(totals)), "right") - 1
    is_followed = totals * sizes.sum() >= FEWEST_WANTED * totals[trees.roots][owners]
    # A hessian needs the row's own leaves.
    is_followed |= bool(trees.counts and trees.counts.hessian)
    lefts = np.where(
        is_followed & (totals[trees.roots] > 0)[owners] & (trees.children >= 0), trees.children, -1
    )
    nodes, lefts, roots = in_order(roots, lefts, lefts + 1)
    n_trees = max(np.searchsorted(roots, MOST_COUNTS // len(sizes)), 1)
    end = np.r_[roots, len(nodes)][n_trees]
    nodes, lefts, roots = nodes[:end], lefts[:end], roots[:n_trees]
    wanted = weights[nodes] / np.maximum(weights[trees.roots[owners[nodes]]], 1e-100) * sizes
    return nodes, lefts, roots, np.ascontiguousarray(np.minimum(wanted, sizes).T)


def _variables(trees: Trees, counts: Counts) -> Iterator[Variable]:
    inputs, thresholds = trees.inputs, trees.feature_thresholds()
    tables: dict[int, list[int]] = {}
    for number, (first, width, flag) in enumerate(trees.slots.tolist()):
        feature, flags = inputs.features[first], [flag] * (flag >= 0)
        if feature.kind == "table":
            tables.setdefault(feature.column, []).extend([*range(first, first + max(width, 1)), *flags])
            continue
        if feature.kind == "indicator":
            yield Variable(np.array([first]), np.c_[_flag_values(trees, first)], -1, None)
            continue
        own = thresholds[first][abs(thresholds[first]) < 1e30]
        ends = (np.nan, np.nan) if counts.ranges is None else counts.ranges[number]
        values, blank = np.c_[_between(own, *ends)], trees.blanks[number]
        if abs(blank) > ABSENT or blank == 0:  # such a hole keeps its value
            yield Variable(np.r_[first], np.r_[values, [[blank]]], len(values), own)
        elif flags:
            yield Variable(
                np.r_[first, flags], np.r_[np.c_[values, 0 * values], [[np.nan, 1]]], len(values), own
            )
        else:
            yield Variable(np.r_[first], values, -1, own)
    for position, features in tables.items():
        column = inputs.columns[position]._replace(learned=False, markers=(), strict=False, name=None)
        made = tuple(inputs.features[i]._replace(column=0) for i in features)
        keys = column.codes or [np.pi, *{key for feature in made for key, _ in feature.table}]
        keys = keys + [np.nan] * bool(inputs.indicators[features].any())
        yield Variable(np.array(features), Encoder(Inputs((column,), made)).features(np.c_[keys]), -1, None)


def _flag_values(trees: Trees, feature: int) -> Floats:
    own = trees.inputs.features[feature]
    return np.clip((np.arange(2.0) - own.shift) * own.scale, own.low, own.high)


def _between(thresholds: Floats, least: float, most: float) -> Floats:
    """A value for each level. `least` and `most` are NaN where they are not known."""
    if not len(thresholds):
        return np.nan_to_num([(least + most) / 2])
    # Without the margin that lets a float64 stand for a float32, and LightGBM's own around 0.
    marks = np.where(abs(thresholds) < 1e-30, 0, np.nextafter(thresholds, np.inf).astype(np.float32))
    if np.allclose(marks * 2, np.round(marks * 2), 0, 1e-6) and (np.diff(marks) >= 0.5).all():
        edges = np.floor(thresholds)  # whole numbers
        edges = np.r_[edges[0] - 1, edges, edges[-1] + 1]
        values = np.r_[edges[1], np.floor((edges[1:-1] + 1 + edges[2:]) / 2)]
    else:
        gaps = np.diff(thresholds) if len(thresholds) > 1 else abs(thresholds) + 1e-6
        edges = np.r_[thresholds[0] - gaps[0], thresholds, thresholds[-1] + gaps[-1]]
        values = (edges[:-1] + edges[1:]) / 2
    values = np.fmin(np.fmax(values, least), most)
    lows, highs = np.r_[-np.inf, thresholds], np.r_[thresholds, np.inf]
    return np.asarray(values.clip(np.nextafter(lows, np.inf), highs))


def _splits(
    trees: Trees, variables: list[Variable], nodes: Indices, lefts: Indices
) -> tuple[Array, Array, Indices]:
    """The nodes as a Matcher takes them, their sets, and the variables that they split on."""
    owners = np.zeros(len(trees.inputs.features), np.intp)
    for number, variable in enumerate(variables):
        owners[variable.features] = number
    tests, thresholds, places = trees.tests[nodes], trees.thresholds[nodes], np.flatnonzero(lefts >= 0)
    used, numbers = np.unique(owners[trees.slots[tests[places] // 2, 0]], return_inverse=True)
    splits = np.c_[np.zeros((len(nodes), 2)), lefts, tests % 2].astype(np.intc)
    splits[places, 0], sets, n_values = numbers, [np.empty(0, bool)], 0
    places = places[np.argsort(tests[places] // 2, kind="stable")]
    for own in np.split(places, np.flatnonzero(np.diff(tests[places] // 2)) + 1) if len(places) else ():
        first, width, _ = trees.slots[slot := tests[own[0]] // 2]
        variable = variables[owners[first]]
        if variable.thresholds is not None:
            splits[own, 1] = np.searchsorted(variable.thresholds, thresholds[own])
            continue
        start = variable.features.tolist().index(first)
        values = variable.values[:, start : start + max(width, 1)]
        is_hole = np.isnan(values[:, 0]) | ((values[:, 0] == trees.blanks[slot]) & (not width))
        if width:
            codes = np.where(is_hole, width + 1, np.c_[values > 0.5, np.ones(len(values))].argmax(axis=1))
            rights = trees.sets[np.c_[thresholds[own]].astype(np.intp) + codes] > 0
        else:
            rights = np.where(is_hole, np.c_[tests[own] % 2 > 0], values[:, 0] > np.c_[thresholds[own]])
        splits[own, 1] = ~(n_values + len(values) * np.arange(len(own)))
        sets.append(rights.ravel())
        n_values += rights.size
    return splits, np.concatenate(sets), used


def _offers(levels: Array, sizes: Indices, classes: Indices, rng: np.random.Generator) -> Array:
    """Most are from another row of the class. So where the counts say nothing, classes are clusters."""
    shape = len(levels), TURNS, len(sizes)
    order, counts = np.argsort(classes, kind="stable"), np.bincount(classes)
    firsts, counts = (part[classes, np.newaxis, np.newaxis] for part in (np.cumsum(counts) - counts, counts))
    others = levels[order[firsts + (rng.random(shape) * counts).astype(np.intp)], np.arange(len(sizes))]
    return np.where(rng.random(shape) < COPIED, others, rng.random(shape) * sizes).astype(np.intc)


def _hessians(trees: Trees, loss: str, leaves: Indices) -> Floats:
    """Each row's in the round of each tree, over the mean of all the rows'. `leaves` are the rows' own."""
    leaves = leaves.clip(0)
    sums, found = np.tile(trees.biases, (len(leaves), 1)), np.empty(leaves.shape)
    firsts, width = trees.leaf_sums[leaves[0]], trees.leaves.shape[1]
    for tree, first in enumerate(firsts):
        if not first:  # a round starts
            logits = np.c_[sums, np.zeros(len(sums))] if len(trees.biases) == 1 else sums
            shares = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
            hessians = np.exp(sums.clip(-30, 30)) if loss == "poisson" else shares * (1 - shares)
        found[:, tree] = hessians[:, first : first + width].sum(axis=1) + 1e-16
        sums[:, first : first + width] += trees.leaves[leaves[:, tree]]
    return np.asarray(found / found.mean(axis=0))
