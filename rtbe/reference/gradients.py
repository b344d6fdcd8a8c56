"""How a source's scores depend on each feature."""

from __future__ import annotations

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Floats, Indices
from ..inputs.drawing import row_count
from ..scorers._scorer import Scorer
from ..scorers.head import Source
from .left_out import OFF_MARGIN

SWAPPED = 0.3  # the share of a probe's columns that it takes from another row
RIDGE = 1e-3  # beside a feature's own variance among the probes
STEEPEST = 1e90  # so that squares stay finite


class Gradients:
    """A source's own, where it has them. Any other is taken for the plane that fits it best near `rows`."""

    def __init__(self, source: Source, scorer: Scorer, rows: Floats) -> None:
        self._source, self._scorer, self._rows = source, scorer, rows

    def of_readouts(self, rows: Floats, readouts: Floats) -> Floats:
        """At each row, that of the sum of its scores times its own row of `readouts`."""
        source = self._source
        found = source.gradients(rows, readouts) if source.is_smooth else readouts @ self._plane
        return np.asarray(np.nan_to_num(found).clip(-STEEPEST, STEEPEST))

    def of_margins(self, rows: Floats, classes: Indices) -> Floats:
        """At each row, that of its own class's worst score; without classes, that of the one score."""
        source, found = self._source, np.zeros(rows.shape)
        if source.is_sparse or source.n_classes == 1:
            return found
        for some in source.chunks(len(rows)):
            readouts = np.ones((len(some), 1))
            if source.n_classes:
                sides = source.sides(classes[some])
                scores = np.where(sides != 0, sides * self._scorer.scores(rows[some]), np.inf)
                # A support vector may lie on several margins, and rounding must not choose among them.
                worst = (scores <= scores.min(axis=1, keepdims=True) + OFF_MARGIN).argmax(axis=1)
                readouts = 1.0 * sides * (np.c_[worst] == np.arange(source.n_outputs))
            found[some] = self.of_readouts(rows[some], readouts)
        return found

    @cached_property
    def _plane(self) -> Floats:
        """By ridge regression of the change in the scores on that in the features, as columns swap."""
        rows, inputs, rng = self._rows, self._source.inputs, np.random.default_rng(0)
        count = row_count(max(rows.shape[1], self._source.n_outputs))
        starts, donors = rows[rng.integers(len(rows), size=(2, count))]
        is_swapped = rng.random((count, len(inputs.columns))) < SWAPPED
        probes = np.where(is_swapped[:, inputs.feature_columns], donors, starts)
        changes = np.nan_to_num(self._scorer.scores(probes) - self._scorer.scores(starts))
        lengths = np.linalg.norm(probes - starts, axis=0)
        lengths[lengths == 0] = np.inf
        steps = (probes - starts) / lengths
        if count < len(lengths):
            weights = steps.T @ np.linalg.solve(steps @ steps.T + np.eye(count), changes)
        else:
            weights = np.linalg.solve(steps.T @ steps + RIDGE * np.eye(len(lengths)), steps.T @ changes)
        return np.asarray((weights / np.c_[lengths]).T)
