"""Hiding each of the user's rows among others, in whatever is kept of them."""

from __future__ import annotations

import numpy as np

from .._runtime.types import Floats, Indices
from ..inputs.schema import Inputs

CROWD = 5  # the fewest of the user's rows that anything kept may stand for
AXES = 2  # of a crowd's shape. With all four, some of a row's values would give away the rest.


def crowds(points: Floats) -> Indices:
    """A number for each point, which it shares with its neighbours. The outermost choose theirs first."""
    numbers, squares = np.full(len(points), -1), np.square(points).sum(axis=1)
    left = np.argsort(-np.square(points - points.mean(axis=0)).sum(axis=1), kind="stable")
    while len(left) >= 2 * CROWD:
        nearest = np.argsort(squares[left] - 2 * points[left] @ points[left[0]], kind="stable")[:CROWD]
        numbers[left[nearest]] = len(left)
        left = np.delete(left, nearest)
    return np.unique(numbers, return_inverse=True)[1]


def crowd_means(rows: Floats, sizes: Indices) -> Floats:
    """For each row, its crowd's mean. The rows come crowd by crowd, in these sizes."""
    return np.asarray((np.add.reduceat(rows, sizes.cumsum() - sizes) / np.c_[sizes]).repeat(sizes, axis=0))


def condensed(points: Floats, scales: Floats) -> Floats:
    """As many points, made from nothing but each crowd's mean and its spread along its main axes.

    Distances are taken in these scales.
    """
    numbers, made = crowds(points * scales), np.empty(points.shape)
    for number in range(numbers.max() + 1):
        own = points[numbers == number]
        deviations, count = own - own.mean(axis=0), len(own)
        turns = np.linalg.svd(deviations * scales, full_matrices=False).U[:, :AXES]
        turns *= np.where((turns**3).sum(axis=0) < 0, -1, 1)  # an axis has no sign of its own
        waves = np.cos(np.pi / count * np.outer(np.arange(count) + 0.5, np.arange(1, AXES + 1)))
        made[numbers == number] = own.mean(axis=0) + np.sqrt(2 / count) * waves @ turns.T @ deviations
    return made


def blurred(rows: Floats) -> Floats:
    """Each column in order, with the mean of its crowd for each value that too few rows have."""
    ordered, starts = np.sort(rows, axis=0), CROWD * np.arange(max(len(rows) // CROWD, 1))
    means = crowd_means(ordered, np.diff(starts, append=len(rows)))
    for column, own in zip(ordered.T, means.T, strict=True):
        is_common = column.searchsorted(column, "right") - column.searchsorted(column) >= CROWD
        own[is_common] = column[is_common]
    return means


def spliced(rows: Floats, count: int, inputs: Inputs) -> Floats:
    """So many rows, each with its values from a crowd of these. Unlike a mean, it is as sparse as they."""
    rng, columns = np.random.default_rng(0), np.arange(rows.shape[1])
    members = np.resize(rng.permutation(len(rows)), (count, CROWD))
    # A category's features go together, so that just one of them is on.
    is_category = np.array([feature.kind == "table" for feature in inputs.features], bool)
    _, owners = np.unique(np.where(is_category, -1 - inputs.feature_columns, columns), return_inverse=True)
    return rows[members[:, rng.integers(CROWD, size=len(columns))[owners]], columns]
