"""How odd a row looks beside ordinary ones, in the features that it has.

Oddness is its distance from the completer's nearest component, over the weight of those features. To hide the
same ones in every ordinary row would take too long, so they are ranked with as much weight hidden at random.
"""

from __future__ import annotations

import numpy as np

from .._runtime.types import Floats
from ..completion._completer import Completer
from ..inputs.schema import Inputs

MAX_ROWS, MAX_VALUES = 512, 1 << 24  # of the ordinary rows
LEVELS = 4  # of the present weight, each time that it halves
MASKS_EACH = 32  # that the ordinary rows are shared out among
LEAST_WEIGHT = 0.1  # of a feature, beside their mean: one that has been constant may yet be odd


def ordinary_count(n_features: int) -> int:
    return min(MAX_ROWS, max(MAX_VALUES // max(n_features, 1), 16))


class Novelty:
    """`ordinary` rows are complete. If the completer knows them, new ones lie `optimism` times as far."""

    def __init__(
        self, completer: Completer, ordinary: Floats, inputs: Inputs, optimism: float | None
    ) -> None:
        self._completer, self._ordinary, self._optimism = completer, ordinary, optimism
        self._indicators, self._sources = inputs.indicators, inputs.feature_sources
        weights = completer.usual_distances()
        weights = ~self._indicators * (weights + LEAST_WEIGHT * (weights.mean() if weights.any() else 1))
        self._weights = weights / max(weights.sum(), 1e-300)
        self._ranked: dict[int, Floats] = {}

    def __call__(self, features: Floats) -> Floats:
        """The share of ordinary rows that are less odd. Past the oddest of them it goes on rising, and
        reaches 1 at twice that one's distance from the typical. A row with nothing present gets 1.
        """
        weights = ~np.isnan(features) @ self._weights
        novelty, judged = np.where(weights > 0, 0.0, 1.0), np.flatnonzero(weights)
        if not len(self._ordinary):  # a model with no support vectors has nothing to compare with
            return novelty
        judged = judged[weights[judged].argsort()]  # which brings each mask's rows together
        oddness, levels = self._oddness(features[judged], False), np.rint(-LEVELS * np.log2(weights[judged]))
        for level in set(levels.tolist()):
            own, others = oddness[levels == level], self._ordinary_at(int(level))
            span = max(others[-1] - others[len(others) // 2], 0.1 * others[-1], 1e-9)
            beyond = np.clip((own - others[-1]) / span, 0, 1)
            ranks = others.searchsorted(own * (1 - 1e-9)) + beyond
            novelty[judged[levels == level]] = ranks / (len(others) + 1)
        return novelty

    def _oddness(self, features: Floats, are_known: bool) -> Floats:
        rows = np.where(self._indicators, np.nan, features)
        return np.asarray(
            np.sqrt(self._completer.distances(rows, are_known) / (~np.isnan(rows) @ self._weights))
        )

    def _ordinary_at(self, level: int) -> Floats:
        """Their oddness in ascending order, with whole columns hidden until about that level is left."""
        if level not in self._ranked:
            rng, weights = np.random.default_rng(0), np.bincount(self._sources, self._weights)
            rows = self._ordinary[rng.permutation(len(self._ordinary))]
            for some in np.array_split(rows, min(MASKS_EACH, len(rows))) if level else ():
                order = rng.permutation(np.flatnonzero(weights))
                n_kept = abs(weights[order].cumsum() - 2 ** (-level / LEVELS)).argmin() + 1
                some[:, np.isin(self._sources, order[n_kept:])] = np.nan
            self._ranked[level] = np.sort(self._oddness(rows, bool(self._optimism))) * (self._optimism or 1)
        return self._ranked[level]
