"""Fills the holes of rows that are to be learned from, with draws that keep their spread and correlations."""

from __future__ import annotations

import numpy as np

from .._runtime.types import Floats
from ..inputs.schema import Inputs
from ..reference.picture import Reference
from . import mixture, warp
from ._mixture import Mixture

ROUNDS = 3, 10  # the fewest and the most
EFFORT = 1 << 19  # values, over all the rounds


def imputed(reference: Reference, inputs: Inputs, is_sparse: bool = False) -> Floats:
    """By stochastic EM: fit the mixture, draw the holes from it, and repeat. Sparse rows get no mixture."""
    holes, classes = reference.holes, reference.classes
    if not holes.any():
        return reference.rows
    filled = _from_donors(reference, inputs)
    n_classes, holed = int(classes.max()) + 1, np.flatnonzero(holes.any(axis=1))
    holed = holed[np.lexsort(np.packbits(holes[holed], axis=1).T)]
    fitted_rows = mixture.affordable(reference)
    for _ in range(0 if is_sparse else np.clip(EFFORT // holes.size, *ROUNDS)):
        fitter = mixture.Fitter(reference._replace(rows=filled).only(fitted_rows), n_classes, inputs, False)
        completer = Mixture(fitter.arrays(), holes.shape[1], np.ones(n_classes))
        filled[holed] = completer.imputed(np.where(holes[holed], np.nan, filled[holed]), classes[holed])
    return filled


def _from_donors(reference: Reference, inputs: Inputs) -> Floats:
    """Each hole takes the value of a random row of its class, or of any class if none has one, or else 0."""
    rows, holes, classes = reference.rows, reference.holes, reference.classes
    filled, rng, by_class = rows.copy(), np.random.default_rng(0), np.argsort(classes, kind="stable")
    has_holes = np.asarray(holes.any(axis=0))
    for block in (block for block in warp.runs(warp.blocks_of(inputs)) if has_holes[block].any()):
        lacks = np.asarray(holes[:, block].any(axis=1))
        takers, donors = np.flatnonzero(lacks), by_class[~lacks[by_class]]
        values = np.zeros(len(block))
        if len(donors):
            low, high = (classes[donors].searchsorted(classes[takers], side) for side in ("left", "right"))
            picks = rng.integers(np.where(high > low, low, 0), np.where(high > low, high, len(donors)))
            values = rows[np.ix_(donors[picks], block)]
        cells = np.ix_(takers, block)
        filled[cells] = np.where(holes[cells], values, rows[cells])
    return filled
