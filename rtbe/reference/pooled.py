"""What several outputs know of the population together: all their records, and the user's rows once."""

from __future__ import annotations

from functools import reduce

import numpy as np

from .._runtime.lazy import cached_property
from ..inputs.drawing import row_count
from ..inputs.sets import Data
from ..scorers.stack import Stack
from .knowledge import Knowledge
from .picture import Imputer, Reference

SURPLUS = 4  # the outputs give so many times the rows that are wanted, since many of theirs are the same


class Pooled(Knowledge):
    """Its reference has no classes."""

    def __init__(self, stack: Stack, data: Data | None, impute: Imputer) -> None:
        super().__init__(stack, data, impute)
        # Those that keep nothing, or the very same rows, would only repeat each other.
        by_records = {id(m.kept if m.records() is m.kept else m): m for m in stack.members}
        self._members = list(by_records.values())

    @cached_property
    def has_common_units(self) -> bool:
        return all(Knowledge(member, None, self._impute).has_common_units for member in self._members)

    @cached_property
    def _own(self) -> Reference:
        each = max(SURPLUS * row_count(len(self.source.inputs.features)) // len(self._members), 1)
        parts, n_rows = [], 0
        for member in self._members:
            own = _thinned(Knowledge(member, self._data, self._impute)._own, each)
            _, firsts, families = np.unique(own.families, True, True)
            plain = Reference.of(own.rows, 0)
            weights = own.weights / len(self._members)
            parts.append(plain._replace(holes=own.holes, weights=weights, families=n_rows + firsts[families]))
            n_rows += len(own.rows)
        return _merged(reduce(Reference.joined, parts))


def _thinned(own: Reference, n_families: int) -> Reference:
    """Worth as much as before."""
    if len(numbers := np.unique(own.families)) <= n_families:
        return own
    some = own.only(np.isin(own.families, np.random.default_rng(0).permutation(numbers)[:n_families]))
    return some._replace(weights=some.weights * own.weights.sum() / some.weights.sum())


def _merged(joined: Reference) -> Reference:
    """A row that several outputs keep is one row, of one family. Each family is named by its first row."""
    seen: dict[bytes, int] = {}
    firsts = np.array([seen.setdefault(row.tobytes(), i) for i, row in enumerate(joined.rows)], np.intp)
    weights = np.bincount(firsts, joined.weights, len(firsts)).astype(float)
    merged = joined._replace(weights=weights, families=firsts[joined.families]).only(np.unique(firsts))
    return merged._replace(families=np.unique(merged.families, return_inverse=True)[1])
