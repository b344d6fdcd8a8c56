"""A regression's two ways with holes, and the trial that chooses between them for the model in hand.

Draws suit any model. An RBF machine can use its gradient instead, which is some twenty times as quick and
usually as good, but misses what lies away from the mean completion.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..._runtime.types import Array, Floats
from ...scorers._kernel import Kernel
from ...scorers.machine import Machine
from .._strategy import Strategy
from ..parts import Parts
from ..population import as_scaled
from ._completion import Mixture
from ._conditional import ConditionalValue
from ._regression import ConditionalSlope
from .mixture import N_DRAWS, NUMBER, kinds_of

TRIAL_ANSWERS = 480
TOLERATED_LOSS = 0.05  # the share of the draws' squared error that the gradient may add to it
LEAST_SPREAD = 0.5  # a few outlying rows with steep scores can make it look far smaller than it is


class Weights(NamedTuple):
    """docs/conditional.md has the formula that these go into."""

    shrinkage: float = 0.0
    spread: float = 1.0


class Observed(NamedTuple):
    scores: Floats
    lost: Floats
    variances: Floats


def sloped_kernel(parts: Parts) -> Kernel | None:
    """The scorer, if it is a regression that can give its gradient."""
    scorer = parts.scorer
    is_regression = parts.source.scheme == "regression"
    return scorer if is_regression and isinstance(scorer, Kernel) and scorer.gives_slopes else None


def like_training_rows(machine: Machine, vectors: Floats) -> Floats:
    """The support vectors of a close fit are its outermost rows, so move them to a scaler's record.

    Discrete features stay as they are, and the others within their range.
    """
    if (moved := as_scaled(machine, vectors)) is None:
        return vectors
    is_number = kinds_of(vectors, np.arange(vectors.shape[1])) == NUMBER
    return np.where(is_number, moved.clip(vectors.min(axis=0), vectors.max(axis=0)), vectors)


def make_strategy(parts: Parts, completing: Mixture) -> Strategy:
    kernel = sloped_kernel(parts)
    if kernel is None or "weights" not in parts.fitted:
        return ConditionalValue(parts.scorer, parts.decision, completing)
    weights = Weights(*parts.learned("weights", (len(Weights._fields),)))
    return ConditionalSlope(kernel, parts.decision, completing, weights)


def trial(parts: Parts, kernel: Kernel, folds: Iterable[tuple[Mixture, Floats, Floats]]) -> dict[str, Array]:
    """The gradient's weights, or nothing where the draws do clearly better.

    Each fold is a mixture, rows that it was not fitted to, and the same rows with holes.
    """
    found = []
    for completing, rows, holed in folds:
        drawn = [kernel.scores(completing.draws(row[np.newaxis], N_DRAWS)[0]).mean() for row in holed]
        notes = ConditionalSlope(kernel, parts.decision, completing, Weights()).observe(holed)
        found.append(np.vstack([kernel.scores(rows).T, drawn, notes]))
    complete, averaged, *columns = np.hstack(found)
    seen = Observed(*columns)
    steps = seen.lost * (parts.source.falloff(parts.reference.rows)[1] - seen.scores)
    errors = complete - seen.scores
    shrinkage = np.clip(errors @ steps / (steps @ steps), 0, 1)
    squared_error = np.square(errors - shrinkage * steps).sum()
    weights = np.array([shrinkage, max(squared_error / seen.variances.sum(), LEAST_SPREAD)])
    is_as_good = squared_error <= (1 + TOLERATED_LOSS) * np.square(complete - averaged).sum()
    return {"weights": weights} if is_as_good and (weights < 1e100).all() else {}
