"""What each task's rule takes from the trial."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from .._runtime.types import Flags, Floats, Indices
from ..reference.picture import softmax
from ..scorers.head import Head
from ._rules import LabelRule
from .trial import Observed

SHARPNESSES = np.r_[0, np.geomspace(0.25, 256, 21)]
# The log loss of moving a weight's log by 1 from its start, for each bit that the classes hold, up to one.
CAUTION = 0.003
FADING = 3  # a row loses its advantage as this power of the share of its score that is still known
COVERED = 0.95  # the share of the trial's values that two standard deviations must hold
LEAST_SPREAD = 0.25  # a row that gets no correction must still have a variance
INTERACTION = 3.0  # how far a one-class model's drop under a mask may be from the sum of its holes' own
DROP_NOISE = 0.01  # the variance of a measured drop, beside that of the drops


class Weights(NamedTuple):
    """formulas.h has what these go into. As they stand, the answer is the source's plain average."""

    spread: float = 0.0
    gain: float = 1.0
    prior: float = 0.0
    vote: float = 0.0
    fade: float = 0.0


START = Weights(spread=1.0, gain=0.5, prior=1.0, vote=1.0, fade=1.0)


class Tried(NamedTuple):
    """The rows of a trial, and what is known of them with no holes."""

    weights: Floats  # which add up to 1
    scores: Floats
    advantages: Floats
    targets: Floats  # each class's probability
    masks: Indices

    def honest(self, margins: Floats, seen: Observed) -> Floats:
        """The margins that the rows would have, had the source been trained without them."""
        return np.asarray(margins - self.advantages * np.c_[(1 - seen.unknown) ** FADING])

    def log_loss(self, probabilities: Floats) -> float:
        return float(-(self.weights @ (self.targets * np.log(probabilities + 1e-12))).sum())


def best_sharpness(log_likelihoods: Floats, tried: Tried, shares: Floats) -> float:
    """That under which the mixture best tells the classes by itself. It has likelihoods for each."""
    return float(
        SHARPNESSES[np.argmin([tried.log_loss(softmax(own + np.log(shares))) for own in log_likelihoods])]
    )


def drift(seen: Observed, tried: Tried) -> Floats:
    """A mean completion is more ordinary than any real row, so its scores are off to one side."""
    weights = tried.weights * seen.unknown
    return np.asarray(weights @ (tried.scores - seen.scores) / (weights @ seen.unknown + 1e-300))


def label_weights(
    rule: LabelRule, head: Head, seen: Observed, tried: Tried, drifts: Floats, votes: bool
) -> Weights:
    """Those with the least log loss. The vote and the prior share a weight, so that they make a posterior."""
    margins = tried.honest(head.margins(seen.scores + np.outer(seen.unknown, drifts)) + seen.excess, seen)
    shares = tried.weights @ tried.targets + 1e-300
    caution = CAUTION * float(np.clip(-shares @ np.log2(shares), 1e-6, 1))

    def weights(logs: Floats) -> Weights:
        spread, gain, prior, fade = np.exp(logs) * (START.spread, START.gain, START.prior, START.fade)
        return Weights(spread, gain, prior, votes * prior, fade)

    def loss(logs: Floats) -> float:
        return tried.log_loss(rule.beliefs(weights(logs), margins, seen)) + caution * float(logs @ logs)

    return weights(_least(loss, 4))


def label_loss(rule: LabelRule, head: Head, seen: Observed, tried: Tried, weights: Weights) -> float:
    """The log loss of draws, which have no drift."""
    margins = tried.honest(head.margins(seen.scores) + seen.excess, seen)
    return tried.log_loss(rule.beliefs(weights, margins, seen))


def value_weights(seen: Observed, tried: Tried) -> tuple[Weights, Floats, float]:
    """The gain and the drift with the least squared error, the spread that covers it, and that error."""
    scores, roots = seen.scores[:, 0], np.sqrt(tried.weights)
    errors, centre = tried.scores[:, 0] - scores, tried.weights @ scores
    terms = np.c_[seen.unknown] * np.c_[np.ones(len(scores)), scores - centre]
    shift, growth = np.linalg.lstsq(np.c_[roots] * terms, roots * errors)[0]
    growth = np.clip(growth, -1, 0)
    corrections = terms @ (shift, growth)
    squares = np.square(errors - corrections)
    return (
        Weights(spread(squares, seen.variances, tried.weights, corrections**2), 1 + growth),
        np.array([shift - growth * centre]),
        float(tried.weights @ squares),
    )


def spread(squares: Floats, variances: Floats, weights: Floats, added: Floats | float = 0) -> float:
    """What these variances must be multiplied by, to cover these squared errors once `added` is added."""
    ratios = (squares / 4 - added) / (variances + 1e-6 * weights @ variances + 1e-300)
    covering = np.quantile(ratios, COVERED, weights=weights, method="inverted_cdf")
    matching = weights @ (squares - added) / (weights @ variances + 1e-300)
    return min(max(float(covering), float(matching), LEAST_SPREAD), 1e100)


def drops(seen: Observed, tried: Tried, overlaps: Floats, masks: Flags) -> Floats:
    """Of an InlierRule, so that ordinary rows raise alarms as often under each mask as without one.

    The drop is measured under each tried mask, and is a Gaussian process's mean between them.
    """
    is_alarm = (tried.scores - tried.advantages <= 0)[:, 0]
    rate = max(np.average(is_alarm, weights=tried.weights), 1 / len(is_alarm))
    scores, found = tried.honest(seen.scores, seen)[:, 0], np.zeros(len(masks))
    for mask in range(len(masks)):
        own = tried.masks == mask
        found[mask] = np.quantile(
            scores[own], min(rate, 1), weights=tried.weights[own], method="inverted_cdf"
        )
    # Some detectors' scores have no floor, and making up for that would end all alarms.
    found = np.maximum(found, -max(np.median(tried.scores), 0))
    covariances = np.expm1(masks @ overlaps)
    noise = DROP_NOISE * covariances.diagonal() + 1e-9
    return np.asarray(np.linalg.solve(covariances + np.diag(noise), found))


def _least(loss: Callable[[Floats], float], size: int) -> Floats:
    """By compass search from 0. Its grid keeps rounding from changing the result."""
    best, step = np.zeros(size), 1.0
    loss_at = cache(lambda *point: loss(np.array(point)))  # the search comes back to many points
    least = loss_at(*best)
    while step > 0.1:
        before = least
        for direction in np.vstack([np.eye(size), -np.eye(size)]):
            while (found := loss_at(*(best + step * direction))) < least - 1e-7:
                best, least = best + step * direction, found
        step /= 1 if least < before else 2
    return best
