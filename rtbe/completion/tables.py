"""One class of a fitted mixture, as the compiled loops read it. `_mixture.pyx` has the notation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._runtime.types import Array, Floats
from .mixture import RANK_STEP as PANEL

FAR = 1e200  # the distance of a component that is not there
MAX_HOLE_VALUES = 1 << 18  # 2 MB for all classes' `precision` and `couplings`, which grow as features squared


class Tables(NamedTuple):
    """All is in warped units. Whatever is read a panel at a time is padded to one."""

    mean: Floats
    factors: Floats  # W
    precisions: Floats  # 1 / D
    residuals: Floats  # the variance of each feature that the factors leave
    losses: (
        Floats  # for each feature: the log of its noise, and what its residual adds to the score's variance
    )
    score_factors: Floats  # whose product with M^-1 is what the factors add to that variance
    centres: Floats  # in panels
    lengths: Floats  # their squares
    masses: Floats
    steepness: Floats
    # With every feature present: M, its inverse and the offsets.
    information: Floats
    covariance: Floats
    offsets: Floats
    precision: Floats | None  # P
    couplings: Floats | None  # the columns of A, and then A times each centre, in panels
    log_noise: float
    log_determinant: float  # of M
    settled_variance: float  # what the factors seem to add to the score's even so
    score_variance: float  # with nothing present


def of_class(fitted: Mapping[str, Array], label: int) -> Tables:
    n_classes, n_features, rank = fitted["factors"].shape
    factors, residuals, noise, score_axes, score_residuals = (
        fitted[name][label] for name in ("factors", "residuals", "noise", "score_axes", "score_residuals")
    )
    own = slice(first := fitted["counts"][:label].sum(), first + fitted["counts"][label])
    centres, score_factors = fitted["centres"][own], score_axes.T @ score_axes
    weighted = factors / noise[:, np.newaxis]
    information = np.eye(rank) + weighted.T @ factors
    strengths, axes = np.linalg.eigh(information)
    covariance = axes / np.maximum(strengths, 1) @ axes.T  # they are below 1 only by rounding
    lengths = np.square(centres).sum(axis=1)
    settled_variance = float(np.vdot(score_factors, covariance))
    precision = couplings = None
    if n_features * (n_classes * (n_features + rank) + len(fitted["centres"])) <= MAX_HOLE_VALUES:
        gains = weighted @ covariance
        precision = np.diag(1 / noise) - gains @ weighted.T
        couplings = _panels(np.concatenate([gains.T, centres @ gains.T]))
    return Tables(
        _padded(fitted["means"][label]),
        factors,
        _padded(1 / noise),
        residuals,
        np.column_stack([np.log(noise), score_residuals]),
        score_factors,
        _panels(centres),
        _padded(lengths, FAR),
        _padded(fitted["masses"][own]),
        _padded(fitted["steepness"][own]),
        information,
        covariance,
        _padded(lengths - (centres @ covariance * centres).sum(axis=1), FAR),
        precision,
        couplings,
        np.log(noise).sum(),
        np.log(np.maximum(strengths, 1)).sum(),
        settled_variance,
        score_residuals.sum() + np.trace(score_factors) - settled_variance,
    )


def _padded(values: Floats, fill: float = 0.0) -> Floats:
    return np.concatenate([values, np.full((-len(values) % PANEL, *values.shape[1:]), fill)])


def _panels(vectors: Floats) -> Floats:
    padded = _padded(vectors)
    return padded.reshape(len(padded) // PANEL, PANEL, vectors.shape[1]).transpose(0, 2, 1)
