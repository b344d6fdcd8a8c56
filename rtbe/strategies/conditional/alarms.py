"""Keeps a one-class model's alarm rate on ordinary rows as features go missing."""

from __future__ import annotations

import numpy as np

from ..._runtime.types import Floats
from ..parts import Parts
from ..population import inliers, outlier_share
from ._completion import Mixture

N_STEPS = 8  # of the unknown share, from 0 to 1
N_MASKS = 96
FEWEST_ROWS, MOST_ROWS, MOST_VALUES = 16, 600, 1 << 20  # that are completed under each mask
FEATURE_FREEDOM = 4  # the variance of all the features' own terms together, over that of a mask's noise


def drops(parts: Parts, mixture: Mixture) -> Floats:
    """What to take off a mean completion's score to alarm as often as ever.

    First for each step of the unknown share, and then for each feature that is missing.
    """
    rng, inputs = np.random.default_rng(0), parts.source.inputs
    rows, weights, rate = _ordinary_rows(parts, rng)
    columns = inputs.feature_columns
    if not len(rows) or not len(columns):
        return np.zeros(N_STEPS + 1 + len(columns))
    distinct, varies = np.unique(columns), np.ptp(rows, axis=0) > 0
    masks, shares, found = np.zeros((N_MASKS, len(columns)), bool), np.zeros(N_MASKS), np.zeros(N_MASKS)
    for i, fraction in enumerate(np.linspace(0, 1, N_MASKS + 1)[1:]):
        lost = rng.permutation(distinct)[: max(round(fraction * len(distinct)), 1)]
        masks[i] = np.isin(columns, lost) & ~inputs.always_present
        completions, unknown = mixture.means(np.where(masks[i], np.nan, rows))
        scores = parts.scorer.scores(completions)[:, 0]
        order = np.argsort(scores)
        shares[i] = unknown[0]
        found[i] = np.interp(rate, np.cumsum(weights[order]) - weights[order] / 2, scores[order])
    # Where made-up rows complete badly, that is no reason to alarm less. Real ones may ask for as much as an
    # ordinary row has to spare: some detectors' scores have no floor, and making up for that ends alarms.
    spare = 0 if parts.reference.is_support else max(np.median(parts.scorer.scores(rows)), 0)
    found = np.maximum(found, -spare)
    # Least squares, for a broken line from 0 that bends little, and small terms for the features. The latter
    # are a ridge regression in its dual form, whose size is the number of masks.
    line = np.maximum(1 - N_STEPS * abs(np.c_[shares] - np.linspace(0, 1, N_STEPS + 1)), 0)[:, 1:]
    bends, lacks = np.diff(np.eye(N_STEPS + 1), 2, axis=0)[:, 1:], 1.0 * (masks & varies)
    precision = np.linalg.inv(np.eye(N_MASKS) + lacks @ lacks.T / len(distinct) * FEATURE_FREEDOM)
    steps = np.linalg.lstsq(line.T @ precision @ line + bends.T @ bends / 4, line.T @ precision @ found)[0]
    own = lacks.T @ precision @ (found - line @ steps) / len(distinct) * FEATURE_FREEDOM
    return np.concatenate([[0], steps, own])


def _ordinary_rows(parts: Parts, rng: np.random.Generator) -> tuple[Floats, Floats, float]:
    """Rows like the training set's, their weights, and the share of them that raise an alarm."""
    reference, scorer = parts.reference, parts.scorer
    if not len(reference.rows):
        return reference.rows, np.empty(0), 0.0
    count = int(np.clip(MOST_VALUES // max(scorer.n_features, 1), FEWEST_ROWS, MOST_ROWS))
    # The support vectors are the rows that would raise an alarm if they were left out.
    machine, vectors = parts.source.machine, reference.rows
    rate = (
        len(machine.support_vectors) / machine.n_training_rows if machine and machine.n_training_rows else 0
    )
    if not machine or not reference.is_support:
        rows = reference.rows[rng.permutation(len(reference.rows))[: 2 * count]]
        n_alarms = max(int(np.sum(scorer.scores(rows) <= 0)), 1)
        # These may be the training rows, which raise fewer alarms than fresh ones.
        return (
            rows,
            np.full(len(rows), 1 / len(rows)),
            max(n_alarms / len(rows), (n_alarms / len(rows) + rate) / 2),
        )
    rate, inside = outlier_share(machine), inliers(machine, count, rng)
    vectors = rng.permutation(vectors)[: count // 2]
    weights = np.r_[
        np.full(len(vectors), rate / len(vectors)), np.full(len(inside), (1 - rate) / max(len(inside), 1))
    ]
    return np.concatenate([vectors, inside]), weights / weights.sum(), rate
