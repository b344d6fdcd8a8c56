"""What fetching a feature is worth: how much of the doubt about a row's scores it would explain."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._runtime.types import Floats, Indices
from ..scorers.machine import Machine

CLASS_GAP = 0.3  # the score, either way, that being in one class of a pair counts for by itself


class Guesses(NamedTuple):
    """One row under each of its plausible classes."""

    labels: Indices
    shares: Floats
    means: Floats
    variances: Floats
    draws: Floats  # completions, over all the classes


def explained_variance(guesses: Guesses, machine: Machine | None) -> Floats:
    """For each feature, cov(feature, score)^2 / var(feature), summed over pairs of classes by their shares.

    The score is taken as linear, with its mean gradient over the draws. Within a class the features are
    taken as independent: support vectors all score about the same, so among them the features that
    matter most seem to cancel each other.
    """
    labels, shares, means, class_variances, draws = guesses
    first, second = np.triu_indices(len(labels), 1) if len(labels) > 1 else np.zeros((2, 1), np.intp)
    sides = np.eye(len(labels))[:, first] - np.eye(len(labels))[:, second]
    with np.errstate(all="ignore"):  # a huge present value may overflow, and then ranks nothing
        gradients = np.zeros((len(first), means.shape[1]))
        if machine is not None:
            gradients = _mean_gradients(machine, draws, _readout(machine, labels[first], labels[second]))
        deviations = means - means[0]  # exactly 0 where present
        deviations -= shares @ deviations
        variances = shares @ (class_variances + deviations**2)
        scores = CLASS_GAP * sides + deviations @ gradients.T
        covariances = (shares * scores.T) @ deviations + gradients * (shares @ class_variances)
        worth = (shares[first] * shares[second]) @ covariances**2 / variances
    if machine is not None:
        # The k features of a one-hot block add up to 1, so between them they tell only k - 1 things.
        columns = machine.inputs.feature_columns
        in_block = np.bincount(columns, variances > 0)[columns]
        worth *= np.maximum(in_block - 1, 1) / np.maximum(in_block, 1)
    return np.where(np.isfinite(worth), worth, 0)


def _readout(machine: Machine, first: Indices, second: Indices) -> Floats:
    """The combination of outputs that scores each first class against its second: (pairs, outputs)."""
    if not machine.n_classes:
        return np.ones((1, 1))
    positive, negative = machine.output_classes.T
    first, second = first[:, np.newaxis], second[:, np.newaxis]
    if machine.scheme == "rest":
        return np.asarray(0.5 * (positive == first) - 0.5 * (positive == second))
    return np.asarray(
        1.0 * ((positive == first) & (negative == second)) - ((positive == second) & (negative == first))
    )


def _mean_gradients(machine: Machine, rows: Floats, readout: Floats) -> Floats:
    """The gradient of each score that `readout` makes, averaged over the rows: (pairs, features)."""
    gradients = np.zeros((len(readout), rows.shape[1]))
    for (part, outputs), gamma in zip(machine.segments(), machine.segment_gammas, strict=True):
        vectors, weights = machine.support_vectors[part], readout[:, outputs] @ machine.weights[:, part]
        if not weights.any():
            continue
        if machine.kernel == "rbf":
            # Centred, since features with a large offset would lose their digits.
            vectors, near = vectors - rows[0], rows - rows[0]
            squares = np.einsum("ij,ij->i", vectors, vectors) + np.c_[np.square(near).sum(axis=1)]
            slopes = 2 * gamma * np.exp(-gamma * (squares - 2 * near @ vectors.T))
            gradients -= weights @ slopes.T @ near
        else:
            slopes = _product_slopes(machine, gamma, rows @ vectors.T)
        gradients += (slopes.sum(axis=0) * weights) @ vectors
    return gradients / len(rows)


def _product_slopes(machine: Machine, gamma: float, products: Floats) -> Floats:
    """The derivative of a kernel of x . s."""
    if machine.kernel == "linear":
        return np.ones_like(products)
    inner = gamma * products + machine.coef0
    if machine.kernel == "sigmoid":
        return np.asarray(gamma * (1 - np.tanh(inner) ** 2))
    return np.asarray(gamma * machine.degree * inner ** max(machine.degree - 1, 0))
