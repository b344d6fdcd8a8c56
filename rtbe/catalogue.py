"""Every strategy by name. One that is added here is an option of `adapt` and of the command."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ._strategy import Selecting, Strategy
from .bias._baselines import Fill, Refitting
from .bias._bias import BiasEstimator
from .completion.estimates import estimator_for
from .completion.method import make_rule
from .parts import Parts

DEFAULT = "conditional"  # what "auto" means
AVERAGING = ("conditional", "average")


class Entry(NamedTuple):
    build: Callable[[Parts], Strategy]
    needs_kernel: bool = False
    is_compiled: bool = True
    learns: bool = False  # whether a row's answer gains from its being among the data
    is_slow: bool = False  # whether equation 8 is measured on only some of the sample


def _conditional(parts: Parts, votes: bool = True) -> Strategy:
    completer = parts.completer  # which fits the rule too
    rule = make_rule(
        parts.fitted, parts.scorer, parts.decision, completer, parts.source.task, parts.priors, votes
    )
    rule.estimate_by(*estimator_for(parts.source, parts.scorer, parts.decision, completer))
    return rule


def _rtbe(parts: Parts) -> Strategy:
    return BiasEstimator(
        parts.kernel, parts.decision, parts.sample, parts.terms, parts.loss, parts.full_scores
    )


def _project(parts: Parts) -> Strategy:
    return Selecting(parts.kernel, parts.decision)


def _zero(parts: Parts) -> Strategy:
    return Fill(parts.scorer, parts.decision, parts.source.origin)


def _mean(parts: Parts) -> Strategy:
    return Fill(parts.scorer, parts.decision, parts.means)


def _retrain(parts: Parts) -> Strategy:
    from .bias.retrain import Retrainer  # the one strategy that needs scikit-learn

    retrainer = Retrainer(parts.machine, parts.sample.rows, parts.terms, parts.cache_bytes)
    return Refitting(parts.scorer, parts.decision, retrainer.scores)


CATALOGUE = {
    "conditional": Entry(_conditional, learns=True, is_slow=True),
    "average": Entry(partial(_conditional, votes=False), learns=True, is_slow=True),
    "rtbe": Entry(_rtbe, needs_kernel=True),
    "project": Entry(_project, needs_kernel=True),
    "zero": Entry(_zero),
    "mean": Entry(_mean),
    "retrain": Entry(_retrain, needs_kernel=True, is_compiled=False, learns=True),
}
