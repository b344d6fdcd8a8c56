"""Fills the holes of rows that are to be learned from, with draws that keep their spread and correlations."""

from __future__ import annotations

import numpy as np

from ..._runtime.types import Flags, Floats, Indices
from ...inputs.schema import Inputs
from . import mixture
from ._completion import Mixture

ROUNDS = 3, 10  # the fewest and the most
EFFORT = 1 << 19  # values, over all the rounds
LOADING = 0.2  # completions need precision more than they need robust likelihoods
FEWEST_FILLS = 5


def imputed(rows: Floats, classes: Indices, inputs: Inputs, spare: Floats) -> Floats:
    """By stochastic EM: fit the mixture, draw the holes from it, and repeat.

    A feature that no row has is drawn from the rows of `spare`.
    """
    holes, blocks = np.isnan(rows), blocks_of(inputs)
    if not holes.any():
        return rows
    n_classes, holed = int(classes.max()) + 1, np.flatnonzero(holes.any(axis=1))
    holed = holed[np.lexsort(np.packbits(holes[holed], axis=1).T)]
    filled, is_empty = _from_donors(rows, holes, classes, blocks, spare), holes.all(axis=0)
    for _ in range(np.clip(EFFORT // rows.size, *ROUNDS)):
        fitted = mixture.fit(filled, classes, n_classes, same_units=False, loading=LOADING, blocks=blocks)
        drawn = Mixture(fitted, rows.shape[1], np.ones(n_classes)).imputed(
            np.where(is_empty, filled[holed], rows[holed]), classes[holed], holed
        )
        filled[holed] = drawn
    return filled


def blocks_of(inputs: Inputs) -> Indices:
    """A number for each feature, which those that encode one categorical column share."""
    is_encoded = [feature.kind == "table" for feature in inputs.features]
    return np.where(is_encoded, inputs.feature_columns, -1 - np.arange(len(is_encoded)))


def imputer_fills(rows: Floats, inputs: Inputs) -> Flags:
    """Where the source's imputer seems to have filled these training rows: its value is far the commonest."""
    found = np.zeros(rows.shape, bool)
    for i, feature in enumerate(inputs.features):
        if np.isnan(feature.fill) or feature.kind == "table" or inputs.learned[i] or not len(rows):
            continue
        # The source may have scaled its rows in float32.
        at_fill = abs(rows[:, i] - feature.fill) <= 1e-6 * rows[:, i].std()
        if at_fill.sum() >= FEWEST_FILLS:
            others, counts = np.unique(rows[~at_fill, i], return_counts=True)
            # A sparse feature's zeros are its median too, but they lie at its end.
            is_inside = len(others) > mixture.KNOTS and others[0] < feature.fill < others[-1]
            found[:, i] = at_fill & (is_inside and at_fill.sum() > 3 * counts.max())
    return found


def _from_donors(rows: Floats, holes: Flags, classes: Indices, blocks: Indices, spare: Floats) -> Floats:
    """Each hole takes the value of a random row of its class, or of any class if none has one."""
    filled, rng, by_class = rows.copy(), np.random.default_rng(0), np.argsort(classes, kind="stable")
    for block in np.split(np.arange(len(blocks)), np.flatnonzero(np.diff(blocks)) + 1):
        lacks = np.asarray(holes[:, block].any(axis=1))
        takers, donors = np.flatnonzero(lacks), by_class[~lacks[by_class]]
        if len(donors):
            low, high = (classes[donors].searchsorted(classes[takers], side) for side in ("left", "right"))
            picks = rng.integers(np.where(high > low, low, 0), np.where(high > low, high, len(donors)))
            values = rows[np.ix_(donors[picks], block)]
        else:
            values = spare[np.ix_(rng.integers(len(spare), size=len(takers)), block)]
        cells = np.ix_(takers, block)
        filled[cells] = np.where(holes[cells], values, rows[cells])
    return filled
