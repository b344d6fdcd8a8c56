"""Every strategy by name. One that is added here is an option of `adapt` and of the command."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from . import sampled
from ._baselines import Deferring, Fill, Refitting
from ._strategy import Selecting, Strategy
from .bias._bias import BiasEstimator
from .parts import Parts
from .reference import feature_means, mean_filled

DEFAULT = "conditional"  # what "auto" means
AVERAGING = ("conditional", "average")


class Entry(NamedTuple):
    build: Callable[[Parts], Strategy]
    needs_kernel: bool = False
    is_compiled: bool = True
    learns: bool = False  # whether a reference row's answer gains from its being one
    is_slow: bool = False  # whether equation 8 is measured on a sample of the reference rows


def _rtbe(parts: Parts) -> Strategy:
    return BiasEstimator(
        parts.kernel, parts.decision, parts.reference, parts.terms, parts.loss, parts.full_scores
    )


def _project(parts: Parts) -> Strategy:
    return Selecting(parts.kernel, parts.decision)


def _zero(parts: Parts) -> Strategy:
    return Fill(parts.scorer, parts.decision, parts.source.origin)


def _mean(parts: Parts) -> Strategy:
    means = feature_means(parts.source.inputs, parts.reference)
    if parts.data is not None:  # of what was measured, not of what was drawn for its holes
        means = mean_filled(parts.data.rows, means).mean(axis=0)
    return Fill(parts.scorer, parts.decision, means)


def _retrain(parts: Parts) -> Strategy:
    from .retrain import Retrainer  # the one strategy that needs scikit-learn

    retrainer = Retrainer(parts.machine, parts.reference.rows, parts.terms, parts.cache_bytes)
    return Refitting(parts.scorer, parts.decision, retrainer.scores)


CATALOGUE = {
    "conditional": Entry(sampled.make_strategy, learns=True, is_slow=True),
    "average": Entry(partial(sampled.make_strategy, votes=False), learns=True, is_slow=True),
    "rtbe": Entry(_rtbe, needs_kernel=True),
    "project": Entry(_project, needs_kernel=True),
    "zero": Entry(_zero),
    "mean": Entry(_mean),
    "retrain": Entry(_retrain, needs_kernel=True, is_compiled=False, learns=True),
}


def for_complete_rows(parts: Parts, moves_threshold: bool = False) -> Strategy:
    own = parts.source.own_methods
    if own is None or moves_threshold:
        return Strategy(parts.scorer, parts.decision)
    return Deferring(parts.scorer, parts.decision, *own)
