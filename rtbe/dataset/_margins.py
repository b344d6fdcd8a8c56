"""Leave-one-out scores of a linear SVM, an RBF SVM and nearest neighbours.

The SVMs minimise the squared hinge loss. On its support vectors such a machine is a ridge regression, for
which leaving a row out has a closed form. Kernels are approximated through landmark rows (Nystrom's method).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack

from .._runtime.types import Array, Indices
from ..inputs.mixed import MixedTable
from ._rows import Standardiser, row_blocks

N_NEIGHBOURS = 10
MOST_STEPS = 8
FEW_ROWS, N_FOLDS = 20, 4
SETTLED = 0.02  # the share of the support vectors that may still change
SWITCH_SPREAD = 0.4  # as a share of the range: about that of a pixel in the middle of a picture


class Points:
    """A table's rows as points: standardised numbers, then a 0 or 1 for each category and each hole."""

    def __init__(self, table: MixedTable, bins: Array) -> None:
        self._rows, self._bins = table.numbers, bins
        counts = np.array([np.bincount(column, minlength=256) for column in bins])
        is_flag = counts > 0
        self._numeric = np.setdiff1d(np.arange(len(bins)), list(table.text))
        is_flag[self._numeric, 1:] = False
        self._flags = np.nonzero(is_flag & (counts < bins.shape[1]))
        is_switch = [_is_switch(self._rows[:, i], bins[i], counts[i]) for i in self._numeric]
        self._standardise = Standardiser(
            self._rows[:, self._numeric] if table.text else self._rows,
            floors=SWITCH_SPREAD * np.array(is_switch),
        )

    def __getitem__(self, positions: Indices) -> Array:
        columns, values = self._flags
        flags = values == self._bins[np.ix_(columns, positions)].T
        numbers = self._standardise(self._rows[positions][:, self._numeric])
        return np.hstack([numbers, flags], dtype=np.float32)


def _is_switch(cells: Array, bins: Array, counts: Array) -> bool:
    """Whether a column mostly rests at one value, and is otherwise well on its way across its range.

    So is a pixel at the edge, which standardising would blow up. A count with a long tail is not.
    """
    rest = 1 + counts[1:].argmax()
    if not counts[rest] < counts[1:].sum() < 2 * counts[rest]:
        return False
    steps = abs(cells[(bins != rest) & (bins > 0)] / 2 - cells[(bins == rest).argmax()] / 2)
    return bool(np.median(steps) > steps.max() / 4)


class Kernel:
    """Linear without `gamma`, else RBF. `embed` gives rows coordinates whose products approximate it."""

    def __init__(self, landmarks: Array, gamma: float | None = None) -> None:
        self._landmarks, self._gamma, self._root = landmarks, gamma, None
        if gamma is not None or landmarks.shape[1] > len(landmarks):
            gram = self._to_landmarks(landmarks).astype(float)
            gram[np.diag_indices_from(gram)] += 1e-3 * max(gram.diagonal().mean(), 1)  # rows may repeat
            self._root = _inverse_root(gram)

    def embed(self, rows: Array) -> tuple[Array, Array]:
        """The coordinates, the last of which is for the bias, and what they miss of each row's square."""
        placed = rows if self._root is None else self._to_landmarks(rows) @ self._root.T
        missed = (np.vecdot(rows, rows) if self._gamma is None else 1) - np.vecdot(placed, placed)
        return np.column_stack([placed, np.ones(len(rows), np.float32)]), np.maximum(missed, 0)

    def score(self, rows: Array, weights: Array) -> Array:
        """``embed(rows)[0] @ weights``, but faster."""
        slopes = weights[:-1]
        if self._root is not None:
            rows, slopes = self._to_landmarks(rows), self._root.T @ slopes
        scores: Array = rows @ slopes + weights[-1]
        return scores

    def _to_landmarks(self, rows: Array) -> Array:
        if self._gamma is None:
            return rows @ self._landmarks.T
        exponents = _squared_distances(rows, self._landmarks)
        exponents *= -self._gamma
        return np.exp(exponents.clip(-30, 0, out=exponents), out=exponents)  # subnormal numbers are slow


def _squared_distances(a: Array, b: Array) -> Array:
    squares: Array = (-2 * a) @ b.T
    squares += np.vecdot(b, b)
    squares += np.vecdot(a, a)[:, None]
    return squares


def _inverse_root(matrix: Array) -> Array:
    root: Array = lapack.dtrtri(cholesky(matrix, lower=True, check_finite=False), lower=True)[0]
    return root.astype(np.float32)


class Svm(NamedTuple):
    weights: Array
    fitted: Array  # the score of each row
    left_out: Array  # its score, had it not been fitted


def fit_svm(placed: Array, missed: Array, signs: Array, C: float) -> Svm:
    """Both sides weigh alike. The arrays are those of `Kernel.embed`.

    The closed form takes the support vectors as given. Each row of a tiny side holds up many of the other's,
    so that it would look better than it is. Such rows are really left out, a fold at a time.
    """
    svm = _fit_once(placed, missed, signs, C)
    few = np.flatnonzero(signs * signs.sum() < 0)
    if 1 < len(few) < min(FEW_ROWS, len(signs) / N_FOLDS):
        for fold in np.array_split(few, min(N_FOLDS, len(few))):
            rest = np.delete(np.arange(len(signs)), fold)
            svm.left_out[fold] = placed[fold] @ _fit_once(placed[rest], missed[rest], signs[rest], C).weights
    return svm


def _fit_once(placed: Array, missed: Array, signs: Array, C: float) -> Svm:
    sizes = np.where(signs > 0, np.sum(signs > 0), np.sum(signs < 0))
    # What the coordinates miss of a row is a direction of its own, which acts as more slack.
    slack = sizes / (C * len(signs))
    root_weights = ((slack + missed) ** -0.5).astype(np.float32)
    is_support = np.ones(len(signs), bool)
    for _ in range(MOST_STEPS):
        support = np.flatnonzero(is_support)
        design = placed[support] * root_weights[support, None]
        root = _inverse_root(design.T @ design + np.eye(design.shape[1]))
        weights = root.T @ (root @ (design.T @ (signs * root_weights)[support]))
        scores = placed @ weights
        was_support, is_support = is_support, signs * scores < 1
        if np.sum(is_support != was_support) <= SETTLED * len(support):
            break
    whitened = design @ root.T
    leverage = np.minimum(np.vecdot(whitened, whitened), 0.999)
    shortfall, left_out = (signs - scores)[support], scores.copy()
    left_out[support] -= shortfall * leverage / (1 - leverage)
    scores[support] += shortfall * (missed * root_weights**2)[support]
    return Svm(weights, scores, left_out)


def neighbour_shares(rows: Array, n_positives: int, asked: Indices) -> Array:
    """The share of positives, which come first in `rows`, among the nearest others to each of `asked`."""
    count, shares = min(N_NEIGHBOURS, len(rows) - 1), np.empty(len(asked))
    for block in row_blocks(len(asked), len(rows), entries=2**19):
        squares = _squared_distances(rows[asked[block]], rows)
        squares[np.arange(len(squares)), asked[block]] = np.inf
        is_near = squares <= np.partition(squares, count - 1)[:, count - 1, None]
        line, column = np.divmod(np.flatnonzero(is_near), len(rows))
        shares[block] = np.bincount(line, column < n_positives) / np.bincount(line)
    return shares
