"""Each feature by itself: its way to normal scores and back, and the values that a draw of it may take."""

from __future__ import annotations

import numpy as np

from .._runtime.errors import Argument, InputError
from .._runtime.types import Array, Floats, Indices
from ..inputs.drawing import NORMAL, normal_quantiles
from ..inputs.schema import Inputs
from ..reference.crowds import blurred
from ..reference.picture import Reference, are_discrete

KNOTS = 16  # of each feature's warp
WARP = 0.85  # the weight of the normal scores, against the feature itself
FINEST = 1e-3  # of a feature's spread: the least that a normal score takes, which float32 can still see
# How a feature is drawn: as any number; as one of its knots; or with the rest of its one-hot block, which
# starts at a feature of the third kind, or of the fourth if a row may have none of the block on.
NUMBER, DISCRETE, ONE_HOT, AT_MOST_ONE_HOT, IN_BLOCK = range(5)


def fit(reference: Reference, inputs: Inputs, has_common_units: bool) -> tuple[dict[str, Array], Floats]:
    """The arrays of the warp, and the rows warped. Without common units each feature is standardised."""
    rows, weights = reference.rows, reference.weights
    knots, warped_knots = _knots(_shown(reference), has_common_units)
    warped = warp(rows, knots, warped_knots)
    arrays = {"knots": knots, "warped_knots": warped_knots, "kinds": _kinds(rows, blocks_of(inputs))}
    return arrays | {"cuts": _cuts(rows, weights / weights.sum(), warped, knots)}, warped


def warp(rows: Floats, knots: Floats, warped_knots: Floats) -> Floats:
    warped = np.empty(rows.shape[::-1])
    for feature, column in enumerate(rows.T):
        warped[feature] = np.interp(column, knots[feature], warped_knots[feature])
    return np.ascontiguousarray(warped.T)


def edge_slopes(knots: Floats, warped_knots: Floats) -> Floats:
    """How the warp would go on past its knots: as it does on the whole, or for a constant as others do."""
    ranges = knots[:, -1] - knots[:, 0]
    varies = ranges > 1e-200
    slopes = (warped_knots[:, -1] - warped_knots[:, 0]) / np.where(varies, ranges, 1)
    return np.where(varies, slopes, np.median(slopes[varies]) if varies.any() else 1)


def blocks_of(inputs: Inputs) -> Indices:
    """A number for each feature, which those that encode one categorical column or one document share."""
    is_encoded = np.array([feature.kind == "table" for feature in inputs.features], bool)
    is_encoded |= inputs.feature_columns >= inputs.n_given
    return np.where(is_encoded, inputs.feature_sources, -1 - np.arange(len(is_encoded)))


def runs(blocks: Indices) -> list[Indices]:
    """The features, split wherever the block changes."""
    return np.split(np.arange(len(blocks)), np.flatnonzero(np.diff(blocks)) + 1)


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """0 where the denominator is 0."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def _shown(reference: Reference) -> Floats:
    """The values that may become knots. A feature with only a few must keep them, to be drawn as one."""
    rows, is_private = reference.rows, reference.is_private
    if not is_private.any():
        return rows
    has_many = np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0) >= min(KNOTS, len(rows) // 2)
    shown, cells = rows.copy(), np.ix_(is_private, has_many)
    shown[cells] = blurred(rows[cells])
    return shown


def _knots(rows: Floats, has_common_units: bool) -> tuple[Floats, Floats]:
    """Each feature's knots and their warped values, scaled to a mean variance of about 1."""
    if abs(rows).max(initial=0) > 1e120:
        raise InputError(
            "The model holds values too large to take variances of. Pass ", Argument("strategy", "rtbe"), "."
        )
    ordered = np.sort(rows.T, axis=1)
    reach = NORMAL.inv_cdf(1 - 0.5 / len(rows))
    knots = ordered[:, [int(NORMAL.cdf(score) * len(rows)) for score in np.linspace(-reach, reach, KNOTS)]]
    middle_ranks = [
        column.searchsorted(at, "left") + column.searchsorted(at, "right")
        for column, at in zip(ordered, knots, strict=True)
    ]
    scores = _normal_scores(np.reshape(middle_ranks, knots.shape) / (2 * len(rows)))

    spreads = np.where(knots[:, -1:] > knots[:, :1], ordered.std(axis=1, keepdims=True), 0)
    varies = spreads > 0  # tiny values differ, and yet have no variance
    standard = ratio(knots - ordered.mean(axis=1, keepdims=True), spreads)
    scores[:, 1:] = scores[:, :1] + np.minimum(np.diff(scores), np.diff(standard) / FINEST).cumsum(axis=1)
    normal = ratio(scores, warp(rows, knots, scores).std(axis=0)[:, np.newaxis] * varies)
    unit = np.sqrt(np.square(spreads).sum() / max(len(spreads), 1))
    sizes = ratio(spreads, unit) if has_common_units else 1
    return knots, sizes * (WARP * normal + (1 - WARP) * standard)


def _normal_scores(shares: Floats) -> Floats:
    distinct, places = np.unique(shares, return_inverse=True)
    return np.asarray(normal_quantiles(distinct.clip(1e-9, 1 - 1e-9))[places].reshape(shares.shape))


def _kinds(rows: Floats, blocks: Indices) -> Indices:
    kinds = np.where(are_discrete(rows, min(KNOTS, len(rows) // 2)), DISCRETE, NUMBER).astype(np.intp)
    lows = rows.min(axis=0)
    is_flag = np.asarray(((rows == lows) | (rows == rows.max(axis=0))).all(axis=0))
    for block in runs(blocks):
        if len(block) > 1 and is_flag[block].all():
            n_on = (rows[:, block] > lows[block]).sum(axis=1)
            if n_on.max() == 1:
                kinds[block] = IN_BLOCK
                kinds[block[0]] = ONE_HOT if n_on.all() else AT_MOST_ONE_HOT
    return kinds


def _cuts(rows: Floats, weights: Floats, warped: Floats, knots: Floats) -> Floats:
    """The warped values at which a discrete feature's draw moves on to the next knot.

    They cut a normal distribution into the shares that the knots have among the rows.
    """
    middles = (knots[:, 1:] + knots[:, :-1]) / 2
    below = np.array([weights @ (rows < middle) for middle in middles.T]).T.round(6)
    means = weights @ warped
    return np.asarray(np.c_[means] + np.c_[np.sqrt(weights @ (warped - means) ** 2)] * _normal_scores(below))
