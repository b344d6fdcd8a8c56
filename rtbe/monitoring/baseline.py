"""Tallies of all the rows that a model has been given, which its monitors compare with."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._runtime.types import Floats
from ..inputs._encoder import Encoder
from ..inputs.rows import Rows
from ..inputs.schema import Inputs
from ..inputs.sets import BLOCK_CELLS
from ._counter import RowCounter
from .tallies import MAX_TALLIES, WINDOWS, Layout, pooled, width_of

FADING_STEPS = 8  # in a memory's length


class Baseline:
    """`tallies` are None for a model that is too wide to watch. It has none of the risk, which changes."""

    def __init__(self, inputs: Inputs, tallies: Floats | None = None, memory: float = math.inf) -> None:
        self._inputs, self._memory, self.tallies = inputs.given, memory, None
        if width_of(inputs.given) <= MAX_TALLIES:
            self._layout, self._encoder = Layout(inputs.given), Encoder(inputs.given)
            self.tallies = (
                np.zeros((self._layout.width, 3)) if tallies is None else self._layout.checked(tallies)
            )

    def add(self, X: Any) -> Floats | None:
        """Returns the tallies so far."""
        if self.tallies is None:
            return None
        rows = X if isinstance(X, Rows) else Rows(X, self._inputs, self._encoder)
        step = int(min(BLOCK_CELLS // len(self._inputs.columns), self._memory / FADING_STEPS)) + 1
        for start in range(0, len(rows), step):
            counter, numbers = (
                RowCounter(self._layout, self._encoder, WINDOWS[-1]),
                rows.numbers(start, start + step),
            )
            counter.add_rows(numbers, np.full(len(numbers), np.nan))
            left = math.exp(-len(numbers) / self._memory)
            self.tallies = pooled([self.tallies * [left, 1, left], counter.first_pane()])
        return self.tallies
