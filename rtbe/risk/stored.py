"""Biases and thresholds under some masks, which a file holds in place of the rows that they were set on.

A row under another mask loses columns until it has one of these, so a false-positive rate holds for it too.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._runtime.types import Array, Flags, Floats
from ..inputs.schema import Inputs
from ..scorers.head import Source, is_moderate


class StoredMasks(NamedTuple):
    """The smallest come first. The first hides nothing, and the last everything."""

    masks: Array  # a bit for each feature, set for a hole
    states: Floats  # those of the strategy "rtbe"; otherwise with no columns
    thresholds: Floats  # zeros without a rate

    def present(self, place: int, inputs: Inputs) -> Flags:
        """Of the features."""
        return np.asarray(
            np.unpackbits(self.masks[place], count=len(inputs.features), bitorder="little") == 0
        )

    def place(self, present: Flags) -> int:
        """That of the mask that a row with these features is answered under."""
        return int((packed(present) & ~self.masks).any(axis=1).argmin())

    def holes(self, columns: Array, inputs: Inputs) -> Flags:
        """For each mask, whether it hides each of these columns. None hides one left to the source."""
        features = np.flatnonzero(~inputs.always_present)
        watched = np.full(len(inputs.columns), -1)
        watched[inputs.feature_columns[features]] = features
        watched = watched[columns]
        return np.asarray((self.masks[:, watched >> 3] >> (watched & 7) & 1 > 0) & (watched >= 0))

    def check(self, source: Source, has_biases: bool) -> None:
        """They may come from a damaged file."""
        count, always = len(self.thresholds), source.inputs.always_present
        if not (
            count
            and self.masks.dtype == np.uint8
            and self.masks.shape == (count, -(-len(always) // 8))
            and self.states.shape == (count, 2 * source.n_outputs * has_biases)
            and self.thresholds.shape == (count,)
            and all(part.dtype == np.float64 and is_moderate(part) for part in self[1:])
            and not self.masks[0].any()
            and np.array_equal(self.masks[-1], packed(always))
            and not (self.masks & ~self.masks[-1]).any()
        ):
            raise ValueError("The stored masks do not fit the model.")


def packed(present: Flags) -> Array:
    return np.packbits(~present, bitorder="little")
