"""How odd a row looks beside ordinary ones, in the features that it has.

Oddness is its distance from the completer's nearest component, over the weight of those features. To hide the
same ones in every ordinary row would take too long, so they are ranked with as much weight hidden at random.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from .._runtime._cache import MaskCache
from .._runtime.types import Floats, Indices
from ..completion._completer import Completer
from ..inputs._encoder import Encoder
from ..inputs.schema import Inputs
from ._novelty import Novelty

MAX_ROWS, MAX_VALUES = 512, 1 << 24  # of the ordinary rows
MASKS_EACH = 32  # that the ordinary rows are shared out among
LEAST_WEIGHT = 0.1  # of a feature, beside their mean: one that has been constant may yet be odd


def ordinary_count(n_features: int) -> int:
    return min(MAX_ROWS, max(MAX_VALUES // max(n_features, 1), 16))


def make_novelty(
    completer: Completer,
    cache: MaskCache | None,
    encoder: Encoder,
    inputs: Inputs,
    ordinary: Floats,
    optimism: float | None,
) -> Novelty:
    """`ordinary` rows are complete. If the completer knows them, new ones lie `optimism` times as far."""
    weights = completer.usual_distances()
    weights = ~inputs.indicators * (weights + LEAST_WEIGHT * (weights.mean() if weights.any() else 1))
    weights /= max(weights.sum(), 1e-300)
    ordinary = np.where(inputs.indicators, np.nan, ordinary)
    ranked = partial(_ranked, completer, ordinary, weights, inputs.feature_sources, optimism)
    return Novelty(completer, cache, encoder, weights, ranked)


def _ranked(
    completer: Completer,
    ordinary: Floats,
    weights: Floats,
    sources: Indices,
    optimism: float | None,
    share: float,
) -> Floats:
    """Their oddness in ascending order, with whole columns hidden until about that share is left."""
    if not len(ordinary):  # a model with no support vectors has nothing to compare with
        return np.empty(0)
    rng, of_columns = np.random.default_rng(0), np.bincount(sources, weights)
    rows = ordinary[rng.permutation(len(ordinary))]
    for some in np.array_split(rows, min(MASKS_EACH, len(rows))) if share < 1 else ():
        order = rng.permutation(np.flatnonzero(of_columns))
        n_kept = abs(of_columns[order].cumsum() - share).argmin() + 1
        some[:, np.isin(sources, order[n_kept:])] = np.nan
    oddness = np.sqrt(completer.distances(rows, bool(optimism)) / (~np.isnan(rows) @ weights))
    return np.asarray(np.sort(oddness) * (optimism or 1))
