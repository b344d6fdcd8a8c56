"""Rows that the model was not trained on, which it can answer under any mask of the `leaders`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._core import Engine
from .._runtime.shuffling import shuffled_places
from .._runtime.types import Flags, Floats, Indices
from ..inputs._encoder import Encoder
from ..inputs.rows import Rows
from ..inputs.schema import Inputs
from ..inputs.sets import BLOCK_CELLS, blanked, check_dense_size
from ..scorers.sparse import SparseRows


def leaders(inputs: Inputs) -> Indices:
    """The columns that the model uses. A document's first term speaks for the others."""
    used = np.flatnonzero(inputs.used)
    return np.asarray(used[np.unique(inputs.given_columns[used], return_index=True)[1]])


def widened(mask: Flags, inputs: Inputs) -> Flags:
    """From the leaders to all the columns."""
    return np.isin(inputs.given_columns, inputs.given_columns[leaders(inputs)[mask]]) & inputs.used


class HeldOut(NamedTuple):
    numbers: Floats  # in the user's columns, so that a hidden one goes the way of a user's hole
    terms: SparseRows  # of the documents among them
    targets: Floats  # class indices or values; NaN where none is known

    @classmethod
    def read(cls, X: object, inputs: Inputs, encoder: Encoder) -> HeldOut:
        """With no targets yet."""
        rows = X if isinstance(X, Rows) else Rows(X, inputs, encoder)
        if not len(rows):
            raise ValueError("The held-out set is empty: it has no rows.")
        check_dense_size(len(rows), inputs.n_given)
        starts = range(0, len(rows), step := _block_rows(inputs))
        return cls.of((blanked(rows.numbers(i, i + step), inputs, encoder, i) for i in starts), inputs)

    @classmethod
    def of(cls, blocks: Iterable[Floats], inputs: Inputs) -> HeldOut:
        """From rows that are followed by their terms, and have NaN in their holes."""
        n_given, firsts = inputs.n_given, (own := leaders(inputs))[own >= inputs.n_given]
        given, terms = [], []
        for block in blocks:
            given.append(block[:, :n_given].copy())
            given[-1][:, inputs.given_columns[firsts]] = 0 * block[:, firsts]  # NaN for a missing document
            terms.append(SparseRows.of(np.where(np.isnan(rest := block[:, n_given:]), 0, rest)))
        parts = [(np.diff(own.starts), own.indices, own.values) for own in terms]
        counts, indices, values = map(np.concatenate, zip(*parts, strict=True))
        joined = SparseRows(np.r_[0, counts.cumsum()], indices, values, terms[0].width)
        return cls(np.concatenate(given), joined, np.full(len(counts), np.nan))

    def labelled(self) -> HeldOut:
        return self.only(~np.isnan(self.targets))

    def only(self, rows: Flags) -> HeldOut:
        starts, indices, values, width = self.terms
        kept = rows.repeat(counts := np.diff(starts))
        terms = SparseRows(np.r_[0, counts[rows].cumsum()], indices[kept], values[kept], width)
        return HeldOut(self.numbers[rows], terms, self.targets[rows])

    def holes(self, inputs: Inputs) -> Flags:
        return np.isnan(self.numbers[:, inputs.given_columns[leaders(inputs)]])

    def are_complete(self, inputs: Inputs) -> Flags:
        return np.asarray(~self.holes(inputs).any(axis=1))

    def places(self) -> Indices:
        """In an order that does not depend on the one that they came in."""
        _, indices, values, width = self.terms
        digests = np.bincount(self.terms.owners, values * np.sqrt(2 + indices), len(self.numbers))
        return shuffled_places(self.numbers, *[digests] * (width > 0), self.targets)

    def whole(self, chosen: Indices, inputs: Inputs) -> Floats:
        """Those rows as the engine takes them."""
        numbers = self.numbers[chosen]
        if not self.terms.width:
            return numbers
        is_hole = np.isnan(numbers)[:, inputs.given_columns]
        return np.where(is_hole, np.nan, np.hstack([numbers, self.terms.dense(chosen)]))

    def blocks(self, inputs: Inputs, holes: Flags | None = None) -> Iterator[Floats]:
        """All the rows, with these columns hidden too."""
        hidden, count = False if holes is None else widened(holes, inputs), len(self.numbers)
        for chosen in np.split(np.arange(count), range(step := _block_rows(inputs), count, step)):
            yield np.where(hidden, np.nan, self.whole(chosen, inputs))

    def answers(self, engine: Engine, inputs: Inputs, holes: Flags | None) -> tuple[Indices, Floats]:
        """Labels and probabilities, before any calibration."""
        each = [labels_and_probabilities(engine, block) for block in self.blocks(inputs, holes)]
        return np.concatenate([labels for labels, _ in each]), np.concatenate([own for _, own in each])

    def values(self, engine: Engine, inputs: Inputs, holes: Flags | None) -> Floats:
        return np.concatenate([values(engine, block) for block in self.blocks(inputs, holes)])


def _block_rows(inputs: Inputs) -> int:
    return BLOCK_CELLS // len(inputs.columns) + 1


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
