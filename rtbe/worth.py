"""What fetching a feature is worth: how much of the doubt about a row's scores it would explain."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ._types import Floats, Indices
from .machine import Machine

CLASS_GAP = 1.0  # the score, either way, that being in one class of a pair counts for by itself


class Guesses(NamedTuple):
    """A row under each of its plausible classes.

    Its covariance there is factors @ covariances @ factors.T + diag(residuals), which is 0 where present.
    """

    labels: Indices
    shares: Floats
    means: Floats
    factors: Floats
    covariances: Floats
    residuals: Floats


def explained_variance(guesses: Guesses, machine: Machine | None) -> Floats:
    """For each feature, cov(feature, score)^2 / var(feature), averaged over the pairs of classes.

    A score varies between the classes' completions, and within a class along its gradient there.
    """
    labels, shares, means, factors, covariances, residuals = guesses
    first, second = np.triu_indices(len(labels), 1) if len(labels) > 1 else np.zeros((2, 1), np.intp)
    sides = np.eye(len(labels))[:, first] - np.eye(len(labels))[:, second]
    scores = CLASS_GAP * sides
    with np.errstate(all="ignore"):  # a huge present value may overflow, and then ranks nothing
        deviations = means - shares @ means
        mixed = factors @ covariances
        variances = shares @ ((mixed * factors).sum(axis=2) + residuals + deviations**2)
        within = np.zeros(())
        if machine is not None and len(machine.biases):
            sums, gradients = _sums_and_gradients(
                machine, means, _readout(machine, labels[first], labels[second])
            )
            scores = scores + sums
            moved = gradients @ factors @ mixed.transpose(0, 2, 1) + gradients * residuals[:, np.newaxis]
            within = np.tensordot(shares, moved, 1)
        together = (shares * (scores - shares @ scores).T) @ deviations + within
        worth = (shares[first] * shares[second]) @ together**2 / variances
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


def _sums_and_gradients(machine: Machine, rows: Floats, readout: Floats) -> tuple[Floats, Floats]:
    """The kernel sums that `readout` combines, by row and pair, and their gradients."""
    sums = np.zeros((len(rows), len(readout)))
    gradients = np.zeros((*sums.shape, rows.shape[1]))
    for (part, outputs), gamma in zip(machine.segments(), machine.segment_gammas, strict=True):
        vectors, weights = machine.support_vectors[part], readout[:, outputs] @ machine.weights[:, part]
        if not weights.any():
            continue
        if machine.kernel == "rbf":
            # Centred, since features with a large offset would lose their digits.
            vectors, near = vectors - rows[0], rows - rows[0]
            squares = np.einsum("ij,ij->i", vectors, vectors) + np.c_[np.square(near).sum(axis=1)]
            values = np.exp(-gamma * (squares - 2 * near @ vectors.T))
            slopes = 2 * gamma * values
            gradients -= (slopes @ weights.T)[..., np.newaxis] * near[:, np.newaxis]
        else:
            values, slopes = _of_products(machine, gamma, rows @ vectors.T)
        sums += values @ weights.T
        gradients += (slopes[:, np.newaxis] * weights) @ vectors
    return sums, gradients


def _of_products(machine: Machine, gamma: float, products: Floats) -> tuple[Floats, Floats]:
    """A kernel of x . s, and its derivative."""
    if machine.kernel == "linear":
        return products, np.ones_like(products)
    inner = gamma * products + machine.coef0
    if machine.kernel == "sigmoid":
        return np.tanh(inner), gamma * (1 - np.tanh(inner) ** 2)
    return inner**machine.degree, gamma * machine.degree * inner ** max(machine.degree - 1, 0)
