"""The user's rows, made ready to join what the source shows."""

from __future__ import annotations

import numpy as np

from .._runtime.types import Floats
from .left_out import matches
from .picture import Reference

ODD_ONE_IN = 200  # so many of a column's values, and at least one, may be wild without widening its range
WILD = 2  # a value is wild if it lies this many times the range outside it
FEWEST_ROWS = 8  # that show a range
FEWEST_VALUES = 8  # that two rows must agree in to be taken for one


def tamed(rows: Floats, known: Floats) -> Floats:
    """With a hole for each cell that is far from the other rows and the known ones, as a slip is."""
    counts = (~np.isnan(rows)).sum(axis=0)
    ordered, skipped = np.sort(rows, axis=0), np.minimum(counts // ODD_ONE_IN + 1, len(rows) - 1)
    lows, highs = np.take_along_axis(ordered, np.array([skipped, counts - 1 - skipped]).clip(0), axis=0)
    lows, highs = (np.where(counts < FEWEST_ROWS, np.nan, end) for end in (lows, highs))
    lows, highs = np.fmin.reduce(np.vstack([lows, known])), np.fmax.reduce(np.vstack([highs, known]))
    reach = np.where(highs > lows, WILD * (highs - lows), np.inf)
    return np.where((rows < lows - reach) | (rows > highs + reach), np.nan, rows)


def related(given: Reference, own: Reference) -> Reference:
    """A row of the user's that is a support vector joins its family, and has its advantage."""
    numbers, firsts = np.unique(own.families, return_index=True)
    found = matches(given.rows, own.rows[firsts])
    found[(~given.holes).sum(axis=1) < min(FEWEST_VALUES, given.rows.shape[1] - 1)] = -1
    # Its further copies are other rows, which a model trained without it would still have had.
    found[np.setdiff1d(np.arange(len(found)), np.unique(found, return_index=True)[1])] = -1
    return given._replace(
        families=np.where(found < 0, given.families + numbers[-1] + 1, numbers[found]),
        advantages=np.where(np.c_[found] < 0, 0, own.advantages[firsts[found]]),
    )
