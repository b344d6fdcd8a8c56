"""How strongly the whole class, and not just its nearest exemplar, claims each row."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.special import expit, logit

from .._runtime.types import Floats
from ._calibration import fit_sigmoids
from ._rows import row_blocks

MOST_FITTED = 2000  # rows of each side; the time grows with the cube
LINEAR_PENALTY = 5.0  # the RBF classifier's is 1


class ClassEvidence:
    """Calibrated scores of a linear and an RBF ridge classifier, with both sides weighted alike.

    A row that they were fitted on is scored as if it had been left out, which has a closed form.
    """

    def __init__(self, positives: Floats, negatives: Floats) -> None:
        sides = positives, negatives
        fitted = [np.random.default_rng(0).permutation(len(side)) < MOST_FITTED for side in sides]
        rows, is_fitted = np.vstack(sides), np.concatenate(fitted)
        self._rows = rows[is_fitted]
        self._norms = np.vecdot(self._rows, self._rows)
        self._variance = max(float(self._rows.var(axis=0).sum()), 1e-6)

        counts = np.array([side.sum() for side in fitted])
        signs, noise = np.repeat([1.0, -1.0], counts), np.repeat(2 * counts / counts.sum(), counts)
        self._weights, scores = np.empty((2, len(signs))), np.empty((2, len(rows)))
        for i, kernel in enumerate(self._kernels(self._rows)):
            kernel[np.diag_indices_from(kernel)] += noise
            factor = cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
            root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]  # of the inverse
            self._weights[i] = root.T @ (root @ signs)
            scores[i, is_fitted] = signs - self._weights[i] / np.vecdot(root.T, root.T)
        scores[:, ~is_fitted] = self._score(rows[~is_fitted])
        self._sigmoids = fit_sigmoids(scores[:, : len(positives)], scores[:, len(positives) :])
        self.on_positives = self._sigmoids.probabilities(scores[:, : len(positives)])

    def on(self, rows: Floats) -> Floats:
        """Each classifier's probabilities for rows that are new to it."""
        return self._sigmoids.probabilities(self._score(rows))

    def _score(self, rows: Floats) -> Floats:
        scores = np.empty((2, len(rows)))
        for block in row_blocks(len(rows), len(self._rows), entries=2**21):
            for i, kernel in enumerate(self._kernels(rows[block])):
                scores[i, block] = kernel @ self._weights[i]
        return scores

    def _kernels(self, rows: Floats) -> Iterator[Floats]:
        """Each has 1 added, which gives the classifier an intercept."""
        dots = rows @ self._rows.T
        yield dots / LINEAR_PENALTY + 1
        dots *= 2
        dots -= self._norms
        dots -= np.vecdot(rows, rows)[:, None]
        dots /= self._variance
        np.exp(dots, out=dots)
        dots += 1
        yield dots


def shift_to_agree(best: Floats, evidence: Floats) -> Floats:
    """What to add to each row's log-odds, so that its `best` probability is averaged with the `evidence`.

    The exemplars keep their order and their distances from the best, which say what resembles what.
    """
    mean = np.vstack([expit(best), evidence]).mean(axis=0)
    shift: Floats = logit(np.clip(mean, 1e-12, 1 - 1e-12)) - best
    return shift
