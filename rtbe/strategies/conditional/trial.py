"""Measures how far the source's average and the mixture's vote can be trusted, for the model in hand.

The mixture is fitted without some of the rows, and then answers those with some of their features hidden.
Leaving out a row's own component would not do, since the row would still shape its class's covariance.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._runtime.types import Flags, Floats, Indices
from ...inputs.schema import Inputs
from ..population import log_softmax
from ._conditional import HALF_VOTE

FOLDS = 3
ENOUGH_ROWS = 400  # to hold out; further folds are then not tried
FRACTIONS = (0.3, 0.5, 0.7)  # of the columns that are hidden
N_MASKS = 48
SHARPNESSES = np.r_[0, np.geomspace(0.1, 8, 20)]
LEAST_GAIN = 0.8  # a lower one shows only that the SVM is wrong on the rows chosen for being hard
CAUTION = (
    0.03  # the log loss of moving a weight by 1 from its start, for each bit that the classes hold up to one
)


class Weights(NamedTuple):
    """docs/conditional.md has the formula that these go into."""

    gain: float = 1.0  # of the source's margins
    vote: float = 0.0  # of the mixture's log-likelihoods
    prior: float = 0.0  # of the classes' log shares
    spread: float = 0.0  # of the variance of the score
    shrinkage: float = 0.0  # the share of an RBF sum that falls off with the holes' variance


class Corrections(NamedTuple):
    """From the weights that suit the trial's rows to those that suit fresh ones."""

    gain: float = 1.0
    gain_power: float = 1.0
    vote: float = 1.0
    vote_power: float = 1.0
    spread: float = 1.0
    spread_power: float = 1.0

    def of(self, measured: Weights) -> Weights:
        return Weights(
            self.gain * max(measured.gain, LEAST_GAIN) ** self.gain_power,
            self.vote * measured.vote**self.vote_power,
            measured.prior,
            self.spread * measured.spread**self.spread_power,
            measured.shrinkage,
        )


class Observed(NamedTuple):
    """Rows with holes, as the strategy sees them."""

    margins: Floats
    shrunk_margins: Floats
    log_likelihoods: Floats
    score_variances: Floats
    unknown_shares: Floats

    def margins_at(self, shrinkage: float) -> Floats:
        return self.margins + shrinkage * (self.shrunk_margins - self.margins)

    def moved(self, steps: Floats) -> Observed:
        """With margins moved by steps that fade as the rows lose what made them themselves."""
        steps = steps * np.c_[(1 - self.unknown_shares) ** 2]
        return self._replace(margins=self.margins + steps, shrunk_margins=self.shrunk_margins + steps)

    def terms(self, weights: Weights, slope: float, log_shares: Floats) -> tuple[Floats, Floats, Floats]:
        """What the gain, the vote and the prior multiply."""
        slopes = slope / np.sqrt(1 + weights.spread * slope**2 * self.score_variances)
        return (
            np.c_[slopes] * self.margins_at(weights.shrinkage),
            np.c_[self.says] * self.log_likelihoods,
            np.c_[self.unknown_shares**3] * log_shares,
        )

    @property
    def says(self) -> Floats:
        return self.unknown_shares**2 / (self.unknown_shares**2 + HALF_VOTE**2)


class Fold(NamedTuple):
    kept: Indices
    tried: Indices  # with repeats
    hidden: Flags  # for each of those, over the features


def folds(classes: Indices, inputs: Inputs, n_answers: int) -> Iterator[Fold]:
    """Seeded, and with each class spread evenly over them."""
    rng = np.random.default_rng(0)
    order = rng.permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    n_folds = min(FOLDS, -(-ENOUGH_ROWS * FOLDS // len(classes)))
    n_masks = min(N_MASKS, n_answers) // n_folds or 1
    columns, can_hide = np.unique(inputs.feature_columns), ~inputs.always_present
    for fold in range(n_folds):
        held = order[fold::FOLDS]
        # The classes take turns, so that a rare one is tried however many rows the others have.
        turns = np.arange(len(held)) - np.searchsorted(classes[held], classes[held])
        present = np.ones((n_masks, len(inputs.columns)), bool)
        for mask, fraction in zip(present, np.resize(FRACTIONS, n_masks), strict=True):
            count = np.clip(round(fraction * len(columns)), 1, max(len(columns) - 1, 1))
            mask[rng.permutation(columns)[:count]] = False
        hidden = np.repeat(~present[:, inputs.feature_columns], n_answers // n_folds // n_masks or 1, axis=0)
        tried = np.resize(rng.permutation(held[np.argsort(turns, kind="stable")[: len(hidden)]]), len(hidden))
        yield Fold(np.setdiff1d(order, held), tried, hidden & can_hide)


def best_sharpness(log_likelihoods: Floats, classes: Indices, weights: Floats, log_shares: Floats) -> float:
    """The power of the mixture's likelihoods under which it best tells the classes by itself."""
    own = np.arange(len(classes)), classes
    losses = [-weights @ log_softmax(power * log_likelihoods + log_shares)[own] for power in SHARPNESSES]
    return float(SHARPNESSES[np.argmin(losses)])


def blur(seen: Observed, complete: Floats, classes: Indices, weights: Floats) -> Weights:
    """The shrinkage and spread that best describe how the complete rows' margins differ from those seen."""
    own = np.arange(len(classes)), classes
    errors, steps = (complete - seen.margins)[own], (seen.shrunk_margins - seen.margins)[own]
    shrinkage = float(np.clip(weights @ (errors * steps) / (weights @ steps**2 + 1e-300), 0, 1))
    spread = weights @ (errors - shrinkage * steps) ** 2 / (weights @ seen.score_variances + 1e-300)
    return Weights(spread=float(np.clip(spread, 0.01, 100)), shrinkage=shrinkage)


def best_weights(
    terms: tuple[Floats, ...], classes: Indices, weights: Floats, start: Floats, low: Floats, high: Floats
) -> Floats:
    """Of the terms in the logits, by log loss: Newton's method on one weight at a time."""
    found, own = np.array(start, float), (np.arange(len(classes)), classes)
    shares = np.bincount(classes, weights) + 1e-300
    caution = CAUTION * float(np.clip(-shares @ np.log2(shares), 1e-6, 1))
    logits = np.tensordot(found, terms, 1)
    for sweep in range(24):
        for i in np.flatnonzero(high > low):
            probabilities = np.exp(log_softmax(logits))
            means = (probabilities * terms[i]).sum(axis=1)
            slope = weights @ (means - terms[i][own]) + 2 * caution * (found[i] - start[i])
            curvature = weights @ (probabilities * (terms[i] - np.c_[means]) ** 2).sum(axis=1) + 2 * caution
            reach = 0.5 * 0.85**sweep  # where the loss is nearly straight, a whole step overshoots
            step = np.clip(np.clip(-slope / curvature, -reach, reach), low[i] - found[i], high[i] - found[i])
            found[i] += step
            logits = logits + step * terms[i]
    return found
