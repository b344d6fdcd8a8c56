"""The method for several outputs: one completer, which knows no classes, and one trial for them all.

Each output's answer is its plain average over the same draws, so that what holds between the outputs on
complete rows, such as a sum, holds on rows with holes too. Only a value's spread is measured.
"""

from __future__ import annotations

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Array, Floats
from ..reference.gradients import Gradients
from ..reference.pooled import Pooled
from ..scorers._decision import Decision
from ..scorers.stack import Stack
from . import measures
from .measures import Weights
from .method import LABEL_DRAWS, Fitting

HELD_VALUES = 1 << 18  # of the draws, or of their scores


class SharedFitting(Fitting):
    def __init__(self, stack: Stack, knowledge: Pooled) -> None:
        super().__init__(knowledge, Decision(stack, 1.0), np.ones(1), np.ones(1))
        self._members, self._has_classes = stack.members, stack.members[0].n_classes > 0

    def arrays_of_each(self) -> list[dict[str, Array]]:
        n_draws = self._n_draws(LABEL_DRAWS)
        common = self._whole_completer() | {"n_draws": np.array(n_draws)}
        spreads = np.zeros(len(self._members)) if self._has_classes else self._spreads(n_draws)
        return [
            common | {"drift": np.zeros(member.n_outputs), "weights": np.array([Weights(spread)] * 2, float)}
            for member, spread in zip(self._members, spreads, strict=True)
        ]

    @cached_property
    def _slopes(self) -> Floats:
        """The rows take the scores in turn, each scaled so that all count alike."""
        rows, n_outputs = self._reference.rows, self._source.n_outputs
        if self._source.is_sparse or not len(rows):
            return np.zeros(rows.shape)
        turns = np.arange(min(len(rows), n_outputs))
        readouts = 1.0 * np.equal.outer(turns, np.arange(n_outputs))
        slopes = Gradients(self._source, self._scorer, rows).of_readouts(rows[turns], readouts)
        sizes = np.linalg.norm(slopes * rows.std(axis=0), axis=1, keepdims=True)
        return np.resize(slopes / np.where(sizes > 0, sizes, 1), rows.shape)

    def _spreads(self, n_draws: int) -> Floats:
        source, scorer, moments = self._source, self._scorer, []
        if not self._folds:
            return np.ones(source.n_outputs)
        step = HELD_VALUES // (n_draws * max(scorer.n_outputs, scorer.n_features)) + 1
        for completer, rows in self._rounds({}):
            count = min(n_draws, completer.n_draws)
            for some in np.split(rows, range(step, len(rows), step)):
                draws = np.concatenate(completer.draws(some, count))
                scores = scorer.scores(scorer.snapped(draws, np.isnan(some).repeat(count, axis=0)))
                scores = scores.reshape(len(some), count, -1)
                moments.append((scores.mean(axis=1), scores.var(axis=1)))
        means, variances = map(np.concatenate, zip(*moments, strict=True))
        squares, weights = np.square(self._tried.scores - means), self._tried.weights
        return np.array([measures.spread(*own, weights) for own in zip(squares.T, variances.T, strict=True)])
