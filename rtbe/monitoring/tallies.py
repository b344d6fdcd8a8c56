"""What a monitor counts. A tally is a count, a mean and a sum of squared gaps, along an array's last axis.

Each measure is a fixed function of the cells, so the tallies of any two workers pool exactly.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from .._runtime.types import Array, Floats
from ..inputs.schema import Inputs

PANES = 10  # in a window, as in _counter.pyx
FEWEST_KEPT = 5  # values that a tally must stand for, to go into a file
MAX_TALLIES = 500_000
WINDOWS = range(50, 10**12 + 1)
N_MEASURES = 6
# Of each column: whether a cell is a hole; its value; its logarithm, which a few wild values cannot sway;
# how far apart two successive values are; whether they differ at all; and whether a category is unknown.
HOLE, LEVEL, LOG_LEVEL, STEP, CHANGE, UNKNOWN = range(N_MEASURES)
# Of each labelled row.
ERROR, RISK = range(2)
DAMAGED = "the tallies in the file are damaged"


class Layout:
    """A pane has each measure for each column in use, then each category's share, then the risk or std."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.columns = inputs, np.flatnonzero(inputs.used)
        self.rules = [inputs.columns[column] for column in self.columns]
        self.keys = [inputs.keys[column] for column in self.columns]
        self.ends = np.cumsum([len(rule.categories) for rule in self.rules], dtype=np.intp)
        self.codes = np.array([code for rule in self.rules for code in rule.codes], float)
        self.width = width_of(inputs)
        if self.width > MAX_TALLIES:
            raise ValueError(
                f"A monitor keeps {N_MEASURES} tallies for each column and one for each category, up to the "
                f"limit of {MAX_TALLIES:,}. This model needs {self.width:,}."
            )

    def measures(self, pane: Floats) -> Floats:
        """By measure, and then by column."""
        return pane[: N_MEASURES * len(self.columns)].reshape(N_MEASURES, len(self.columns), 3)

    def categories(self, pane: Floats, column: int) -> Floats:
        stop = N_MEASURES * len(self.columns) + self.ends[column]
        return pane[stop - len(self.rules[column].categories) : stop]

    def checked(self, array: Array, *n_panes: int) -> Floats:
        """Tallies from a file, which may be damaged."""
        panes = checked(array, *n_panes, self.width)
        shares = np.array(
            [self.measures(pane)[[HOLE, CHANGE, UNKNOWN], :, 1] for pane in panes.reshape(-1, self.width, 3)]
        )
        if (abs(shares - 0.5) > 0.5 + 1e-9).any():
            raise ValueError(DAMAGED)
        return panes


def width_of(inputs: Inputs) -> int:
    return 1 + sum(N_MEASURES + len(inputs.columns[i].categories) for i in np.flatnonzero(inputs.used))


def checked(array: Array, *shape: int) -> Floats:
    if array.shape != (*shape, 3) or not np.isfinite(array).all() or (array[..., ::2] < 0).any():
        raise ValueError(DAMAGED)
    return array.astype(float)


class History(NamedTuple):
    """A counter at one moment, and the baseline that it was given, whose counts may be zero."""

    seen: int
    panes: Floats
    window: int
    given: Floats

    def latest_panes(self) -> Floats:
        """Those of the last window, the oldest first."""
        newest = max((self.seen - 1) * PANES // self.window, PANES - 1)
        numbers = np.arange(newest - PANES + 1, newest + 1)
        return np.asarray(self.panes[np.where(numbers < PANES, numbers, PANES + numbers % PANES)])

    def latest(self) -> Floats:
        return pooled(self.latest_panes())

    def baseline(self) -> Floats:
        return np.where(self.given[:, :1] > 0, self.given, pooled(self.panes[:PANES]))

    def merged(self, other: History) -> History:
        # Workers that were given one baseline must not count it twice.
        given = self.given if np.array_equal(self.given, other.given) else pooled([self.given, other.given])
        panes, seen = pooled([self.panes, other.panes]), max(self.seen, other.seen)
        if seen > self.window:  # the rings stand at different places, so they are lined up by age
            panes[PANES:], seen = pooled([self.latest_panes(), other.latest_panes()]), 2 * self.window
        return History(seen, panes, self.window, given)


def pooled(tallies: Iterable[Floats]) -> Floats:
    return reduce(_pooled_pair, tallies)


def _pooled_pair(first: Floats, second: Floats) -> Floats:
    """By the formula of Chan, Golub and LeVeque."""
    count, gap = first[..., 0] + second[..., 0], second[..., 1] - first[..., 1]
    move = gap * (second[..., 0] / np.maximum(count, 1))
    squares = first[..., 2] + second[..., 2] + gap * move * first[..., 0]
    return np.stack([count, first[..., 1] + move, squares], axis=-1)


def without_thin(tallies: Floats) -> Floats:
    """Without those that stand for so few values that these could be worked out."""
    return np.where(tallies[..., :1] >= FEWEST_KEPT, tallies, 0.0)
