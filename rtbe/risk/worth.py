"""What fetching a feature is worth: how much of the doubt about a row's scores it would explain."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._runtime.types import Floats, Indices
from ..scorers.calculus import gradients
from ..scorers.head import Source
from ..scorers.machine import Machine
from ..strategies.conditional.assembly import Completer

PLAUSIBLE_CLASSES = 5
CLASS_GAP = 0.3  # the score, either way, that being in one class of a pair counts for by itself


class Guesses(NamedTuple):
    """One row under each of its plausible classes."""

    labels: Indices
    shares: Floats
    means: Floats
    variances: Floats
    draws: Floats  # completions, over all the classes


def of_features(row: Floats, probabilities: Floats | None, completer: Completer, source: Source) -> Floats:
    """How much fetching each feature of one row should settle; 0 for those present.

    `probabilities` are the model's own for the row, or None where it has no classes.
    """
    mixture, fitted = completer.mixture, completer.fitted
    shares = np.ones(1) if probabilities is None else np.nan_to_num(probabilities) + 1e-12
    labels = np.argsort(-shares, kind="stable")[:PLAUSIBLE_CLASSES]
    means, covariances = (part[labels] for part in mixture.by_class(row))
    factors, residuals, stretches = (fitted[name][labels] for name in ("factors", "residuals", "stretches"))
    guesses = Guesses(
        labels,
        shares[labels] / shares[labels].sum(),
        means,
        ((factors @ covariances * factors).sum(axis=2) + residuals) * stretches * np.isnan(row),
        mixture.draws(row[np.newaxis], mixture.n_draws)[0],
    )
    return explained_variance(guesses, source)


def explained_variance(guesses: Guesses, source: Source) -> Floats:
    """For each feature, cov(feature, score)^2 / var(feature), summed over pairs of classes by their shares.

    The score is taken as linear, with its mean gradient over the draws. Within a class the features are
    taken as independent: support vectors all score about the same, so among them the features that
    matter most seem to cancel each other. Without a kernel's gradient, only how far apart the plausible
    classes expect a feature to be counts.
    """
    labels, shares, means, class_variances, draws = guesses
    first, second = np.triu_indices(len(labels), 1) if len(labels) > 1 else np.zeros((2, 1), np.intp)
    sides = np.eye(len(labels))[:, first] - np.eye(len(labels))[:, second]
    with np.errstate(all="ignore"):  # a huge present value may overflow, and then ranks nothing
        slopes = np.zeros((len(first), means.shape[1]))
        if machine := source.machine:
            slopes = _mean_gradients(machine, draws, _readout(machine, labels[first], labels[second]))
        deviations = means - means[0]  # exactly 0 where present
        deviations -= shares @ deviations
        variances = shares @ (class_variances + deviations**2)
        scores = CLASS_GAP * sides + deviations @ slopes.T
        covariances = (shares * scores.T) @ deviations + slopes * (shares @ class_variances)
        worth = (shares[first] * shares[second]) @ covariances**2 / variances
    # The k features of a one-hot block add up to 1, so between them they tell only k - 1 things.
    columns = source.inputs.feature_columns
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
    return np.array([gradients(machine, rows, np.tile(one, (len(rows), 1))).mean(axis=0) for one in readout])
