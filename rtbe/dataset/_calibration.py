"""Platt's sigmoids, which turn the scores of exemplar detectors into comparable probabilities."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from .._runtime.types import Floats
from ._rows import row_blocks

PREVALENCE = 0.1


class Sigmoids(NamedTuple):
    """Log-odds as a linear function of the score, for each detector; both fields are columns."""

    slope: Floats
    offset: Floats

    def log_odds(self, scores: Floats) -> Floats:
        return self.slope * scores + self.offset

    def probabilities(self, scores: Floats) -> Floats:
        log_odds = self.log_odds(scores)
        probabilities: Floats = expit(log_odds, out=log_odds)
        return probabilities

    def then(self, second: Sigmoids) -> Sigmoids:
        """`second` applied to the log-odds of these."""
        return Sigmoids(second.slope * self.slope, second.log_odds(self.offset))


def fit_sigmoids(on_positives: Floats, on_negatives: Floats) -> Sigmoids:
    """One sigmoid for each row of scores, with the positives weighted to PREVALENCE.

    A detector that does not score positives higher on average gets the constant PREVALENCE.
    """
    n, m = on_positives.shape[1], on_negatives.shape[1]
    weights = np.repeat([PREVALENCE / n, (1 - PREVALENCE) / m], [n, m])
    targets = np.repeat([(n + 1) / (n + 2), 1 / (m + 2)], [n, m])
    slope, offset = np.zeros(len(on_positives)), np.full(len(on_positives), logit(PREVALENCE))

    # The likelihood is concave, so the best slope has the sign of this difference.
    useful = np.flatnonzero(on_positives.mean(axis=1) - on_negatives.mean(axis=1) > 1e-9)
    for block in row_blocks(len(useful), n + m):
        rows = useful[block]
        scores = np.hstack([on_positives[rows], on_negatives[rows]])
        centre = scores @ weights
        scores -= centre[:, None]
        spread = np.sqrt(scores**2 @ weights)
        scores /= spread[:, None]
        standard_slope, standard_offset = _newton(scores, targets, weights)
        slope[rows] = standard_slope / spread
        offset[rows] = standard_offset - slope[rows] * centre
    return Sigmoids(slope[:, None], offset[:, None])


def _newton(scores: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Weighted logistic regression on each row of standardised scores."""
    squares = scores**2
    wanted, wanted_moment = weights @ targets, scores @ (weights * targets)
    slope, offset = np.ones(len(scores)), np.full(len(scores), logit(wanted) - 0.5)
    for _ in range(100):
        # Several times faster than scipy's expit, which has no vector loop.
        fitted = scores * -slope[:, None]
        fitted -= offset[:, None]
        with np.errstate(over="ignore"):
            np.exp(fitted, out=fitted)
        fitted += 1
        np.reciprocal(fitted, out=fitted)
        weighted = fitted * weights
        by_slope, by_offset = np.vecdot(weighted, scores) - wanted_moment, fitted @ weights - wanted
        weighted *= 1 - fitted
        ss, so, oo = np.vecdot(weighted, squares), np.vecdot(weighted, scores), weighted.sum(axis=1)
        determinant = ss * oo - so**2 + 1e-300
        step = np.array([oo * by_slope - so * by_offset, ss * by_offset - so * by_slope]) / determinant
        # Far from the optimum a full step can overshoot into a flat tail of the sigmoid.
        length = np.abs(step).max(axis=0) / (1 + np.abs(slope))
        step /= np.maximum(1, 2 * length)
        slope -= step[0]
        offset -= step[1]
        if length.max() < 1e-6:  # convergence is quadratic: the error is now about 1e-12
            break
    return slope, offset


def calibrate(on_positives: Floats, on_negatives: Floats) -> tuple[Sigmoids, Sigmoids]:
    """Each exemplar's own sigmoid, and the one that they all pass through afterwards.

    Row i holds the scores given by the exemplar of positive i. The best of many detectors is high
    on any row, so the shared sigmoid is fitted to that best, over other rows' exemplars.
    """
    n = len(on_positives)
    others = ~np.eye(n, dtype=bool)
    own = fit_sigmoids(on_positives[others].reshape(n, n - 1), on_negatives)
    best_on_positives = best_of_others(own.log_odds(on_positives))
    best_on_negatives = own.log_odds(on_negatives).max(axis=0)
    return own, fit_sigmoids(best_on_positives[None], best_on_negatives[None])


def best_of_others(log_odds: Floats) -> Floats:
    """For each positive, the highest log-odds that the exemplar of another one gives it."""
    best: Floats = log_odds.max(axis=0, where=~np.eye(len(log_odds), dtype=bool), initial=-np.inf)
    return best
