"""The reference itself: weighted rows that stand for the population."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._runtime.types import Flags, Floats, Indices

FEWEST_REPEATS, LEAST_REPEATED_SHARE, MOST_REPEATED = 5, 0.02, 4


class Reference(NamedTuple):
    """Each array has an entry for each row."""

    rows: Floats  # of features
    holes: Flags  # the cells that were unknown, and hold a draw
    classes: Indices  # zeros where there are no classes
    is_labelled: Flags  # whether that is the row's true class, and no guess of the source's
    weights: Floats  # how many real rows' worth of evidence it is
    families: Indices  # a real row shares its number with its copies, and with the rows made from it
    # How much lower its margins would be had the source been trained without it. NaN if that is not known.
    advantages: Floats
    is_private: Flags  # whether the user gave it, and the source does not hold it

    @classmethod
    def of(cls, rows: Floats, n_classes: int, classes: Indices | None = None, worth: float = 0) -> Reference:
        """Unrelated rows, with NaN in their holes. Together they are worth so many, or else their number."""
        count = len(rows)
        return cls(
            rows,
            np.isnan(rows),
            np.zeros(count, np.intp) if classes is None else classes,
            np.full(count, classes is not None),
            np.full(count, worth / count if worth else 1.0),
            np.arange(count),
            np.zeros((count, max(n_classes, 1))),
            np.zeros(count, bool),
        )

    def only(self, chosen: Flags | Indices) -> Reference:
        return Reference._make([part[chosen] for part in self])

    def joined(self, other: Reference) -> Reference:
        return Reference._make(map(np.concatenate, zip(self, other, strict=True)))

    def shares(self, n_classes: int) -> Floats:
        """Of the classes. One that has no rows is given half of one."""
        totals = np.bincount(self.classes, self.weights, n_classes)
        totals[totals == 0] = self.weights.mean() / 2 if len(self.weights) else 1
        return np.asarray(totals / totals.sum())

    def repeated(self) -> tuple[Floats, Flags]:
        """The real rows that come again and again, and which rows are those."""
        _, firsts = np.unique(self.families, return_index=True)
        counts = Counter(row.tobytes() for row in self.rows[firsts])
        fewest = max(FEWEST_REPEATS, LEAST_REPEATED_SHARE * len(firsts))
        common = [row for row, count in counts.most_common(MOST_REPEATED) if count >= fewest]
        rows = np.frombuffer(b"".join(common)).reshape(len(common), self.rows.shape[1])
        return rows, np.array([row.tobytes() in common for row in self.rows], bool)

    def resampled(self, count: int) -> Indices:
        """So many rows, which count alike and have the classes in their shares."""
        order = np.argsort(self.classes, kind="stable")
        return order[evenly(self.weights[order], count)]


# Gives back a reference's rows with draws in their holes.
Imputer = Callable[[Reference], Floats]


def evenly(weights: Floats, count: int) -> Indices:
    """A systematic sample: each index comes within one of as often as its weight says."""
    ends = np.cumsum(weights)
    return np.asarray(np.searchsorted(ends[:-1], (np.arange(count) + 0.5) / count * ends[-1]))


def capped(classes: Indices, most: int, most_each: int, rng: np.random.Generator) -> Indices:
    """A random sample, sorted by class. All classes have one cap, so that a rare one keeps all its rows."""
    order = rng.permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    counts = np.bincount(classes)
    cap = max(1, int(np.sum(np.minimum.outer(np.arange(1, most_each + 1), counts).sum(axis=1) <= most)))
    return order[np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts) < cap]


def are_discrete(rows: Floats, most_values: int) -> Flags:
    """A feature is discrete if it has so few values, or if most rows have the same one."""
    ordered, half = np.sort(rows, axis=0), len(rows) // 2
    n_values = 1 + np.count_nonzero(np.diff(ordered, axis=0), axis=0)
    return np.asarray((n_values <= most_values) | (ordered[half:] == ordered[: len(rows) - half]).any(axis=0))


def softmax(logits: Floats) -> Floats:
    """scipy.special has this, but a file of an older version is fitted when it is loaded, by NumPy alone."""
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))
