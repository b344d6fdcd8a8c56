"""Sets and intervals that cover the truth under each mask.

It is the exact method of Zaffran, Dieuleveut, Josse and Romano, "Conformal Prediction with Missing Values".
Held-out rows whose own holes all lie within a mask, once given that mask, are exchangeable with a new row
that has it. Where too few do, the mask grows until enough fit, and the new row loses those columns too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._core import Engine
from .._runtime.types import Array, Flags, Floats, Indices
from ..inputs.schema import Inputs
from . import calibration
from .held_out import HeldOut, by_mask, labels_and_probabilities, leaders, values

ENOUGH_ROWS = 50  # with fewer, a quantile is too coarse; a tenth of the held-out rows will do too
SPARE_ONE_IN, FEWEST_TO_SPARE = 3, 300
ROUNDING = 1e-9  # a row alone and in a batch differ by less, besides a strategy's tolerance for holes


class Scores(NamedTuple):
    """How far the held-out rows' truths are from their answers under a mask, which may have grown."""

    holes: Flags  # over the leaders
    misfits: Floats  # ascending
    classes: Indices
    correction: Floats | None = None


def rows_needed(coverage: float) -> int:
    return math.ceil(coverage / (1 - coverage) - 1e-9)


def quantile(misfits: Floats, coverage: float) -> float:
    """A fresh row's misfit is at most the k-th of n with probability k / (n + 1) or more."""
    rank = max(math.ceil(coverage * (len(misfits) + 1) - 1e-9), 1)
    return float(misfits[rank - 1]) if rank <= len(misfits) else math.inf


def demands(coverage: float, by_class: bool, n_rows: int) -> tuple[int, int]:
    """The fewest held-out rows that must fit a mask, and the fewest of each class."""
    needed = rows_needed(coverage)
    return max(needed, min(ENOUGH_ROWS, n_rows // 10)), needed * by_class


class Conformal:
    """`find` is that of Scoring, or of what stands in for it."""

    def __init__(
        self, engine: Engine, inputs: Inputs, class_counts: Indices, find: Callable[[bytes, int, int], Scores]
    ) -> None:
        self._engine, self._inputs, self.class_counts, self._find = engine, inputs, class_counts, find
        self._leaders = leaders(inputs)

    def sets(self, numbers: Floats, coverage: float, by_class: bool) -> Flags:
        """`numbers` has NaN in every hole."""
        groups = list(self._by_mask(numbers, coverage, by_class))
        reduced = self._reduced(numbers, groups)
        labels, probabilities = labels_and_probabilities(self._engine, reduced)
        sets, slope = np.empty(probabilities.shape, bool), self._engine.strategy.decision.slope
        for scores, rows in groups:
            limits = [
                quantile(scores.misfits[scores.classes == label] if by_class else scores.misfits, coverage)
                for label in range(len(self.class_counts) if by_class else 1)
            ]
            misfits = _misfits(labels[rows], probabilities[rows], scores.correction)
            sets[rows] = misfits <= np.multiply(limits, 1 - ROUNDING - slope * self._tolerance(scores))
        if len(changed := np.flatnonzero((np.isnan(reduced) != np.isnan(numbers)).any(axis=1))):
            sets[changed, labels_and_probabilities(self._engine, numbers[changed])[0]] = True
        return sets

    def intervals(self, numbers: Floats, coverage: float) -> Floats:
        groups, reach = list(self._by_mask(numbers, coverage, False)), np.empty(len(numbers))
        for scores, rows in groups:
            reach[rows] = quantile(scores.misfits, coverage) + self._tolerance(scores)
        centres = values(self._engine, self._reduced(numbers, groups))
        reach += ROUNDING * (reach + abs(centres))
        return np.column_stack([centres - reach, centres + reach])

    def _tolerance(self, scores: Scores) -> float:
        """A row that ties with a held-out one must be covered as that one is."""
        return 2 * self._engine.strategy.tolerance if scores.holes.any() else 0.0

    def _by_mask(self, numbers: Floats, coverage: float, by_class: bool) -> Iterator[tuple[Scores, Indices]]:
        fewest = demands(coverage, by_class, int(self.class_counts.sum()))
        for holes, rows in by_mask(np.isnan(numbers[:, self._leaders])):
            yield self._find(holes.tobytes(), *fewest), rows

    def _reduced(self, numbers: Floats, groups: list[tuple[Scores, Indices]]) -> Floats:
        """Each row under the mask of its scores."""
        given, holes = self._inputs.given_columns, np.zeros((len(numbers), self._inputs.n_given), bool)
        for scores, rows in groups:
            holes[np.ix_(rows, given[self._leaders[scores.holes]])] = True
        return np.where(holes[:, given] & self._inputs.used, np.nan, numbers)


class Scoring:
    """The model's own correction has seen every held-out row, so it cannot be used here. Sets among several
    classes are much smaller with one, so a third of the rows are spared to fit another, if there are enough.
    """

    def __init__(
        self, engine: Engine, inputs: Inputs, rows: HeldOut, n_classes: int, cache_bytes: int
    ) -> None:
        self._engine, self._inputs, self._rows, self._n_classes = engine, inputs, rows, n_classes
        self._holes = rows.holes(inputs)
        n_rows, n_columns = self._holes.shape
        self._classes = self._rows.targets.astype(np.intp) if n_classes else np.zeros(n_rows, np.intp)
        can_spare = n_classes > 2 and n_rows >= FEWEST_TO_SPARE
        self._spare = (rows.places() % SPARE_ONE_IN == 0) & can_spare
        self.class_counts = np.bincount(self._classes, minlength=max(n_classes, 1))
        self.depends_on_by_class = can_spare or bool(self._holes.any())
        self.find = lru_cache(cache_bytes // (16 * n_rows + 2 * n_columns + 800))(self._find_scores)

    def _find_scores(self, mask: bytes, fewest: int, fewest_of_a_class: int) -> Scores:
        holes, own, correction = np.frombuffer(mask, bool), self._holes, None
        spare = self._spare & (not fewest_of_a_class and fewest <= np.sum(~self._spare))
        if fewest <= len(own):
            holes = _grown(holes, own[~spare], fewest)
        for label in np.flatnonzero(self.class_counts >= fewest_of_a_class) if fewest_of_a_class else ():
            holes = _grown(holes, own[self._classes == label], fewest_of_a_class)
        if spare.any():
            answers = self._rows.only(spare).answers(self._engine, self._inputs, holes)
            correction = calibration.fit(*answers, self._classes[spare])
        fits = ~(own & ~holes).any(axis=1) & ~spare
        rows, classes = self._rows.only(fits), self._classes[fits]
        if self._n_classes:
            misfits = _misfits(*rows.answers(self._engine, self._inputs, holes), correction)
            misfits = misfits[np.arange(len(classes)), classes]
        else:
            misfits = abs(rows.targets - rows.values(self._engine, self._inputs, holes))
        order = np.argsort(misfits)
        return Scores(holes, misfits[order], classes[order], correction)


def _misfits(labels: Indices, probabilities: Floats, correction: Floats | None) -> Array:
    """Minus each class's probability. The label fits best of all, so it is in every set."""
    misfits = -(
        probabilities if correction is None else calibration.corrected(correction, labels, probabilities)
    )
    misfits[np.arange(len(labels)), labels] = -2
    return misfits


def _grown(holes: Flags, own: Flags, fewest: int) -> Flags:
    """The mask, with columns added until that many rows have no hole outside it."""
    holes, outside = holes.copy(), (own & ~holes).astype(np.float32)
    counts = outside.sum(axis=1)
    while np.count_nonzero(counts == 0) < fewest:
        # The column that most helps the rows that nearly fit.
        column = (0.5 ** (counts - counts[counts > 0].min()).clip(0) @ outside).argmax()
        counts -= outside[:, column]
        holes[column], outside[:, column] = True, 0
    return holes
