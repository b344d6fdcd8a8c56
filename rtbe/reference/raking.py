"""Weights for made rows, under which the training set has the means and variances that a scaler recorded."""

from __future__ import annotations

import numpy as np

from .._runtime.types import Floats
from ..scorers.head import Source
from .picture import Reference, softmax

# How far the weights may leave a moment unmatched: made rows are only roughly like the real ones. It grows
# with the root of the number of moments, and where the support vectors are few.
SLACK, FEW_VECTORS = 0.03, 30
REGRESSION_SLACK = 0.003  # a regression's support vectors are no guide to where the other rows lie
OUT_OF_REACH = 4  # how fast a moment that is out of reach loses its weight
STEPS = 12
MOST_MOMENTS = 256  # those that are furthest out


def raked(deep: Reference, vectors: Reference, n_rows: float, source: Source) -> Floats:
    """The nearest to the weights of `deep`, which stands for all rows that are no support vectors."""
    rows, weights = deep.rows, deep.weights
    means, variances = np.reshape([(f.mean, f.variance) for f in source.inputs.features], (-1, 2)).T
    known = np.flatnonzero(np.isfinite(means) & (variances > 0))

    def moments(values: Floats) -> Floats:
        """Those of the training set average 0."""
        standard = ((values[:, known] - means[known]) / np.sqrt(variances[known])).clip(-1e50, 1e50)
        return np.hstack([standard, standard**2 - 1])

    terms = moments(rows) + vectors.weights @ moments(vectors.rows) / (n_rows - vectors.weights.sum())
    spreads = np.sqrt(weights @ (terms - weights @ terms) ** 2)
    # A moment that no shares of the classes would give is made by rows unlike these, so it counts for less.
    members = [deep.classes == label for label in np.unique(deep.classes)]
    by_class = np.array([np.average(terms[own], 0, weights[own]) for own in members])
    gaps = np.clip(0, by_class.min(axis=0), by_class.max(axis=0))
    spreads = np.where(spreads > 1e-9, spreads + OUT_OF_REACH * gaps**2 / (spreads + 1e-9), 0)
    terms = terms[:, spreads > 1e-9] / spreads[spreads > 1e-9]
    slack = REGRESSION_SLACK if source.task == "regression" else SLACK
    slack *= np.sqrt(terms.shape[1]) * (1 + FEW_VECTORS / len(vectors.rows))
    terms = terms[:, np.argsort(-abs(weights @ terms), kind="stable")[:MOST_MOMENTS]]
    return _tilted(terms, weights, slack) if terms.size else weights


def _tilted(terms: Floats, weights: Floats, slack: float) -> Floats:
    """By Newton's method on the dual, which is convex."""
    logs = np.log(np.maximum(weights, 1e-300))

    def loss(tilts: Floats) -> float:
        return float(np.logaddexp.reduce(logs + terms @ tilts) + slack * tilts @ tilts / 2)

    tilts = np.zeros(terms.shape[1])
    for _ in range(STEPS):
        means = weights @ terms
        roots = (terms - means) * np.c_[np.sqrt(weights)]
        gradient = means + slack * tilts
        step = np.linalg.solve(roots.T @ roots + slack * np.eye(len(tilts)), gradient)
        if not step @ gradient > 1e-4:
            break
        while loss(tilts - step) > loss(tilts):
            step /= 2
        tilts -= step
        weights = softmax(logs + terms @ tilts)
    return weights
