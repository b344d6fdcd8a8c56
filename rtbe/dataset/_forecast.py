"""The AP and the gain to expect of a class, with their bands. `bench.moments_fit` writes the constants."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array, Floats
from ._calibration import PREVALENCE, fit_sigmoids

MORE_ROWS = 100
WORDS = {
    "positives": "{} rows in the class",
    "negatives": "{} rows outside the class",
    "columns": "{} columns that vary",
    "holes": "{} of the cells missing",
}


class Trial(NamedTuple):
    """How classifiers did on one class against the rest. The first six are APs."""

    linear: float
    rbf: float
    neighbours: float
    rbf_expected: float  # by its calibrated scores alone, which is less noisy
    rbf_fitted: float  # on the rows that it was fitted to; all others are on rows left out
    forest: float
    repeats: float  # the share of rows that repeat another
    positives: int
    negatives: int
    width: int


def average_precision(on_positives: Array, on_negatives: Array) -> float:
    """With the positives weighted to PREVALENCE. Tied scores share a threshold."""
    recall, alarms = (
        1 - np.searchsorted(np.sort(side), on_positives) / len(side) for side in (on_positives, on_negatives)
    )
    return float(np.mean(PREVALENCE * recall / (PREVALENCE * recall + (1 - PREVALENCE) * alarms)))


def expected_precision(on_positives: Array, on_negatives: Array) -> float:
    """The AP if each row were positive with the probability that Platt's sigmoid gives it."""
    n, m = len(on_positives), len(on_negatives)
    scores = np.concatenate([on_positives, on_negatives], dtype=float)[None]
    probabilities = fit_sigmoids(scores[:, :n], scores[:, n:]).probabilities(scores)[0]
    order = np.argsort(-probabilities)
    weights = np.repeat([PREVALENCE / n, (1 - PREVALENCE) / m], [n, m])[order]
    hits = probabilities[order] * weights
    return float(np.average(np.cumsum(hits) / np.cumsum(weights), weights=hits))


# What follows takes one trial, or a Trial whose fields are arrays of many.


def ap_terms(trial: Trial) -> tuple[Floats, Floats]:
    """The classifiers' mean AP, and the terms of a linear correction to it."""
    mean = np.mean([trial.linear, trial.rbf, trial.neighbours], axis=0)
    return mean, _terms(trial.rbf_expected - trial.rbf, trial.repeats * mean, trial.negatives**-0.5)


def gain_terms(trial: Trial) -> tuple[Floats, Floats]:
    """The class's growth, and the terms of a log-linear model of the gain for each unit of it.

    Rows help where an SVM does better on those that it has seen than on others, and where there is both
    something to learn and room to improve.
    """
    gap = np.maximum(trial.rbf_fitted - trial.rbf, 0)
    level = (ap_terms(trial)[0] + trial.rbf_expected) / 2
    factors = gap + 0.1, level, 1.01 - level, trial.positives, trial.negatives, trial.width
    return np.log1p(MORE_ROWS / trial.positives), _terms(*map(np.log, factors))


def band_terms(trial: Trial, ap: Floats, gain: Floats) -> Floats:
    """The terms in which the ends of both bands are linear. The sampling error of a share comes first."""
    spread, few = np.sqrt(ap * (1 - ap)), trial.positives**-0.5
    return _terms(
        spread * few, spread, ap * few, few, ap * trial.negatives**-0.5, trial.repeats * spread, gain
    )


def _terms(*values: Any) -> Floats:
    return np.stack(np.broadcast_arrays(1.0, *values), axis=-1)


def estimates(trial: Trial, constants: Mapping[str, Any]) -> tuple[Floats, Floats]:
    """The AP and the gain."""
    mean, terms = ap_terms(trial)
    ap = np.clip(mean + terms @ constants["ap"], PREVALENCE, 0.999)
    growth, terms = gain_terms(trial)
    return ap, np.minimum(growth * np.exp(terms @ constants["gain"]), 1 - ap)


def forecast(trial: Trial, constants: Mapping[str, Any]) -> Floats:
    """A line for the AP and one for the gain: the estimate, and the low and high end of its band."""
    ap, gain = estimates(trial, constants)
    terms, lines = band_terms(trial, ap, gain), []
    for name, value, least in ("ap_band", ap, 0), ("gain_band", gain, -1):
        low, high = value + np.inner(constants[name], terms)
        lines.append([value, np.clip(low, least, value), np.clip(high, value, 1)])
    return np.array(lines)


class Extent(NamedTuple):
    """What the figures of one class rest on."""

    positives: int
    negatives: int
    columns: int  # those that vary
    holes: float  # as a share of their cells

    @classmethod
    def of(cls, rows: Array, n_positives: int) -> Extent:
        varying = rows[:, np.fmax.reduce(rows) > np.fmin.reduce(rows)]
        holes = float(np.isnan(varying).mean()) if varying.size else 0.0
        return cls(n_positives, len(rows) - n_positives, varying.shape[1], holes)


def outside(extent: Extent, ranges: Mapping[str, Sequence[float]]) -> tuple[str, ...]:
    """A phrase for each field that is beyond its range."""
    reasons = []
    for name, value in extent._asdict().items():
        low, high = ranges[name]
        if not low <= value <= high:
            side, limit = ("under", low) if value < low else ("over", high)
            reasons.append(WORDS[name].format(f"{side} {limit:{'.0%' if name == 'holes' else ',g'}}"))
    return tuple(reasons)
