"""Keeps a one-class model's alarm rate on ordinary rows as features go missing."""

from __future__ import annotations

import numpy as np

from ..._runtime.types import Floats
from ..parts import Parts
from ..population import as_scaled
from ._completion import Mixture

N_STEPS = 8  # of the unknown share, from 0 to 1
N_MASKS = 48
N_ROWS = 600


def drops(parts: Parts, mixture: Mixture) -> Floats:
    """What to take off a mean completion's score at each unknown share, to alarm as often as ever."""
    rng, columns = np.random.default_rng(0), parts.source.inputs.feature_columns
    rows, weights, rate = _ordinary_rows(parts, rng)
    if not len(rows) or not len(columns):
        return np.zeros(N_STEPS + 1)
    distinct, shares, found = np.unique(columns), [0.0], [0.0]
    for fraction in np.linspace(0, 1, N_MASKS + 1)[1:]:
        hidden = np.isin(columns, rng.permutation(distinct)[: max(round(fraction * len(distinct)), 1)])
        completions, share = mixture.means(
            np.where(hidden & ~parts.source.inputs.always_present, np.nan, rows)
        )
        scores = parts.scorer.scores(completions)[:, 0]
        order = np.argsort(scores)
        shares.append(share[0])
        found.append(np.interp(rate, np.cumsum(weights[order]) - weights[order] / 2, scores[order]))
    # A broken line through them by least squares, which starts at 0 and bends as little as it may.
    knots = np.linspace(0, 1, N_STEPS + 1)
    design = np.maximum(1 - N_STEPS * abs(np.c_[shares] - knots), 0)
    design = np.concatenate([design, 0.5 * np.diff(np.eye(N_STEPS + 1), 2, axis=0)])
    return np.append(0, np.linalg.lstsq(design[:, 1:], np.r_[found, np.zeros(N_STEPS - 1)])[0])


def _ordinary_rows(parts: Parts, rng: np.random.Generator) -> tuple[Floats, Floats, float]:
    """Rows like the training set's, their weights, and the share of them that raise an alarm."""
    reference, scorer = parts.reference, parts.scorer
    if not len(reference.rows):
        return reference.rows, np.empty(0), 0.0
    if not reference.is_support:
        rows = reference.rows[rng.permutation(len(reference.rows))[: 2 * N_ROWS]]
        return (
            rows,
            np.full(len(rows), 1 / len(rows)),
            max(int(np.sum(scorer.scores(rows) <= 0)), 1) / len(rows),
        )
    # The support vectors are the rows that would raise an alarm if they were left out. The others lie
    # between them. Without a count of those, the weights add up to nu times it, and nu is taken as 0.1.
    machine, vectors = parts.machine, reference.rows
    rate = min(len(vectors) / (machine.n_training_rows or max(10 * machine.weights.sum(), 1)), 1)
    first, second = vectors[rng.integers(len(vectors), size=(2, N_ROWS))]
    inside = first + rng.uniform(0.25, 0.75, (N_ROWS, 1)) * (second - first)
    if (moved := as_scaled(machine, inside)) is not None:
        inside = moved
    inside, vectors = inside[scorer.scores(inside)[:, 0] > 0], rng.permutation(vectors)[: N_ROWS // 2]
    weights = np.r_[
        np.full(len(vectors), rate / len(vectors)), np.full(len(inside), (1 - rate) / max(len(inside), 1))
    ]
    return np.concatenate([vectors, inside]), weights / weights.sum(), rate
