"""How odd a row looks beside ordinary ones, in the features that it has.

Oddness is the Mahalanobis distance from the reference rows' mean. Their covariance is a few axes and a wide
floor, since support vectors hug a boundary, and ordinary rows leave it in directions that they never take.
"""

from __future__ import annotations

import numpy as np

from .._runtime.types import Flags, Floats
from .held_out import by_mask

MAX_ROWS, MAX_VALUES = 512, 1 << 24  # of the ordinary rows
RANK = 8
FLOOR = 0.5  # variance in every direction, as a share of the features' mean
BLOCK_VALUES = 1 << 20
SCREENING_ROWS = 24


class Novelty:
    """The covariance is that of `reference`, and `ordinary` rows are ranked against. Both are complete.

    Only the features that are `counted` matter. Without `same_units` each is first standardised.
    """

    def __init__(self, reference: Floats, ordinary: Floats, counted: Flags, same_units: bool) -> None:
        self._counted, rows = counted, _sample(reference)[:, counted]
        self._mean = rows.sum(axis=0) / max(len(rows), 1)
        spreads = np.sqrt(np.square(rows - self._mean).sum(axis=0) / max(len(rows), 1))
        if same_units:
            spreads = np.full(len(spreads), np.sqrt(np.square(spreads).sum() / max(len(spreads), 1)))
        else:  # a rare flag is not far from the rest
            spreads[np.isin(rows, (0, 1)).all(axis=0)] = 0.5
        self._spreads = np.where(spreads > 0, spreads, 1)
        standard = (rows - self._mean) / self._spreads
        _, vectors = np.linalg.eigh(standard @ standard.T)
        self._axes = standard.T @ vectors[:, -RANK:] / np.sqrt(max(len(rows), 1))
        self._ordinary = self._standard(_sample(ordinary))

    def __call__(self, features: Floats) -> Floats:
        """The share of ordinary rows that are less odd. Past the oddest of them it goes on rising, and
        reaches 1 at twice that one's distance from the typical. A row with nothing present gets 1.
        """
        rows, ordinary = self._standard(features), self._ordinary
        novelty = np.ones(len(rows))
        groups = [group for group in by_mask(np.isnan(rows)) if not group[0].all()]
        if not len(ordinary):  # a model with no support vectors has nothing to compare with
            return np.asarray(np.isnan(rows).all(axis=1), float)
        step = BLOCK_VALUES // (RANK * max(ordinary.shape)) + 1
        for first in range(0, len(groups), step):
            masks, members = zip(*groups[first : first + step], strict=True)
            ranked = np.sort(self._oddness(ordinary, ~np.array(masks)), axis=1)
            for holes, mine, others in zip(masks, members, ranked, strict=True):
                own = self._oddness(np.where(holes, 0, rows[mine]), ~holes[np.newaxis])[0]
                span = max(others[-1] - others[len(others) // 2], 0.1 * others[-1], 1e-9)
                beyond = np.clip((own - others[-1]) / span, 0, 1)
                novelty[mine] = (others.searchsorted(own * (1 - 1e-9)) + beyond) / (len(others) + 1)
        return novelty

    def is_far(self, features: Floats) -> Flags:
        """Where the novelty is 1. Most rows are soon cleared, by being less odd than one of a few others."""
        rows, few = self._standard(features), self._ordinary[:SCREENING_ROWS]
        is_far, step = (
            np.ones(len(rows), bool),
            BLOCK_VALUES // (SCREENING_ROWS * max(rows.shape[1], RANK)) + 1,
        )
        for first in range(0, len(rows), step):
            block = rows[first : first + step]
            present = ~np.isnan(block)
            own = np.where(present, block, 0)[:, np.newaxis]
            oddness = self._oddness(np.concatenate([own, np.tile(few, (len(block), 1, 1))], axis=1), present)
            is_far[first : first + step] = oddness.argmax(axis=1) == 0  # so is an empty row
        is_far[is_far] = self(features[is_far]) == 1
        return is_far

    def _standard(self, features: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(((features[:, self._counted] - self._mean) / self._spreads).clip(-1e100, 1e100))

    def _oddness(self, rows: Floats, present: Flags) -> Floats:
        """Of each row under each mask: (masks, rows). `rows` may also hold a set for each mask."""
        axes = present[:, :, np.newaxis] * self._axes
        inverses = np.linalg.inv(FLOOR * np.eye(axes.shape[2]) + axes.transpose(0, 2, 1) @ axes)
        along = rows @ axes
        squares = (np.square(rows) @ present[:, :, np.newaxis].astype(float))[..., 0]
        return np.asarray(np.maximum(squares - (along @ inverses * along).sum(axis=2), 0) ** 0.5)


def _sample(rows: Floats) -> Floats:
    count = min(MAX_ROWS, max(MAX_VALUES // max(rows.shape[1], 1), 16))
    return rows[np.random.default_rng(0).permutation(len(rows))[:count]]
