"""How a model's margins depend on each feature, and the spread that its support vectors lack."""

from __future__ import annotations

import numpy as np

from ..._runtime.types import Floats, Indices
from ...scorers._scorer import Scorer
from ...scorers.head import Source
from ..population import MAX_SCORES
from .mixture import principal_axes

SAMPLE_ROWS = 600
DIRECTIONS = 3


def margin_gradients(source: Source, scorer: Scorer, rows: Floats, classes: Indices) -> list[Floats]:
    """For each class, the gradient of its worst score at a seeded sample of its rows."""
    count = min(SAMPLE_ROWS, max(MAX_SCORES // source.n_outputs, 1))
    sample = np.random.default_rng(0).permutation(len(rows))[:count]
    rows, classes, sides = rows[sample], classes[sample], source.sides(classes[sample])
    readouts = np.zeros(sides.shape)
    if readouts.size:
        worst = np.where(sides != 0, sides * scorer.scores(rows), np.inf).argmin(axis=1)
        readouts[np.arange(len(rows)), worst] = sides[np.arange(len(rows)), worst]
    found = np.nan_to_num(source.gradients(rows, readouts)).clip(-1e90, 1e90)
    return [found[classes == label] for label in range(source.n_classes)]


def sensitivities(by_class: list[Floats]) -> Floats:
    """Each class's mean squared gradient, with one row's worth of the average class."""
    squares = np.array([np.square(part).sum(axis=0) for part in by_class])
    counts = np.c_[[len(part) for part in by_class]]
    return np.asarray((squares + squares.sum(axis=0) / max(counts.sum(), 1)) / (counts + 1))


def value_sensitivities(source: Source, rows: Floats) -> Floats:
    """The same for a regression, which is one class."""
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:SAMPLE_ROWS]]
    return sensitivities([np.nan_to_num(source.gradients(rows, np.ones((len(rows), 1)))).clip(-1e90, 1e90)])


def restored_spread(by_class: list[Floats], vectors: Floats, classes: Indices) -> list[Floats]:
    """For each class, a root of the covariance that being chosen as support vectors took away.

    They all score about the same, so among them features seem to cancel each other in the score, and a
    completion would undo what the present features say. Along the gradients' main directions each class
    gets back as much variance as independent features would have.
    """
    roots, rng, spreads = [], np.random.default_rng(0), vectors.std(axis=0) if len(vectors) else 0.0
    for label, slopes in enumerate(by_class):
        standard, own = slopes * spreads, vectors[classes == label]
        if len(standard) < 2 or not 1e-100 < (size := np.linalg.norm(standard)) < np.inf:
            roots.append(slopes[:0])
            continue
        shares, axes = principal_axes(standard / size, DIRECTIONS, rng)
        own = (own - own.mean(axis=0)) / np.where(spreads > 0, spreads, np.inf)
        lacking = np.maximum(axes**2 @ own.var(axis=0) - (own @ axes.T).var(axis=0), 0)
        roots.append(np.c_[np.sqrt(shares * lacking)] * axes * spreads)
    return roots
