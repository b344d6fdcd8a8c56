"""Sampling and standardising rows, and the limits on their number."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._runtime.types import Array, Floats, Indices
from ..inputs.mixed import MixedTable

MAX_ROWS = 10_000  # of any matrix that pairs rows with rows
GRAPH_ROWS = 500  # of a class, in the forest similarity's moments; their time grows with the cube
MIN_POSITIVES = 2
MIN_NEGATIVES = 3  # two are left out at a time
SPREAD_FLOOR = 0.1  # as a share of the range, so that a feature that hardly ever varies is not blown up


def row_blocks(n_rows: int, n_columns: int, *, entries: int = 2**15) -> Iterator[slice]:
    """Slices of rows with about `entries` entries each: by default, temporaries stay in the cache."""
    step = max(1, entries // max(1, n_columns))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def sample_rows(rows: Indices, most: int, random: np.random.RandomState) -> Indices:
    """All of `rows`, or `most` of them in their order."""
    return rows if len(rows) <= most else np.sort(random.choice(rows, most, replace=False))


class Standardiser:
    """Scales the features that vary, drops the rest, and fills holes with the mean.

    It is fitted on all classes together: a class's own mean in a hole would give its label away.
    """

    def __init__(self, *tables: Array, floors: Floats | float = SPREAD_FLOOR) -> None:
        def blocks() -> Iterator[Floats]:
            for table in tables:
                yield from (table[block].astype(float) for block in row_blocks(*table.shape, entries=2**18))

        low = high = np.full(tables[0].shape[1], np.nan)
        for rows in blocks():
            low, high = np.fmin(low, np.fmin.reduce(rows)), np.fmax(high, np.fmax.reduce(rows))
        # Halves, and then values in [-1, 1]: neither huge values nor large offsets lose anything.
        half_range = high / 2 - low / 2
        self._varying = np.flatnonzero(half_range > 0)
        self._middle, self._half_range = (low / 2 + high / 2)[self._varying], half_range[self._varying]

        count, total, squares = np.zeros((3, len(self._varying)))
        for rows in map(self._to_unit_range, blocks()):
            count += np.sum(~np.isnan(rows), axis=0)
            total += np.nansum(rows, axis=0)
            squares += np.nansum(rows**2, axis=0)
        self._mean = total / count
        least = 2 * np.broadcast_to(floors, low.shape)[self._varying]
        self._spread = np.sqrt(np.maximum(squares / count - self._mean**2, least**2))

    def __call__(self, rows: Array) -> Floats:
        if not len(self._varying):
            return np.zeros((len(rows), 1))
        scaled: Floats = (self._to_unit_range(rows) - self._mean) / self._spread
        scaled[np.isnan(scaled)] = 0
        return scaled

    def _to_unit_range(self, rows: Array) -> Floats:
        scaled: Floats = (rows.take(self._varying, axis=1) - self._middle) / self._half_range
        return scaled


class Features:
    """A table's rows as features: standardised numbers, then a 0 or 1 for each category.

    Two rows of different categories are then as far apart as two rows are on average in a column of
    numbers. A hole gets each category's share, which is the mean again.
    """

    def __init__(self, table: MixedTable) -> None:
        self._rows = table.numbers
        self._numeric = np.setdiff1d(np.arange(self._rows.shape[1]), list(table.text))
        self._standardise = Standardiser(self._rows[:, self._numeric] if table.text else self._rows)
        self._shares = {}
        for position, column in table.text.items():
            codes = self._rows[~np.isnan(self._rows[:, position]), position].astype(np.intp)
            self._shares[position] = np.bincount(codes[codes >= 0], minlength=column.n_categories) / len(
                codes
            )
        self.width = len(self._numeric) + sum(map(len, self._shares.values()))

    def __getitem__(self, positions: Indices) -> Floats:
        rows = self._rows[positions]
        parts = [self._standardise(rows[:, self._numeric])]
        for position, shares in self._shares.items():
            codes = rows[:, position, None]
            parts.append(np.where(np.isnan(codes), shares, codes == np.arange(len(shares))))
        return np.hstack(parts)
