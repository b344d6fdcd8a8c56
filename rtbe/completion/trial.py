"""The trial: the real rule answers rows of the reference that its completer has not seen, with holes in them.

Leaving out a row's own component would not do, since the row would still shape its class's covariance.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._runtime.types import Flags, Floats, Indices
from ..inputs.schema import Inputs
from ..reference.picture import Reference, evenly

FOLDS = 3
ENOUGH_FAMILIES = 400  # to hold out; further folds are then not tried
FEWEST_FAMILIES = 12  # for a trial
LEAST_HIDDEN = 0.05  # of the columns
JITTER = 0.3  # of the log of how telling a column is, so that the masks of telling ones differ


class Plan(NamedTuple):
    n_masks: int
    n_answers: int
    most_hidden: float  # of the columns


class Fold(NamedTuple):
    kept: Flags  # the rows that the completer may learn from
    tried: Indices  # others, with repeats
    weights: Floats  # which make those like the population
    masks: Indices  # that each is tried under, in runs


def masks(reference: Reference, inputs: Inputs, telling: Floats, plan: Plan) -> Flags:
    """Distinct sets of columns to hide: in turn random ones, those most like one, and the most telling.

    `telling` says how much each feature moves the score.
    """
    rng, sources = np.random.default_rng(0), np.where(inputs.indicators, -1, inputs.feature_sources)
    columns, firsts = np.unique(sources, return_index=True)
    columns, firsts = columns[columns >= 0], firsts[columns >= 0]
    if len(columns) < 2:
        return np.zeros((0, len(sources)), bool)
    rows = reference.rows[rng.permutation(len(reference.rows))[:ENOUGH_FAMILIES]][:, firsts]
    rows = rows - rows.mean(axis=0)
    rows /= np.maximum(np.linalg.norm(rows, axis=0), 1e-100)
    worth = np.bincount(sources + 1, telling)[columns + 1]
    found: dict[bytes, Flags] = {}
    for turn, fraction in enumerate(
        rng.permutation(np.linspace(LEAST_HIDDEN, plan.most_hidden, 4 * plan.n_masks))
    ):
        keys = rng.random(len(columns))
        if turn % 3 == 1:
            keys = abs(rows[:, keys.argmax()] @ rows).round(6) + 1e-7 * keys
        elif turn % 3 == 2:
            keys = (worth + 1e-300) * np.exp(JITTER * rng.standard_normal(len(columns)))
        count = min(max(round(fraction * len(columns)), 1), len(columns) - 1)
        is_hidden = np.zeros(columns[-1] + 2, bool)  # the last is for the sources of -1
        is_hidden[columns[np.argsort(-keys)[:count]]] = True
        mask = is_hidden[sources]
        found[mask.tobytes()] = mask
        if len(found) == plan.n_masks:
            break
    return np.array(list(found.values()))


def folds(reference: Reference, shares: Floats, n_masks: int, n_answers: int) -> Iterator[Fold]:
    """A family is held out whole, and each class is spread evenly over the folds."""
    rng, (_, firsts, families) = np.random.default_rng(0), np.unique(reference.families, True, True)
    if len(firsts) < FEWEST_FAMILIES or not n_masks:
        return
    order = rng.permutation(len(firsts))
    places = order[np.argsort(reference.classes[firsts][order], kind="stable")].argsort()[families] % FOLDS
    weights = reference.weights * (shares / reference.shares(len(shares)))[reference.classes]
    # Light rows and rare classes are tried more often than their weight says: that is where the errors are.
    chances = np.sqrt(weights / shares[reference.classes]) * ~np.isnan(reference.advantages[:, 0])
    n_folds = min(FOLDS, -(-ENOUGH_FAMILIES * FOLDS // len(firsts)))
    each = max(n_answers // n_folds // n_masks, 1)
    for fold in range(n_folds):
        if len(held := rng.permutation(np.flatnonzero((places == fold) & (chances > 0)))):
            tried = held[evenly(chances[held], each * n_masks)].reshape(each, n_masks).T.ravel()
            yield Fold(
                places != fold, tried, weights[tried] / chances[tried], np.arange(n_masks).repeat(each)
            )


class Observed(NamedTuple):
    """Rows with holes, as a rule sees them."""

    scores: Floats  # the mean over the completions
    variances: Floats
    unknown: Floats
    log_likelihoods: Floats
    excess: Floats
