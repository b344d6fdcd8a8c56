"""Classifiers that score each row as if they had not seen it. All that `describe` says rests on them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from .._runtime.types import Array, Floats, Indices
from ..inputs.mixed import MixedTable
from ..inputs.sets import check_dense_size
from ._forecast import Trial, average_precision, expected_precision
from ._forest import binned, grow_forest
from ._labels import Beliefs, weigh_labels
from ._margins import Kernel, Points, Svm, fit_svm, neighbour_shares
from ._rows import MIN_POSITIVES, row_blocks

COSTS = 0.1, 1.0  # the C of the linear and the RBF SVM
MOST_LANDMARKS = 800
MOST_ASKED = 1000  # rows of each side, for their neighbours
MOST_SCORES = 2**27  # rows times classes
MOST_WEIGHED = 400_000  # of those, to fit the blend
FEWEST_VOTES, WIDEST_MARGIN = 0.02, 3  # keep any one classifier from being certain


class Sides(NamedTuple):
    """The rows that one class's SVMs are fitted to."""

    positives: Indices
    negatives: Indices


class Verdict(NamedTuple):
    """Classes go by their codes. Those of one row are pooled, so `beliefs` goes by place in `judged`."""

    order: Indices  # of the rows, at random
    sides: dict[int, Sides]
    trials: dict[int, Trial]
    leaves: Array
    judged: Indices
    beliefs: Beliefs

    def probabilities(self, code: int) -> Floats:
        found: Floats = self.beliefs.label[np.searchsorted(self.judged, code)]
        return found

    def second_opinion(self, code: int, rows: Indices) -> tuple[Floats, Indices, dict[int, float]]:
        """Each row's doubt and its likeliest other class, and the shares that are taken for others."""
        guesses = self.judged[self.beliefs.label[:, rows].argmax(axis=0)]
        taken_for = {other: n / len(rows) for other, n in Counter(guesses.tolist()).items() if other != code}
        return self.beliefs.doubt[rows], self.judged[self.beliefs.other[rows]], taken_for


def judge(
    table: MixedTable,
    codes: Indices,
    measured: Sequence[int],
    max_class_size: int = 2000,
    max_negatives: int = 2000,
    random_state: int | np.random.RandomState | None = 0,
    advance: Callable[[int], object] = lambda _: None,
) -> Verdict:
    """Fit the forest, and each class's SVMs. `advance` is told of each tree and each `measured` class."""
    random, is_lone = check_random_state(random_state), np.bincount(codes)[codes] < MIN_POSITIVES
    judged, places = np.unique(np.where(is_lone, codes[is_lone.argmax()], codes), return_inverse=True)
    if len(codes) * len(judged) > MOST_SCORES:
        raise ValueError(
            f"{len(codes):,} rows in {len(judged):,} classes need more than the limit of {MOST_SCORES:,} "
            "scores. Pass a sample of the rows, or of the classes."
        )
    bins = binned(table)
    order = random.permutation(_sorted_rows(table.numbers, bins, places))
    sides = [
        Sides(order[places[order] == place][:max_class_size], order[places[order] != place][:max_negatives])
        for place in range(len(judged))
    ]
    panel = Panel(Points(table, bins), sides, order)
    forest = grow_forest(
        bins, np.isin(np.arange(len(bins)), list(table.text)), places, order, random, advance
    )

    svms, trials = [], {}
    for place, (code, pair) in enumerate(zip(judged.tolist(), sides, strict=True)):
        fitted, shares = panel.fit(pair)
        svms.append(fitted)
        if code in measured:
            trials[code] = _trial(
                panel.points(pair), pair, fitted, shares, forest.shares[:, :, place].mean(axis=0)
            )
            advance(1)
    margins = panel.score(svms, sides).clip(-WIDEST_MARGIN, WIDEST_MARGIN)
    scores = np.concatenate([np.log(forest.shares + FEWEST_VOTES), margins])
    beliefs = weigh_labels(scores, places, order[: max(MOST_WEIGHED // len(judged), 20 * len(judged))])
    return Verdict(
        order, dict(zip(judged.tolist(), sides, strict=True)), trials, forest.leaves, judged, beliefs
    )


def _sorted_rows(numbers: Array, bins: Array, codes: Indices) -> Indices:
    """An order that does not depend on the one that the rows came in. Bins sort faster than numbers."""
    _, by_bins, counts = np.unique(_as_bytes(bins.T), return_inverse=True, return_counts=True)
    tied, by_numbers = np.flatnonzero(counts[by_bins] > 1), np.zeros(len(codes), np.intp)
    by_numbers[tied[np.lexsort(numbers[tied].T)]] = np.arange(len(tied))
    return np.lexsort((by_numbers, by_bins, codes))


def _as_bytes(rows: Array) -> Array:
    return np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()


class Panel:
    """A linear SVM, an RBF SVM and nearest neighbours. All classes share the kernels' landmarks."""

    def __init__(self, points: Points, sides: list[Sides], order: Indices) -> None:
        """Rows are taken in `order`, since rounding in a product of matrices depends on their place."""
        self._points, self._order = points, order
        used = order[np.isin(order, np.concatenate([rows for pair in sides for rows in pair]))]
        self._place_of = np.zeros(len(order), np.intp)
        self._place_of[used] = np.arange(len(used))
        width = points[used[:1]].shape[1]
        check_dense_size(len(used), width)
        self._rows = np.vstack([points[used[block]] for block in row_blocks(len(used), width, entries=2**20)])
        # More columns and classes need more landmarks. The classes take turns, so a small one has its share.
        self._n_landmarks = min(100 + int(16 * sqrt(len(sides) * width)), MOST_LANDMARKS)
        turns = np.argsort(np.concatenate([np.arange(len(pair.positives)) for pair in sides]), kind="stable")
        landmarks = points[np.concatenate([pair.positives for pair in sides])[turns[: self._n_landmarks]]]
        gamma = 1 / max(float(self._rows.var(axis=0, dtype=float).sum()), 1e-6)
        self._kernels = Kernel(landmarks), Kernel(landmarks, gamma)
        self._embedded = [kernel.embed(self._rows) for kernel in self._kernels]
        self._last: tuple[Sides, list[Svm], list[Array]] | None = None

    def points(self, sides: Sides) -> Array:
        return self._rows[self._place_of[np.concatenate(sides)]]

    def fit(self, sides: Sides) -> tuple[list[Svm], list[Array]]:
        """The SVMs, and the share of positives among the neighbours of some rows of each side."""
        n, m = map(len, sides)
        if self._last and all(map(np.array_equal, self._last[0], sides[::-1])):  # the second of two classes
            _, svms, shares = self._last
            mirrored = [Svm(-svm.weights, -np.roll(svm.fitted, n), -np.roll(svm.left_out, n)) for svm in svms]
            return mirrored, [1 - side for side in shares[::-1]]
        places, signs = (
            self._place_of[np.concatenate(sides)],
            np.repeat(np.array([1, -1], np.float32), [n, m]),
        )
        svms = [
            fit_svm(placed[places], missed[places], signs, cost)
            for (placed, missed), cost in zip(self._embedded, COSTS, strict=True)
        ]
        rows = self._rows[places]
        shares = [neighbour_shares(rows, n, side[:MOST_ASKED]) for side in np.split(np.arange(n + m), [n])]
        self._last = sides, svms, shares
        return svms, shares

    def score(self, svms: list[list[Svm]], sides: list[Sides]) -> Array:
        """By kernel, row and class. A row that an SVM was fitted to has its score when left out."""
        weights = [np.column_stack([svm.weights for svm in same]) for same in zip(*svms, strict=True)]
        n_rows = len(self._order)
        scores = np.empty((len(COSTS), n_rows, len(sides)), np.float32)
        for block in row_blocks(n_rows, self._rows.shape[1] + self._n_landmarks, entries=2**20):
            rows = self._points[self._order[block]]
            scores[:, self._order[block]] = [
                kernel.score(rows, w) for kernel, w in zip(self._kernels, weights, strict=True)
            ]
        for place, (fitted, pair) in enumerate(zip(svms, sides, strict=True)):
            scores[:, np.concatenate(pair), place] = [svm.left_out for svm in fitted]
        return scores


def _trial(points: Array, sides: Sides, svms: list[Svm], shares: list[Array], votes: Array) -> Trial:
    n, m = map(len, sides)
    left_out = [np.split(svm.left_out, [n]) for svm in svms]
    linear, rbf, neighbours = (average_precision(*scores) for scores in (*left_out, shares))
    return Trial(
        linear=linear,
        rbf=rbf,
        neighbours=neighbours,
        rbf_expected=expected_precision(*(side.clip(-WIDEST_MARGIN, WIDEST_MARGIN) for side in left_out[1])),
        rbf_fitted=average_precision(*np.split(svms[1].fitted, [n])),
        forest=average_precision(votes[sides.positives], votes[sides.negatives]),
        repeats=1 - len(np.unique(_as_bytes(points))) / len(points),
        positives=n,
        negatives=m,
        width=points.shape[1],
    )
