"""One class of a fitted mixture, as the compiled loops read it. `_completion.pyx` has the notation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..._runtime.types import Array, Floats
from .mixture import RANK_STEP as PANEL

FAR = 1e200  # the distance of a component that is not there
MAX_HOLE_VALUES = 1 << 18  # 2 MB for all classes' `precision` and `couplings`, which grow as features squared


class Tables(NamedTuple):
    """All is in warped units. Whatever is read a panel at a time is padded to one."""

    mean: Floats
    factors: Floats  # W
    noise: Floats  # D
    precisions: Floats  # 1 / D
    residuals: Floats  # the variance of each feature that the factors leave
    scales: Floats  # a feature's own units in each warped one, on average
    stretches: Floats  # from each feature's variance here to what it adds to the score's
    # For each feature: the log of its noise; what its residual, and all its variance, add to the score's;
    # and its variance in its own units.
    losses: Floats
    centres: Floats  # in panels
    lengths: Floats  # their squares
    # With every feature present: M, its inverse and the offsets.
    information: Floats
    covariance: Floats
    offsets: Floats
    precision: Floats | None  # P
    couplings: Floats | None  # the columns of A, and then A times each centre, in panels


def tables(fitted: Mapping[str, Array], label: int, centres: Floats) -> Tables:
    n_classes, n_features, rank = fitted["factors"].shape
    factors, residuals, noise = (fitted[name][label] for name in ("factors", "residuals", "noise"))
    variances = np.square(factors).sum(axis=1) + residuals
    with np.errstate(over="ignore"):
        stretches = np.minimum(fitted["stretches"][label] * fitted["sensitivities"][label], 1e200)
    own_variances = fitted["stretches"][label] * variances
    weighted = factors / noise[:, np.newaxis]
    information = np.eye(rank) + weighted.T @ factors
    strengths, axes = np.linalg.eigh(information)
    covariance = axes / np.maximum(strengths, 1) @ axes.T  # they are below 1 only by rounding
    lengths = np.square(centres).sum(axis=1)
    precision = couplings = None
    if n_features * (n_classes * (n_features + rank) + len(fitted["centres"])) <= MAX_HOLE_VALUES:
        gains = weighted @ covariance
        precision = np.diag(1 / noise) - gains @ weighted.T
        couplings = _panels(np.concatenate([gains.T, centres @ gains.T]))
    return Tables(
        _padded(fitted["means"][label]),
        factors,
        noise,
        _padded(1 / noise),
        residuals,
        np.sqrt(fitted["stretches"][label]),
        stretches,
        np.column_stack([np.log(noise), stretches * residuals, stretches * variances, own_variances]),
        _panels(centres),
        _padded(lengths, FAR),
        information,
        covariance,
        _padded(lengths - (centres @ covariance * centres).sum(axis=1), FAR),
        precision,
        couplings,
    )


def _padded(values: Floats, fill: float = 0.0) -> Floats:
    return np.concatenate([values, np.full((-len(values) % PANEL, *values.shape[1:]), fill)])


def _panels(vectors: Floats) -> Floats:
    padded = _padded(vectors)
    return padded.reshape(len(padded) // PANEL, PANEL, vectors.shape[1]).transpose(0, 2, 1)
