"""A fitted mixture, as the compiled loops read it.

`_mixture.pyx` has the notation, and `completion.h` the layouts. All is in warped units, and the factors are
in coordinates that make M the identity when nothing is missing.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from .._runtime.types import Array, Floats
from .mixture import RANK_STEP as PANEL
from .warp import ratio

FAR = 1e30  # the distance of a component that is not there
MAX_HOLE_VALUES = 1 << 19  # for the leftovers and the couplings, which grow as the features squared
# Rounding grows with the largest eigenvalue of M. Up to this, float32 keeps three digits of the smallest.
MAX_SINGLE_INFORMATION = 1e4


class Family(NamedTuple):
    """One class. Whatever is read a panel at a time is padded to one."""

    mean: Floats
    scales: Floats  # 1 / sqrt(D)
    roots: Floats  # sqrt(D)
    factors: Floats  # V
    prior: Floats  # M with nothing present
    score_factors: Floats  # whose product with M^-1 is what the factors add to the score's variance
    centres: Floats  # in panels
    lengths: Floats  # their squares, as they were fitted
    masses: Floats
    steepness: Floats
    offsets: Floats  # with every feature present
    couplings: Floats | None  # for each feature, its line of V times each centre


class Tables:
    """The score's variances are in units of `variance_unit`, so that any precision holds them.

    A triangular change of coordinates leaves the draws as they are. With `has_plain_scores` they are
    then turned to make the score factors diagonal, which spares each new mask a product of matrices.
    """

    def __init__(self, fitted: Mapping[str, Array], priors: Floats, has_plain_scores: bool) -> None:
        self._fitted, self._priors, self.has_plain_scores = fitted, priors, has_plain_scores
        n_classes, n_features, _ = fitted["factors"].shape
        factors = fitted["factors"] / np.sqrt(fitted["noise"])[..., np.newaxis]
        strengths, axes = np.linalg.eigh(factors.mT @ factors)
        self._strengths = 1 + np.maximum(strengths, 0)  # they are below 0 only by rounding
        basis = np.linalg.qr(axes.mT / np.sqrt(self._strengths)[..., np.newaxis]).R.mT
        basis *= np.sign(basis.diagonal(axis1=1, axis2=2))[:, np.newaxis]
        if has_plain_scores:
            basis = basis @ np.linalg.svd(fitted["score_axes"] @ basis).Vh.mT
        self._basis, self._factors, self._score_axes = basis, factors @ basis, fitted["score_axes"] @ basis
        self._open_variances = np.square(fitted["score_axes"]).sum(axis=(1, 2))
        self._open_variances += fitted["score_residuals"].sum(axis=1)
        self.variance_unit = max(self._open_variances.max(), 1e-300)
        n_values = n_features * (max(n_classes, PANEL) * n_features + len(fitted["centres"]))
        self._is_narrow = n_values <= MAX_HOLE_VALUES
        self.has_centres = bool(len(fitted["centres"]) > n_classes or fitted["centres"].any())
        self.fits_single = bool(self._strengths.max() <= MAX_SINGLE_INFORMATION)

        knots = fitted["knots"]
        self.middles, self.ranges = knots[:, knots.shape[1] // 2], knots[:, -1] - knots[:, 0]
        self.units = ratio(np.ones(n_features), self.ranges * (self.ranges > 1e-200))
        self._knots = (knots - np.c_[self.middles]) * np.c_[self.units]

    def family(self, label: int) -> Family:
        fitted, factors, basis = self._fitted, self._factors[label], self._basis[label]
        own = slice(first := fitted["counts"][:label].sum(), first + fitted["counts"][label])
        centres, roots = fitted["centres"][own] @ basis, np.sqrt(fitted["noise"][label])
        lengths = np.square(fitted["centres"][own]).sum(axis=1)
        score_factors = self._score_axes[label].T @ self._score_axes[label] / self.variance_unit
        return Family(
            _padded(fitted["means"][label]),
            _padded(1 / roots),
            roots,
            factors,
            basis.T @ basis,
            score_factors.diagonal() if self.has_plain_scores else score_factors,
            _bundles(centres, PANEL),
            _padded(lengths, FAR),
            _padded(fitted["masses"][own]),
            _padded(fitted["steepness"][own]),
            _padded(lengths - np.square(centres).sum(axis=1), FAR),
            factors @ _padded(centres).T if self._is_narrow else None,
        )

    def ramps(self, lanes: int) -> Floats:
        """Of the warp, in bundles of features."""
        return _bundles(_ramps(self._knots, self._fitted["warped_knots"]), lanes)

    def ramps_back(self) -> Floats:
        return _ramps(self._fitted["warped_knots"], self._knots)

    def losses(self, lanes: int) -> Floats:
        """For each feature: the log of its noise, and what its residual adds to the score's variance."""
        residuals = self._fitted["score_residuals"] / self.variance_unit
        return _bundles(np.stack([np.log(self._fitted["noise"]), residuals], axis=2), lanes)

    def constants(self, lanes: int) -> Floats:
        """For each class: its covariance's log determinant; the variance that the score seems to have with
        nothing missing; what it has beyond that with nothing present; and its log prior.
        """
        settled = np.square(self._score_axes).sum(axis=(1, 2))
        constants = np.c_[
            np.log(self._fitted["noise"]).sum(axis=1) + np.log(self._strengths).sum(axis=1),
            settled / self.variance_unit,
            (self._open_variances - settled) / self.variance_unit,
            np.log(self._priors),
        ]
        return _bundles(np.r_[constants, np.tile([0, 0, 0, -FAR], (-len(constants) % lanes, 1))], lanes)

    def leftovers(self, lanes: int) -> Floats | None:
        if not self._is_narrow:
            return None
        factors = self._factors
        return _bundles(np.eye(factors.shape[1]) - factors @ factors.mT, lanes, "edge")


def _ramps(knots: Floats, results: Floats) -> Floats:
    """For each feature: the first knot and its result, and then each knot and the slope up to it."""
    slopes = np.diff(results) / np.maximum(np.diff(knots), 1 / FAR)
    return np.stack([knots, np.c_[results[:, 0], slopes]], axis=2)


def _padded(values: Floats, fill: float = 0.0) -> Floats:
    return np.concatenate([values, np.full((-len(values) % PANEL, *values.shape[1:]), fill)])


def _bundles(values: Floats, lanes: int, spare: Literal["constant", "edge"] = "constant") -> Floats:
    """The first axis is cut into bundles, and its place within each comes last."""
    padded = np.pad(values, [(0, -len(values) % lanes)] + [(0, 0)] * (values.ndim - 1), spare)
    return np.moveaxis(padded.reshape(len(padded) // lanes, lanes, *values.shape[1:]), 1, -1)
