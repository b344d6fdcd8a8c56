"""Exemplar detectors: each tells one positive row from the negatives. Scores here are uncalibrated."""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np
from sklearn.svm import SVC

from .._runtime.types import Floats
from ._rows import row_blocks

RIDGE = 2.0  # added to the covariance's diagonal, in units of the mean variance
LIFT = 3.0  # the square of a constant extra coordinate: with few features, angles alone lose too much
BACKGROUND_SHARE = 0.04  # of the negatives: those that count as a row's neighbours
SOFTENING = 1e-4  # keeps the square root from magnifying rounding noise between duplicates


class Placed(NamedTuple):
    """Rows that are not among the negatives, and where they lie with respect to them."""

    whitened: Floats
    to_negatives: Floats
    background: Floats


class ClosedFormDetectors:
    """Exemplar p scores row x by how much nearer x is to p than to its neighbours among the negatives.

    Distances are chords between directions, after whitening with the negatives' mean and covariance.
    A negative is always measured as if it had been left out of both. Otherwise negatives would differ
    from all other rows, and meaningless labels would look connected.
    """

    def __init__(self, negatives: Floats) -> None:
        self._mean = negatives.mean(axis=0)
        centred = negatives - self._mean
        count, width = centred.shape
        self._ridge = RIDGE * max(float(np.mean(centred**2)), 1e-6)
        # The covariance's axes, each as long as its standard deviation, from the smaller Gram matrix.
        centred /= np.sqrt(count)
        if width <= count:
            variances, axes = np.linalg.eigh(centred.T @ centred)
            self._axes = axes * np.sqrt(np.maximum(variances, 0))
        else:
            variances, mixtures = np.linalg.eigh(centred @ centred.T)
            self._axes = centred.T @ mixtures
        spreads = np.sqrt(variances + self._ridge)
        self._shrinkage = 1 / (spreads * (spreads + np.sqrt(self._ridge)))

        self._negatives = self._whiten(negatives)
        self._norms = _squared_norms(self._negatives)
        self._negative_background = _background(self._between_negatives())

    def place(self, rows: Floats) -> Placed:
        whitened = self._whiten(rows)
        norms = _squared_norms(whitened)[:, None]
        m, distances = len(self._negatives), whitened @ self._negatives.T
        shift, stretch = 1 / (m - 1), m / (m - 1)
        for block in row_blocks(*distances.shape):
            # Without negative u, the mean moves by -shift * u.
            dots = distances[block]
            aa = norms[block] + 2 * shift * dots + shift**2 * self._norms
            ab = stretch * (dots + shift * self._norms)
            bb = stretch**2 * self._norms
            # Sherman-Morrison takes it out of the covariance. Products are scaled by `kept`.
            weight = 1 / (m * stretch)
            kept = 1 - weight * bb
            distances[block] = _chord(aa * kept + weight * ab**2, ab, bb, LIFT * kept)
        return Placed(whitened, distances, _background(distances))

    def score_negatives(self, exemplars: Placed) -> Floats:
        """A row for each exemplar, a column for each negative."""
        return self._negative_background - exemplars.to_negatives

    def score(self, exemplars: Placed, rows: Placed) -> Floats:
        """A row for each exemplar, a column for each of `rows`."""
        return rows.background - _distances(exemplars.whitened, rows.whitened)

    def score_both_ways(self, exemplars: Placed, rows: Placed) -> tuple[Floats, Floats, Floats]:
        """`score(exemplars, rows)`, `score(rows, exemplars)`, and each row's score on itself."""
        distances = _distances(rows.whitened, exemplars.whitened)
        on_self = rows.background - np.sqrt(SOFTENING)
        return rows.background - distances.T, exemplars.background - distances, on_self

    def _whiten(self, rows: Floats) -> Floats:
        centred: Floats = rows - self._mean
        centred -= (centred @ self._axes * self._shrinkage) @ self._axes.T
        centred /= np.sqrt(self._ridge)
        return centred

    def _between_negatives(self) -> Floats:
        """The distance of each two negatives, with both left out."""
        m, distances = len(self._negatives), self._negatives @ self._negatives.T
        other, own = 1 / (m - 2), (m - 1) / (m - 2)
        same, cross = (m - 1) / m**2, 1 / m**2
        for block in row_blocks(m, m):
            # About the mean of the rest, u and v are a = own * u + other * v and b = other * u + own * v.
            uu, uv, vv = self._norms[block, None], distances[block], self._norms
            aa = own**2 * uu + 2 * own * other * uv + other**2 * vv
            bb = other**2 * uu + 2 * own * other * uv + own**2 * vv
            ab = own * other * (uu + vv) + (own**2 + other**2) * uv
            # The covariance loses same * (a a' + b b') - cross * (a b' + b a'): Woodbury, 2 x 2.
            area = aa * bb - ab**2
            kept = 1 - same * (aa + bb) + 2 * cross * ab + (same**2 - cross**2) * area
            with np.errstate(invalid="ignore", divide="ignore"):  # the diagonal means nothing
                distances[block] = _chord(aa - same * area, ab - cross * area, bb - same * area, LIFT * kept)
        np.fill_diagonal(distances, np.inf)
        return distances


def _squared_norms(rows: Floats) -> Floats:
    norms: Floats = np.einsum("ij,ij->i", rows, rows)
    return norms


def _distances(a: Floats, b: Floats) -> Floats:
    distances, aa, bb = a @ b.T, _squared_norms(a)[:, None], _squared_norms(b)
    for block in row_blocks(*distances.shape):
        distances[block] = _chord(aa[block], distances[block], bb, LIFT)
    return distances


def _chord(aa: Floats, ab: Floats, bb: Floats, lift: Floats | float) -> Floats:
    """The distance between the directions of two lifted vectors, from their inner products."""
    cosine = (ab + lift) / np.sqrt((aa + lift) * (bb + lift))
    chord: Floats = np.sqrt(1 + SOFTENING - np.minimum(cosine, 1))
    return chord


def _background(to_negatives: Floats) -> Floats:
    """Each row's mean distance to its nearest negatives."""
    count = ceil(BACKGROUND_SHARE * to_negatives.shape[1])
    nearest = (
        np.partition(to_negatives[block], count - 1)[:, :count] for block in row_blocks(*to_negatives.shape)
    )
    return np.concatenate([distances.mean(axis=1) for distances in nearest])


def exemplar_svms(exemplars: Floats, negatives: Floats) -> Iterator[Floats]:
    """The weights of a linear SVM for each exemplar. Calibration supplies the bias."""
    rows = np.vstack([exemplars[:1], negatives])
    labels = np.arange(len(rows)) == 0
    # All problems share the negatives' inner products; only the first row and column change.
    gram = rows @ rows.T
    svm = SVC(kernel="precomputed", C=1 / rows.shape[1], class_weight={True: 50, False: 1})
    for exemplar in exemplars:
        rows[0] = exemplar
        gram[0] = gram[:, 0] = rows @ exemplar
        svm.fit(gram, labels)
        yield svm.dual_coef_[0] @ rows[svm.support_]
