"""Tables of reals as whole numbers of 8 or 16 bits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._runtime.types import Floats

FEWEST_LINES = 16  # a column's low and step would cost a shorter table about as much as it saves
WEIGHT_BITS = 16  # for a machine's weights, whose terms cancel each other


class Packed(NamedTuple):
    """A value is (cell + first) * step, by its column's first and step. So 0 stays 0."""

    cells: Floats
    firsts: Floats
    steps: Floats

    @property
    def values(self) -> Floats:
        return (self.cells + self.firsts) * self.steps


def packed(table: Floats, bits: int | None) -> Packed | None:
    """None for a table that stays as it is."""
    if bits is None or len(table) < FEWEST_LINES or not table.size:
        return None
    lows, highs = np.fmin.reduce(table), np.fmax.reduce(table)
    steps = np.where(highs > lows, (highs - lows) / (2**bits - 2), np.where(lows != 0, abs(lows), 1))
    firsts = np.round(lows / steps)
    return Packed((np.round(table / steps) - firsts).clip(0, 2**bits - 1), firsts, steps)


def rounded(table: Floats, bits: int | None) -> Floats:
    """The values that the header holds."""
    return found.values if (found := packed(table, bits)) else table
