"""The masks that a calibration is fitted under, and how any other mask is placed among them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core import Engine
from .._runtime.types import Flags, Floats
from ..inputs.schema import Inputs
from .held_out import HeldOut, leaders

FEW_COLUMNS = 5  # every mask of so many is an anchor
N_RANDOM, MOST_GROUPS = 36, 16
TRIED_ROWS, TRIED_RUNS = 64, 32  # that show what a column is worth; neighbours share a trial
JITTER = 0.3  # of the log of a column's worth, so that the masks of telling ones differ
MISMATCH = 0.02  # how much it matters which columns are missing, beside the square of how much is
NEAREST = 1e-9  # the distance of a mask from itself


class Anchors(NamedTuple):
    """All are over the `leaders`."""

    masks: Flags  # true for a hole
    worth: Floats  # of each column; they add up to 1
    covers: Flags  # the stored masks, if the model answers under no others

    def weights(self, holes: Flags) -> Floats:
        """Shepard's, for each anchor. An anchor's own mask gives it them all."""
        holes = covered(holes, self.covers)
        gaps, mismatches = (1.0 * self.masks - holes) @ self.worth, (self.masks != holes) @ self.worth
        weights = (gaps**2 + MISMATCH * mismatches + NEAREST) ** -2
        return np.asarray(weights / weights.sum())


def covered(holes: Flags, covers: Flags) -> Flags:
    """The first of those that hides as much, or else the holes as they are."""
    return next(iter(covers[covers[:, holes].all(axis=1)]), holes)


def every_mask(count: int) -> Flags:
    return np.asarray(np.c_[np.arange(1 << count)] >> np.arange(count) & 1, bool)


def chosen(
    engine: Engine, rows: HeldOut, inputs: Inputs, groups: Sequence[Sequence[int]], covers: Flags
) -> Anchors:
    """Nothing, everything, each group, and in turn random columns, a run of them and the most telling."""
    own = inputs.given_columns[leaders(inputs)]
    count, rng = len(own), np.random.default_rng(0)
    if count <= FEW_COLUMNS:
        return Anchors(every_mask(count), np.ones(count) / count, covers)
    worth, places = _worth(engine, rows, inputs), np.arange(count)
    masks = [places < 0, places >= 0, *(np.isin(own, group) for group in groups[:MOST_GROUPS])]
    for turn, share in enumerate(np.linspace(0.03, 0.9, N_RANDOM)):
        orders = (
            rng.permutation(count),
            np.roll(places, rng.integers(count)),
            np.argsort(-worth * np.exp(JITTER * rng.standard_normal(count))),
        )
        masks.append(np.isin(places, orders[turn % 3][: max(round(share * count), 1)]))
    masks += list(covers[:MOST_GROUPS])
    return Anchors(np.unique([covered(mask, covers) for mask in masks], axis=0), worth, covers)


def _worth(engine: Engine, rows: HeldOut, inputs: Inputs) -> Floats:
    """Half by how far hiding a column moves the probabilities, and half alike for all."""
    some, count = rows.only(rows.places() < TRIED_ROWS), len(leaders(inputs))
    runs = np.arange(count) * min(count, TRIED_RUNS) // count
    before, *after = (some.answers(engine, inputs, runs == run)[1] for run in range(-1, runs[-1] + 1))
    moves = np.square(np.array(after) - before).mean(axis=(1, 2)).round(9)[runs] + 1e-9
    return np.asarray((moves / moves.sum() + 1 / count) / 2)
