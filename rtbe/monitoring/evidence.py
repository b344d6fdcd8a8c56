"""Whether two tallies differ by more than chance. `chance` is how often a test may be wrong to say so."""

from __future__ import annotations

from math import lgamma, log
from statistics import NormalDist

import numpy as np

from .._runtime.types import Flags, Floats

FEWEST_VALUES = 25  # on each side, for a mean to be about normal
TAIL_TERMS = 1000  # they shrink geometrically


def share_rose(before: Floats, now: Floats, factor: float, chance: float) -> Flags:
    """Which shares of ones are over `factor` times what they were, by Fisher's test with the mid p-value."""
    rose = (now[:, 1] > factor * before[:, 1]) & (before[:, 0] > 0) & (now[:, 0] > 0)
    for i in np.flatnonzero(rose):
        (n, share, _), (m, old_share, _) = now[i].tolist(), before[i].tolist()
        rose[i] = _upper_tail(round(n * share), round(n), round(m * old_share), round(m)) < chance
    return rose


def _upper_tail(ones: int, n: int, old_ones: int, m: int) -> float:
    """The chance that the `n` get more than `ones` of all the ones, and half that of exactly as many."""
    total = ones + old_ones
    first = _log_choose(n, ones) + _log_choose(m, old_ones) - _log_choose(n + m, total)
    k = np.arange(ones, min(n, total, ones + TAIL_TERMS), dtype=float)
    steps = np.log((n - k) * (total - k) / ((k + 1) * (m - total + k + 1)))
    return float(np.exp(first) / 2 + np.exp(first + steps.cumsum()).sum())


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def mean_moved(before: Floats, now: Floats, chance: float) -> Flags:
    """Which means differ under both Welch's and Student's test. Either alone errs on skewed values."""
    (m, old_mean, old_squares), (n, mean, squares) = before.T, now.T
    has_enough = np.minimum(m, n) >= FEWEST_VALUES
    m, n = np.maximum(m, 2), np.maximum(n, 2)
    welch = old_squares / (m * (m - 1)) + squares / (n * (n - 1))
    student = (old_squares + squares) / (m + n - 2) * (1 / m + 1 / n)
    z = -NormalDist().inv_cdf(chance / 2)
    t = z + (z**3 + z) / (4 * (np.minimum(m, n) - 1))  # Student's quantile, to first order
    return np.asarray(has_enough & (abs(mean - old_mean) > t * np.sqrt(np.maximum(welch, student))))


def errors_exceed(error: float, risk: float, n: float, chance: float) -> bool:
    """By Chernoff's bound, which holds though each row has a risk of its own."""
    risk = max(risk, 1e-12)
    if error <= risk:
        return False
    divergence = error * log(error / risk) + ((1 - error) * log((1 - error) / (1 - risk)) if error < 1 else 0)
    return n * divergence > -log(chance)


def deviations(tallies: Floats) -> Floats:
    return np.asarray(np.sqrt(tallies[..., 2] / np.maximum(tallies[..., 0] - 1, 1)))
