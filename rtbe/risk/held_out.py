"""Rows that the model was not trained on, which it can answer under any mask."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._core import Engine
from .._runtime.types import Flags, Floats, Indices


class HeldOut(NamedTuple):
    numbers: Floats  # in the user's columns, so that a hidden one goes the way of a user's hole
    targets: Floats  # class indices or values; NaN where none is known

    def labelled(self) -> HeldOut:
        return self.only(~np.isnan(self.targets))

    def only(self, rows: Flags) -> HeldOut:
        return HeldOut(self.numbers[rows], self.targets[rows])

    def under(self, holes: Flags) -> Floats:
        """The rows with these columns hidden too."""
        return np.where(holes, np.nan, self.numbers)


def labels_and_probabilities(engine: Engine, numbers: Floats) -> tuple[Indices, Floats]:
    """As the model gives them before it is calibrated."""
    labels, _, probabilities, _ = engine.answer(numbers, 0, bytearray(1), probabilities=True, corrected=False)
    return labels, probabilities


def values(engine: Engine, numbers: Floats) -> Floats:
    scores: Floats = engine.answer(numbers, 0, bytearray(1), decisions=True)[1]
    return scores[:, 0]


def by_mask(holes: Flags) -> Iterator[tuple[Flags, Indices]]:
    """Each distinct row of flags, with the rows that have it."""
    packed = np.packbits(holes, axis=1)
    order = np.lexsort(packed.T) if packed.size else np.arange(len(holes))
    starts = np.flatnonzero((packed[order][1:] != packed[order][:-1]).any(axis=1)) + 1
    for rows in np.split(order, starts) if len(holes) else ():
        yield holes[rows[0]], rows
