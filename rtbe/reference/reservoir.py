"""A random sample of a fixed size, of all the rows that a model has been given."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._runtime.types import Floats, Indices

MOST_ROWS, MOST_VALUES, FEWEST_ROWS = 1 << 14, 1 << 23, 256
WITNESSES = 256  # rows that have a feature stay, however long it has been missing since


class History(NamedTuple):
    """Of a model's data."""

    n_made: int = 0  # its first so many rows are made up, and stand in for the user's
    n_learned: int = 0  # rows that were offered to it after `adapt`
    chance: float = 1.0  # that the newest of them had of staying


class Reservoir:
    """`targets` has a column for each output. A row `memory` rows old is a third as likely to stay."""

    def __init__(self, rows: Floats, targets: Floats, history: History, memory: float) -> None:
        self.rows, self.targets, self.history, self._memory = rows, targets, history, memory
        self._room = max(min(MOST_ROWS, MOST_VALUES // max(rows.shape[1], 1)), FEWEST_ROWS, len(rows))

    def add(self, rows: Floats, targets: Floats) -> None:
        n_made, n_learned, chance = self.history
        n_old, rng = len(self.rows), np.random.default_rng(n_learned)
        rows, targets = np.concatenate([self.rows, rows]), np.concatenate([self.targets, targets])
        ages = np.minimum(np.arange(len(rows))[::-1], len(rows) - n_old) / self._memory
        # A row stays if its key is below the limit.
        keys = rng.random(len(rows)) * np.exp(np.minimum(ages, 100))
        keys[n_old:] /= chance
        order = np.argsort(keys)
        limit = min(keys[order[self._room]], 1) if len(rows) > self._room else 1
        keys[order[_witnesses(rows, order)[: self._room // 2]]] = -1
        order = np.argsort(keys)[: self._room]
        stay = np.sort(order[keys[order] < limit])
        self.rows, self.targets = rows[stay], targets[stay]
        n_learned += len(rows) - n_old
        self.history = History(int(np.sum(stay < n_made)), n_learned, float(chance * limit))


def _witnesses(rows: Floats, order: Indices) -> Indices:
    """The places in that order of the first rows to have each feature."""
    present = ~np.isnan(rows)
    is_plentiful = present[order[: 4 * WITNESSES]].sum(axis=0) >= WITNESSES
    present = present[:, ~is_plentiful][order]
    is_witness = np.asarray((present & (present.cumsum(axis=0) <= WITNESSES)).any(axis=1))
    is_witness[:WITNESSES] = True
    return np.flatnonzero(is_witness)
