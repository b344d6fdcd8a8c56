"""The highest risk to answer at, such that the answered rows err rarely enough, with a stated confidence.

After Angelopoulos, Bates, Candès, Jordan and Lei, "Learn then Test". Thresholds are tried from the lowest up,
each by an exact binomial test. A test that passes hands its level on to the next, and one that fails loses
it, so the chance of any false pass is at most the sum of the levels that were put in.
"""

from __future__ import annotations

import math
import warnings

import numpy as np

from .._runtime.checks import check_share
from .._runtime.types import Array, Flags, Floats

TIED = 1e-3  # risks within this share are answered together, since rounding may be all that parts them
N_THRESHOLDS = 40
STARTS, LAST_RESORT = (2, 4, 8, 32, 128, 512), 0.25


def certified_threshold(wrong: Flags, risks: Floats, error_rate: float, confidence: float) -> float:
    """Minus infinity, which answers nothing, where no threshold passes."""
    from scipy.special import bdtr  # slow to import

    check_share("confidence", confidence)
    if error_rate >= 1:
        return min(float(risks.max()) * (1 + TIED), 1.0)
    fewest = math.ceil(math.log1p(-confidence) / math.log1p(-error_rate)) if error_rate else math.inf
    if len(risks) < fewest:
        warnings.warn(
            f"Showing an error rate of {error_rate:g} with confidence {confidence:g} takes at least "
            f"{fewest:,} held-out rows, and there are {len(risks):,}. The limit answers no row.",
            stacklevel=3,
        )
        return -math.inf
    order = np.argsort(risks)
    risks, errors = risks[order], np.cumsum(wrong[order])
    planned, levels = _plan(int(fewest), len(risks), 1 - confidence)
    limits = np.minimum(risks[planned - 1] * (1 + TIED), 1)
    counts = np.searchsorted(risks, limits, side="right")
    threshold, level = -math.inf, 0.0
    for limit, added, chance in zip(
        limits, levels, bdtr(errors[counts - 1], counts, error_rate), strict=True
    ):
        if chance <= level + added:
            threshold, level = float(limit), level + added
        else:
            level = 0.0
    return threshold


def _plan(fewest: int, n_rows: int, level: float) -> tuple[Array, Floats]:
    """How many rows each threshold answers, and the level that is put in there.

    A start among few rows fails on a stray error, and one among many on rows that are too hard: so there
    are several. Those after the first three are a last resort, and get little of the level.
    """
    starts = [fewest * times for times in STARTS if fewest * times < n_rows] or [n_rows]
    shares = np.where(np.arange(len(starts)) < 3, 1, LAST_RESORT)
    counts = np.union1d(starts, np.linspace(starts[0], n_rows, N_THRESHOLDS).astype(int))
    return counts, (np.c_[counts] == starts) @ (level * shares / shares.sum())
