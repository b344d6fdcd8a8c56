"""What fetching a feature is worth: how much of the doubt about a row's scores it would explain."""

from __future__ import annotations

import numpy as np

from .._runtime.types import Floats
from ..reference.gradients import Gradients
from ..scorers._scorer import Scorer
from ..scorers.head import Source

PLAUSIBLE_CLASSES = 5


def of_features(draws: Floats, probabilities: Floats | None, source: Source, scorer: Scorer) -> Floats:
    """For each feature, the variance of the scores over one row's completions that it explains; 0 if present.

    `probabilities` are the model's own for the row, or None where it has no classes. Pairs of classes count
    by those.
    """
    readouts, weights = np.ones((1, 1)), np.ones(1)
    if probabilities is not None:
        labels = np.argsort(-np.nan_to_num(probabilities), kind="stable")[:PLAUSIBLE_CLASSES]
        first, second = (labels[side] for side in np.triu_indices(len(labels), 1))
        readouts, weights = (
            _readouts(source, first, second),
            probabilities[first] * probabilities[second] + 1e-12,
        )
    gradients = Gradients(source, scorer, draws)
    with np.errstate(all="ignore"):  # a huge present value may overflow, and then ranks nothing
        variances = (draws - draws[0]).var(axis=0)  # exactly 0 where present
        worth = np.zeros(draws.shape[1])
        for readout, weight in zip(readouts, weights, strict=True):
            slopes = gradients.of_readouts(draws, np.tile(readout, (len(draws), 1)))
            worth += weight * np.square(slopes).mean(axis=0) * variances
    return np.where(np.isfinite(worth), worth, 0)


def _readouts(source: Source, first: Floats, second: Floats) -> Floats:
    """The combination of outputs that scores each first class against its second: (pairs, outputs)."""
    positive, negative = source.output_classes.T
    first, second = first[:, np.newaxis], second[:, np.newaxis]
    if source.scheme == "rest":
        return np.asarray(0.5 * (positive == first) - 0.5 * (positive == second))
    return np.asarray(
        1.0 * ((positive == first) & (negative == second)) - ((positive == second) & (negative == first))
    )
